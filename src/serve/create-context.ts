import { guardLogger } from "../api/index.js";
import {
  ClientRegistry,
  QueueLocks,
  ReadPositions,
  REGION,
  Registrar,
  type Settings,
  Traffic,
} from "../broker/index.js";
import { type Context, HeldPulls, notifyMembers, ReclaimTickets, ReplyMemory } from "../doors/remoting/index.js";
import { encodeProperty } from "../format/index.js";
import { systemClock } from "../os/index.js";
import type { ListenOptions } from "../remoting/index.js";
import { brokerAccess, type Store } from "../store/index.js";

/** Starts nothing. */
export function createContext(store: Store, settings: Settings, options: ListenOptions): Context {
  const { clock = systemClock } = options;
  const logger = guardLogger(options.logger);
  const access = brokerAccess(store);
  const environment = { settings, store, access, clock, logger };
  const region = settings.traceTopic ? encodeProperty("MSG_REGION", REGION) : "";
  const context: Context = {
    ...environment,
    clients: new ClientRegistry(clock, (group) => notifyMembers(context, group)),
    positions: new ReadPositions(clock),
    heldPulls: new HeldPulls(access, clock, settings.maxHeldPulls),
    replyMemory: new ReplyMemory(),
    locks: new QueueLocks(clock),
    registrar: new Registrar(environment),
    tickets: new ReclaimTickets(clock),
    traffic: new Traffic(clock),
    creations: new Map(),
    retryTopics: new Set(),
    addedProperties: encodeProperty("CLUSTER", settings.clusterName) + region,
    address: "",
    storeHost: "",
  };
  return context;
}

import { encodeProperty } from "../format/properties.js";
import { guardLogger } from "../logger.js";
import { systemClock } from "../os/clock.js";
import type { ListenOptions } from "../remoting/server-options.js";
import { brokerAccess } from "../store/open-store.js";
import type { Store } from "../store/store.js";
import { REGION } from "./built-in-topics.js";
import { ClientRegistry } from "./client-registry.js";
import type { Context } from "./context.js";
import { notifyMembers } from "./handlers/clients.js";
import { HeldPulls } from "./held-pulls.js";
import { QueueLocks } from "./queue-locks.js";
import { ReadPositions } from "./read-positions.js";
import { ReclaimTickets } from "./reclaim-tickets.js";
import { Registrar } from "./registrar.js";
import { ReplyMemory } from "./reply-memory.js";
import type { Settings } from "./settings.js";
import { Traffic } from "./traffic.js";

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

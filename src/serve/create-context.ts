import { encodeProperty } from "../format/properties.js";
import { guardLogger } from "../api/logger.js";
import { systemClock } from "../os/clock.js";
import type { ListenOptions } from "../remoting/server-options.js";
import { brokerAccess } from "../store/open-store.js";
import type { Store } from "../store/store.js";
import { REGION } from "../broker/built-in-topics.js";
import { ClientRegistry } from "../broker/client-registry.js";
import type { Context } from "../doors/remoting/context.js";
import { notifyMembers } from "../doors/remoting/handlers/clients.js";
import { HeldPulls } from "../doors/remoting/held-pulls.js";
import { QueueLocks } from "../broker/queue-locks.js";
import { ReadPositions } from "../broker/read-positions.js";
import { ReclaimTickets } from "../doors/remoting/reclaim-tickets.js";
import { Registrar } from "../broker/registrar.js";
import { ReplyMemory } from "../doors/remoting/reply-memory.js";
import type { Settings } from "../broker/settings.js";
import { Traffic } from "../broker/traffic.js";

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

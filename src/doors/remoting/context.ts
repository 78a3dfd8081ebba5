import type { Logger } from "../../api/index.js";
import type { ClientRegistry, QueueLocks, ReadPositions, Registrar, Settings, Traffic } from "../../broker/index.js";
import type { Clock } from "../../os/index.js";
import type { Command, Connection, Reply } from "../../remoting/index.js";
import type { BrokerAccess, Store } from "../../store/index.js";
import type { HeldPulls } from "./held-pulls.js";
import type { ReclaimTickets } from "./reclaim-tickets.js";
import type { ReplyMemory } from "./reply-memory.js";

/** What the handlers of one broker share. */
export interface Context {
  readonly settings: Settings;
  readonly store: Store;
  readonly access: BrokerAccess;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly clients: ClientRegistry;
  readonly positions: ReadPositions;
  readonly heldPulls: HeldPulls;
  readonly replyMemory: ReplyMemory;
  readonly locks: QueueLocks;
  readonly registrar: Registrar;
  readonly tickets: ReclaimTickets;
  readonly traffic: Traffic;
  /** The topics that are being created for producers. */
  readonly creations: Map<string, Promise<void>>;
  /** The topics whose names begin as a retry topic's, so that a deletion need not search all topics for them. */
  readonly retryTopics: Set<string>;
  /** Encoded properties that the broker adds to each message that it is sent. */
  readonly addedProperties: string;
  /** As advertised. Both are set once the port is known, which is before the first request. */
  address: string;
  storeHost: string;
}

export type BrokerHandler = (context: Context, request: Command, connection: Connection) => Reply | Promise<Reply>;

/** Handlers by request code. Where there are accounts, those under `admin` need an admin's. */
export interface RequestTable {
  open?: Record<number, BrokerHandler>;
  admin?: Record<number, BrokerHandler>;
}

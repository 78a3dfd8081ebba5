import { JettisonError } from "../../api/index.js";
import type { Handler, Handlers } from "../../remoting/index.js";
import type { BrokerHandler, Context, RequestTable } from "./context.js";
import { CLIENT_REQUESTS } from "./handlers/clients.js";
import { CONNECTION_REQUESTS } from "./handlers/connections.js";
import { EXTENSION_REQUESTS } from "./handlers/extensions.js";
import { GROUP_REQUESTS } from "./handlers/groups.js";
import { LOOKUP_REQUESTS } from "./handlers/lookups.js";
import { OFFSET_REQUESTS } from "./handlers/offsets.js";
import { PULL_REQUESTS } from "./handlers/pull.js";
import { REFUSED_REQUESTS } from "./handlers/refusals.js";
import { SEND_REQUESTS } from "./handlers/send.js";
import { STATUS_REQUESTS } from "./handlers/status.js";
import { TOPIC_REQUESTS } from "./handlers/topics.js";

const TABLES: readonly RequestTable[] = [
  SEND_REQUESTS,
  PULL_REQUESTS,
  OFFSET_REQUESTS,
  CLIENT_REQUESTS,
  CONNECTION_REQUESTS,
  LOOKUP_REQUESTS,
  TOPIC_REQUESTS,
  GROUP_REQUESTS,
  STATUS_REQUESTS,
  EXTENSION_REQUESTS,
  REFUSED_REQUESTS,
];

/** Binds the handlers to one broker, and knows how many of their replies are still owed. */
export class Dispatcher {
  readonly handlers = this.bind("open");
  readonly adminHandlers = this.bind("admin");
  private owed = 0;
  private onDrained: (() => void) | undefined;

  constructor(private readonly context: Context) {}

  /** Refuses further requests, and resolves when the earlier ones have their replies. */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      if (this.owed === 0) resolve();
    });
  }

  private bind(kind: keyof RequestTable): Handlers {
    const entries = TABLES.flatMap((table) => Object.entries(table[kind] ?? {}));
    return Object.fromEntries(entries.map(([code, handler]) => [code, this.counted(handler)]));
  }

  private counted(handler: BrokerHandler): Handler {
    const paid = (): void => {
      if (--this.owed === 0) this.onDrained?.();
    };
    return (request, connection) => {
      if (this.onDrained) throw new JettisonError("STORE_CLOSED", "The broker is stopping. Try another, or later.");
      const reply = this.context.health.look(() => handler(this.context, request, connection));
      if (reply instanceof Promise) {
        this.owed++;
        reply.then(paid, paid);
      }
      return reply;
    };
  }
}

import type { Logger } from "../api/logger.js";
import type { Clock } from "../os/clock.js";
import type { RemotingClient } from "../remoting/client.js";
import type { NameServers } from "./name-servers.js";
import type { Routes } from "./routes.js";

/** What all parts of one client share. */
export interface Context {
  readonly remoting: RemotingClient;
  readonly nameServers: NameServers;
  readonly routes: Routes;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Its name among the members of a group. */
  readonly clientId: string;
  /** The commits under way that others of the same group, topic and broker wait for. */
  readonly leadingCommits: Map<string, Promise<unknown>>;
}

import type { Logger } from "../api/index.js";
import type { Clock } from "../os/index.js";
import type { RemotingClient } from "../remoting/index.js";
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
  /** This client has deleted or purged these topics. */
  readonly onRemoved: (topics: readonly string[]) => void;
  /** The commits under way that others of the same group, topic and broker wait for. */
  readonly leadingCommits: Map<string, Promise<unknown>>;
}

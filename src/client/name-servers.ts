import { JettisonError, quote } from "../api/index.js";
import {
  type ClusterInfo,
  type Command,
  decodeBody,
  LIST_BROKERS,
  MASTER_ID,
  remembersBrokers,
  type RemotingClient,
  type Request,
  RequestCode,
} from "../remoting/index.js";
import { attemptEach, valuesOf } from "./attempts.js";
import type { ServerAddress } from "./types.js";

export interface Broker extends ServerAddress {
  brokerName: string;
  brokerId: number;
  cluster: string;
  /** A slave whose master no name server knows. */
  masterless: boolean;
}

/** Name servers do not talk to each other, so any one of them may be down or behind. */
export class NameServers {
  readonly servers: readonly ServerAddress[];
  private preferred = 0;
  /** By address, how each last answered when it was asked for its brokers. */
  private readonly lastHeard = new Map<string, { remembers: boolean } | { error: unknown }>();

  constructor(
    private readonly remoting: RemotingClient,
    addresses: readonly string[],
    readonly cluster: string | undefined,
  ) {
    this.servers = addresses.map((address) => ({ role: "namesrv", address, brokerName: undefined }));
  }

  /** The first success. If there is none, a refusal says more than a failure to connect. */
  async askAny(request: Request): Promise<Command> {
    const errors: unknown[] = [];
    const first = this.preferred;
    for (let turn = 0; turn < this.servers.length; turn++) {
      const index = (first + turn) % this.servers.length;
      try {
        const response = await this.remoting.call(this.servers[index]!.address, request);
        this.preferred = index;
        return response;
      } catch (error) {
        errors.push(error);
      }
    }
    throw errors.find((error) => !isNetworkError(error)) ?? errors[0];
  }

  /** Every broker that any name server knows, sorted by name and id. */
  async brokers(): Promise<Broker[]> {
    const tables = (await this.probe()).map((list) => decodeBody<Partial<ClusterInfo>>(list).brokerAddrTable ?? {});
    const byAddress = new Map<string, Broker>();
    for (const { brokerAddrs, brokerName, cluster } of tables.flatMap((table) => Object.values(table))) {
      for (const [id, address] of Object.entries(brokerAddrs)) {
        const broker = { address, brokerName, brokerId: Number(id), cluster, masterless: false };
        byAddress.set(`${address} ${brokerName}`, { role: "broker", ...broker });
      }
    }
    const all = [...byAddress.values()].sort((a, b) => compare(a.brokerName, b.brokerName) || a.brokerId - b.brokerId);
    const mastered = new Set(all.filter(({ brokerId }) => brokerId === MASTER_ID).map(({ brokerName }) => brokerName));
    for (const broker of all) broker.masterless = !mastered.has(broker.brokerName);
    return this.inCluster(all);
  }

  /** Gives the lists of brokers of those that answer, and notes which kind of name server each is. */
  probe(): Promise<Command[]> {
    return this.askAll(async (address) => {
      try {
        const list = await this.remoting.call(address, LIST_BROKERS);
        this.lastHeard.set(address, { remembers: remembersBrokers(list) });
        return list;
      } catch (error) {
        this.lastHeard.set(address, { error });
        throw error;
      }
    });
  }

  /** As of the last probe. If that failed, its error is thrown again, so that a call waits for a silent one once. */
  remembersBrokers({ address }: ServerAddress): boolean {
    const heard = this.lastHeard.get(address)!;
    if ("error" in heard) throw heard.error;
    return heard.remembers;
  }

  /** Did the last probe find one of ours there? */
  didRemember({ address }: ServerAddress): boolean {
    const heard = this.lastHeard.get(address);
    return heard !== undefined && "remembers" in heard && heard.remembers;
  }

  /** The topics that have a route on any name server. */
  async topics(): Promise<Set<string>> {
    return new Set((await this.askAll((address) => this.topicsAt(address))).flat());
  }

  async topicsAt(address: string): Promise<string[]> {
    const { cluster } = this;
    const code = cluster ? RequestCode.GET_TOPICS_BY_CLUSTER : RequestCode.GET_ALL_TOPIC_LIST_FROM_NAMESERVER;
    const response = await this.remoting.call(address, { code, fields: { cluster } });
    return decodeBody<{ topicList?: string[] }>(response).topicList ?? [];
  }

  private async askAll<T>(ask: (address: string) => Promise<T>): Promise<T[]> {
    const attempts = await attemptEach(this.servers, ({ address }) => ask(address));
    if (!attempts.some((attempt) => attempt.ok)) throw attempts[0]!.error;
    return valuesOf(attempts);
  }

  private inCluster(all: Broker[]): Broker[] {
    const brokers = all.filter(({ cluster }) => cluster === (this.cluster ?? cluster));
    if (brokers.length > 0 || all.length === 0) return brokers;
    const known = [...new Set(all.map(({ cluster }) => quote(cluster)))].join(", ");
    throw new JettisonError(
      "INVALID_ARGUMENT",
      `There is no cluster ${quote(this.cluster)}. The clusters are ${known}.`,
    );
  }
}

/** The server did not answer, so it may or may not have acted. */
export function isNetworkError(error: unknown): boolean {
  return error instanceof JettisonError && (error.code === "CONNECTION_FAILED" || error.code === "TIMEOUT");
}

/** By code unit, as Java sorts. */
export function compare(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

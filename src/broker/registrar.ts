import { type DataVersionValue, JettisonError, type Logger } from "../api/index.js";
import type { Catalog } from "../catalog/index.js";
import { PERM_INHERIT, type TopicConfig } from "../format/index.js";
import { type Clock, every, type Timer, within } from "../os/index.js";
import { MASTER_ID, NameServerLink, RemotingClient, type TopicSource } from "../remoting/index.js";
import type { Store } from "../store/index.js";
import { AUTO_CREATE_TOPIC } from "./built-in-topics.js";
import type { Settings } from "./settings.js";

/** Well under the 3 s after which a client gives up on the request that is waiting for this. */
const NAME_SERVER_WAIT_MS = 1000;

interface Environment {
  settings: Settings;
  store: Store;
  catalog: Catalog;
  clock: Clock;
  logger: Logger;
}

/** Tells every name server of the broker and its topics. */
export class Registrar {
  links: NameServerLink[] = [];
  private readonly client: RemotingClient;
  private timer: Timer | undefined;
  /**
   * The version at the last topic event. The store's own moves before a new topic is durable and listed, and
   * RocketMQ 4's name server would never read that topic from a later table with the same version.
   */
  private dataVersion: DataVersionValue = { counter: 0, timestamp: 0 };

  constructor(private readonly environment: Environment) {
    const { settings, clock, logger } = environment;
    const onDisconnect = (address: string): void =>
      this.links.find((link) => link.address === address)?.lost("The connection closed.");
    this.client = new RemotingClient({ credentials: settings.namesrvCredentials, onDisconnect, clock, logger });
  }

  /** A name server that is down is no error: it gets the registration when it is back. */
  async start(brokerAddr: string): Promise<void> {
    const { settings, clock, logger } = this.environment;
    const topics = this.topicSource(brokerAddr);
    const environment = { client: this.client, clock, logger };
    this.links = settings.namesrv.map((address) => new NameServerLink(address, topics, environment));
    this.announce([]);
    this.timer = every(clock, settings.registerIntervalMs, () => this.links.forEach((link) => link.refresh()));
    await this.caughtUp();
  }

  announce(topics: readonly string[]): void {
    this.dataVersion = { ...this.environment.store.dataVersion };
    for (const link of this.links) link.registerChanges(topics);
  }

  /** Resolves when the name servers that are well know of all that was announced. */
  async caughtUp(): Promise<void> {
    await Promise.all(this.links.map((link) => link.caughtUp(NAME_SERVER_WAIT_MS)));
  }

  /** Does any other broker have a topic of this name? */
  async isServedElsewhere(topic: string): Promise<boolean> {
    if (this.links.length === 0) return false;
    const ask = async (link: NameServerLink): Promise<boolean> =>
      (await link.brokersOf(topic, NAME_SERVER_WAIT_MS)).some((name) => name !== this.environment.settings.brokerName);
    return Promise.any(this.links.map(ask)).catch((cause: unknown) => {
      throw new JettisonError("BUSY", "The broker cannot reach a name server. Try again later.", { cause });
    });
  }

  async stop(): Promise<void> {
    this.timer?.cancel();
    await within(this.environment.clock, NAME_SERVER_WAIT_MS, Promise.all(this.links.map((link) => link.stop())));
    await this.client.close();
  }

  private topicSource(brokerAddr: string): TopicSource {
    const { settings, catalog } = this.environment;
    const { clusterName, brokerName, autoCreateTopics } = settings;
    const broker = { clusterName, brokerName, brokerAddr, brokerId: MASTER_ID };
    const session = `${Date.now().toString(36)}-${Math.random().toString(36).slice(2)}`;
    let sequence = 0;
    const allowedPerm = settings.permission | PERM_INHERIT;
    const asRouted = (config: TopicConfig | undefined): TopicConfig | undefined => {
      // Producers take a route to this topic as a promise that the broker creates topics.
      if (config === undefined || (config.topicName === AUTO_CREATE_TOPIC && !autoCreateTopics)) return undefined;
      return (config.perm & ~allowedPerm) === 0 ? config : { ...config, perm: config.perm & allowedPerm };
    };
    return {
      stamp: () => ({ broker, session, sequence: ++sequence, dataVersion: this.dataVersion }),
      count: () => catalog.topicConfigs.configs.size - catalog.ledger.hidden.size,
      all: () => catalog.topics.configs().flatMap((config) => asRouted(config) ?? []),
      get: (name) => asRouted(catalog.topicConfig(name)),
    };
  }
}

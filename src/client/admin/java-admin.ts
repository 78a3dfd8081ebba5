import { type CreateTopicOptions, type DeleteOptions, errorMessage, JettisonError, quote } from "../../api/index.js";
import { newTopicConfig, queueCount, type TopicConfig } from "../../format/index.js";
import { type OutgoingFields, RequestCode } from "../../remoting/index.js";
import type { Context } from "../context.js";
import { type Broker, isNetworkError } from "../name-servers.js";
import { describeServer } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import {
  type BrokerAdmin,
  type BrokerDeletion,
  type BrokerGroup,
  type BrokerTopic,
  type BrokerTopicInfo,
  MIN_ADMIN_TIMEOUT_MS,
} from "./broker-admin.js";
import { countMessages, JavaInventory } from "./java-inventory.js";

const DEFAULT_QUEUES = 4;
const NOTHING = { queues: 0, messages: 0, bytes: 0, swept: [] };

function javaCannot(broker: Broker, what: string): JettisonError {
  return new JettisonError("UNSUPPORTED", `The ${describeServer(broker)} is a Java broker, which cannot ${what}.`);
}

export function requireJettison({ kind, broker }: BrokerAdmin, what: string): void {
  if (kind !== "jettison") throw javaCannot(broker, what);
}

/** A RocketMQ 4 slave says this to every change. It copies its master's tables instead. */
export function isSlaveRefusal(error: unknown): boolean {
  return errorMessage(error).includes("from slave broker");
}

export class JavaAdmin implements BrokerAdmin {
  readonly kind = "rocketmq";
  private readonly inventory: JavaInventory;

  constructor(
    private readonly context: Context,
    readonly broker: Broker,
  ) {
    this.inventory = new JavaInventory(context, broker);
  }

  async extension(): Promise<never> {
    throw javaCannot(this.broker, "answer this: only Jettison brokers can");
  }

  async listTopics(): Promise<BrokerTopic[]> {
    return this.inventory.describeTopics([...(await this.inventory.configs()).values()]);
  }

  async topicInfo(topic: string): Promise<BrokerTopicInfo | undefined> {
    const config = (await this.inventory.configs()).get(topic);
    return config && (await this.inventory.describeTopics([config]))[0];
  }

  listGroups(): Promise<BrokerGroup[]> {
    return this.inventory.groups();
  }

  async createTopic(topic: string, { queues = DEFAULT_QUEUES }: CreateTopicOptions): Promise<boolean> {
    if ((await this.inventory.configs()).has(topic)) return false;
    await this.putConfig(newTopicConfig(topic, queues));
    return true;
  }

  async updateTopic(topic: string, { queues }: CreateTopicOptions): Promise<void> {
    const config = (await this.inventory.configs()).get(topic);
    if (!config) throw topicNotFound(topic);
    if (queues !== undefined) await this.putConfig({ ...config, readQueueNums: queues, writeQueueNums: queues });
  }

  async checkDeletion(topics: string[], { erase }: DeleteOptions): Promise<void> {
    const system = topics.find((topic) => this.inventory.isSystemTopic(topic));
    if (system) throw new JettisonError("SYSTEM_TOPIC", `${quote(system)} is a system topic, which the broker needs.`);
    const configs = await this.inventory.configs();
    const held = erase && topics.find((topic) => configs.has(topic));
    if (held) throw javaCannot(this.broker, `erase its part of ${quote(held)}. Delete the topic without erasing`);
  }

  /** One after another: each deletion rewrites the broker's whole topic table. */
  async deleteTopics(topics: string[]): Promise<BrokerDeletion[]> {
    const configs = await this.inventory.configs();
    const results: BrokerDeletion[] = [];
    for (const topic of topics) {
      const last = results.at(-1);
      if (isNetworkError(last?.error)) results.push(last!);
      else results.push(await this.deleteTopic(topic, configs.get(topic)).catch(refused));
    }
    return results;
  }

  async cleanUnusedTopics(): Promise<string[]> {
    await this.change(RequestCode.CLEAN_UNUSED_TOPIC);
    return [];
  }

  private async deleteTopic(topic: string, config: TopicConfig | undefined): Promise<BrokerDeletion> {
    const messages = config ? countMessages(await this.inventory.queues(topic)) : 0;
    try {
      await this.change(RequestCode.DELETE_TOPIC_IN_BROKER, { topic });
    } catch (error) {
      // With its timer wheel off, RocketMQ 5 deletes the topic and then reports an error.
      if (!errorMessage(error).includes("NullPointer") || (await this.inventory.configs()).has(topic)) throw error;
    }
    if (!config) return { ...NOTHING, status: "absent" };
    return { status: "done", queues: queueCount(config), messages, bytes: undefined, swept: [] };
  }

  /** Attributes travel as changes, so leaving them out keeps them. */
  private putConfig(config: TopicConfig): Promise<void> {
    const { topicName: topic, readQueueNums, writeQueueNums, perm, topicFilterType, topicSysFlag, order } = config;
    const fields = { topic, readQueueNums, writeQueueNums, perm, topicFilterType, topicSysFlag, order };
    return this.change(RequestCode.UPDATE_AND_CREATE_TOPIC, { ...fields, defaultTopic: "TBW102" });
  }

  private async change(code: number, fields?: OutgoingFields): Promise<void> {
    const { remoting } = this.context;
    await remoting.call(this.broker.address, { code, fields }, Math.max(remoting.timeoutMs, MIN_ADMIN_TIMEOUT_MS));
  }
}

function refused(error: unknown): BrokerDeletion {
  return { ...NOTHING, status: isSlaveRefusal(error) ? "follows-master" : "failed", error };
}

import type { CreateTopicOptions } from "../../api/index.js";
import {
  decodeBody,
  type ExtensionName,
  type ExtensionReply,
  extensionRequest,
  type ExtensionRequest,
  type RemotingClient,
} from "../../remoting/index.js";
import type { Broker } from "../name-servers.js";
import {
  type BrokerAdmin,
  type BrokerDeletion,
  type BrokerGroup,
  type BrokerTopic,
  type BrokerTopicInfo,
  MIN_ADMIN_TIMEOUT_MS,
} from "./broker-admin.js";

export class JettisonAdmin implements BrokerAdmin {
  readonly kind = "jettison";

  constructor(
    private readonly remoting: RemotingClient,
    readonly broker: Broker,
  ) {}

  async extension<Name extends ExtensionName>(name: Name, body: ExtensionRequest<Name>): Promise<ExtensionReply<Name>> {
    const timeoutMs = Math.max(this.remoting.timeoutMs, MIN_ADMIN_TIMEOUT_MS);
    return decodeBody(await this.remoting.call(this.broker.address, extensionRequest(name, body), timeoutMs));
  }

  async listTopics(): Promise<BrokerTopic[]> {
    return (await this.extension("LIST_TOPICS", {})).topics;
  }

  async topicInfo(topic: string): Promise<BrokerTopicInfo | undefined> {
    return (await this.extension("TOPIC_INFO", { topic })).info ?? undefined;
  }

  async listGroups(): Promise<BrokerGroup[]> {
    return (await this.extension("LIST_GROUPS", {})).groups;
  }

  async createTopic(topic: string, options: CreateTopicOptions): Promise<boolean> {
    return (await this.extension("CREATE_TOPIC", { ...options, topic })).created;
  }

  async updateTopic(topic: string, changes: CreateTopicOptions): Promise<void> {
    await this.extension("UPDATE_TOPIC", { ...changes, topic });
  }

  async checkDeletion(topics: string[], erase: boolean): Promise<void> {
    await this.extension("DELETE_TOPICS", { topics, erase, checkOnly: true });
  }

  async deleteTopics(topics: string[], erase: boolean): Promise<BrokerDeletion[]> {
    const { results } = await this.extension("DELETE_TOPICS", { topics, erase });
    return results.map((result) => ({ ...result, status: result.existed ? "done" : "absent" }));
  }

  async cleanUnusedTopics(erase: boolean): Promise<string[]> {
    return (await this.extension("CLEAN_UNUSED_TOPICS", { erase })).swept;
  }
}

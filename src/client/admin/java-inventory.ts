// What a Jettison broker reports in one request, pieced together from those that a Java broker has.
import { isSystemTopic, queueCount, type TopicConfig } from "../../format/index.js";
import {
  type ConnectedConsumer,
  decodeBody,
  expectSuccess,
  type OutgoingFields,
  queueEntries,
  type QueueTable,
  RequestCode,
  ResponseCode,
} from "../../remoting/index.js";
import { groupBy, mapLimited, sum } from "../attempts.js";
import type { Context } from "../context.js";
import type { Broker } from "../name-servers.js";
import { offsetTable } from "../offsets.js";
import type { BrokerGroup, BrokerTopicInfo } from "../types.js";

type Queue = BrokerTopicInfo["queueDetails"][number];
type Progress = { topic: string; group: string; offsets: Partial<Record<string, number>> };
type Connected = { group: string; topics: string[]; consumers: ConnectedConsumer[] };

interface TopicStats {
  offsetTable?: QueueTable<{ minOffset: number; maxOffset: number; lastUpdateTimestamp: number }>;
}
interface ConsumerConnections {
  connectionSet?: { clientId: string; clientAddr: string }[];
  subscriptionTable?: object;
}

/** Every Java broker has these groups, used or not. */
const BUILT_IN_GROUP = /^(TOOLS_CONSUMER|FILTERSRV_CONSUMER|SELF_TEST_C_GROUP|CID_ONS.*|CID_(RMQ_)?SYS_.*)$/;

export class JavaInventory {
  constructor(
    private readonly context: Context,
    private readonly broker: Broker,
  ) {}

  isSystemTopic(name: string): boolean {
    const { cluster, brokerName } = this.broker;
    return isSystemTopic(name) || [cluster, brokerName, `${cluster}_REPLY_TOPIC`].includes(name);
  }

  async configs(): Promise<Map<string, TopicConfig>> {
    const body = await this.ask<{ topicConfigTable?: Record<string, TopicConfig> }>(RequestCode.GET_ALL_TOPIC_CONFIG);
    return new Map(Object.entries(body.topicConfigTable ?? {}));
  }

  async queues(topic: string): Promise<Queue[]> {
    const stats = await this.ask<TopicStats>(RequestCode.GET_TOPIC_STATS_INFO, { topic }, ResponseCode.TOPIC_NOT_EXIST);
    return queueEntries(stats.offsetTable)
      .map(([{ queueId }, { minOffset, maxOffset, lastUpdateTimestamp }]) => {
        const lastWriteMs = lastUpdateTimestamp > 0 ? lastUpdateTimestamp : undefined;
        return { queueId, minOffset, maxOffset, bytes: undefined, lastWriteMs };
      })
      .sort((a, b) => a.queueId - b.queueId);
  }

  async describeTopics(configs: readonly TopicConfig[]): Promise<BrokerTopicInfo[]> {
    const progress = groupBy(await this.progress(), ({ topic }) => topic);
    const subscribed = (await this.connected()).flatMap((group) => group.topics.map((topic) => ({ ...group, topic })));
    const connected = groupBy(subscribed, ({ topic }) => topic);
    return mapLimited(configs, async (config) => {
      const name = config.topicName;
      const queueDetails = await this.queues(name);
      const lastWriteMs = queueDetails.reduce((latest, queue) => Math.max(latest, queue.lastWriteMs ?? 0), 0);
      const lag = (progress.get(name) ?? []).map(({ group, offsets }) => {
        return { group, unread: sum(queueDetails, (queue) => unread(queue, offsets[queue.queueId] ?? 0)) };
      });
      return {
        name,
        queues: queueCount(config),
        messages: countMessages(queueDetails),
        bytes: undefined,
        lastWriteMs: lastWriteMs || undefined,
        createdMs: undefined,
        groups: lag.map(({ group }) => group),
        system: this.isSystemTopic(name),
        protected: false,
        retentionMs: undefined,
        consumers: (connected.get(name) ?? []).flatMap(({ consumers }) => consumers),
        queueDetails,
        lag,
      };
    });
  }

  async groups(): Promise<BrokerGroup[]> {
    const progress = await this.progress();
    const topics = [...new Set(progress.map(({ topic }) => topic))];
    const queues = new Map(await mapLimited(topics, async (topic) => [topic, await this.queues(topic)] as const));
    const byGroup = groupBy(progress, ({ group }) => group);
    return (await this.connected([...byGroup.keys()])).map(({ group: name, consumers }) => {
      const offsets = (byGroup.get(name) ?? []).flatMap(({ topic, offsets: stored }) =>
        queues.get(topic)!.flatMap((queue) => {
          const { queueId, maxOffset } = queue;
          const offset = stored[queueId];
          return offset === undefined ? [] : { topic, queueId, offset, maxOffset, unread: unread(queue, offset) };
        }),
      );
      return { name, unread: sum(offsets, (offset) => offset.unread), offsets, consumers };
    });
  }

  private async progress(): Promise<Progress[]> {
    return Object.entries(await offsetTable(this.context, this.broker.address)).flatMap(([key, offsets = {}]) => {
      const [topic = "", group = ""] = key.split("@");
      return BUILT_IN_GROUP.test(group) ? [] : { topic, group, offsets };
    });
  }

  private async connected(otherGroups: string[] = []): Promise<Connected[]> {
    const code = RequestCode.GET_ALL_SUBSCRIPTIONGROUP_CONFIG;
    const { subscriptionGroupTable = {} } = await this.ask<{ subscriptionGroupTable?: object }>(code);
    const groups = [...new Set([...Object.keys(subscriptionGroupTable), ...otherGroups])];
    return mapLimited(
      groups.filter((group) => !BUILT_IN_GROUP.test(group)),
      async (group) => {
        const { connectionSet = [], subscriptionTable = {} } = await this.ask<ConsumerConnections>(
          RequestCode.GET_CONSUMER_CONNECTION_LIST,
          { consumerGroup: group },
          ResponseCode.CONSUMER_NOT_ONLINE,
        );
        const consumers = connectionSet.map(({ clientId, clientAddr }) => ({ group, clientId, address: clientAddr }));
        return { group, topics: Object.keys(subscriptionTable), consumers };
      },
    );
  }

  /** A response with the code `meansEmpty` counts as an empty body. */
  private async ask<Body>(code: number, fields?: OutgoingFields, meansEmpty?: number): Promise<Partial<Body>> {
    const response = await this.context.remoting.request(this.broker.address, { code, fields });
    return response.code === meansEmpty ? {} : decodeBody(expectSuccess(response, this.broker.address));
  }
}

export function countMessages(queues: readonly Queue[]): number {
  return sum(queues, (queue) => unread(queue, 0));
}

function unread({ minOffset, maxOffset }: Queue, offset: number): number {
  return Math.max(0, maxOffset - Math.max(offset, minOffset));
}

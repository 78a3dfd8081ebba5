// Jettison's own requests, carried out with those that a Java broker has.
import { errorMessage, JettisonError, quote } from "../../api/index.js";
import { newTopicConfig, queueCount, type TopicConfig } from "../../format/index.js";
import { type ExtensionName, type ExtensionRequest, type OutgoingFields, RequestCode } from "../../remoting/index.js";
import type { Context } from "../context.js";
import { type Broker, isNetworkError } from "../name-servers.js";
import { describeServer } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import { type BrokerAdmin, type BrokerDeletion, MIN_ADMIN_TIMEOUT_MS, type Reply } from "./broker-admin.js";
import { countMessages, JavaInventory } from "./java-inventory.js";

const DEFAULT_QUEUES = 4;
const NOTHING = { existed: false, queues: 0, messages: 0, bytes: 0, swept: [] };

function javaCannot(broker: Broker, what: string): JettisonError {
  return new JettisonError("UNSUPPORTED", `The ${describeServer(broker)} is a Java broker, which cannot ${what}.`);
}

export function requireJettison({ kind, broker }: BrokerAdmin, what: string): void {
  if (kind !== "jettison") throw javaCannot(broker, what);
}

/** The first release would carry out the call without the option. */
export async function requireNewOptions(admin: BrokerAdmin, what: string): Promise<void> {
  requireJettison(admin, what);
  if ((await admin.ask("ABOUT", {})).extensionsVersion > 1) return;
  throw new JettisonError("UNSUPPORTED", `The ${describeServer(admin.broker)} is too old to ${what}. Upgrade it.`);
}

export function javaAdmin(context: Context, broker: Broker): BrokerAdmin {
  const inventory = new JavaInventory(context, broker);
  const timeoutMs = Math.max(context.remoting.timeoutMs, MIN_ADMIN_TIMEOUT_MS);
  const change = (code: number, fields?: OutgoingFields): Promise<object> =>
    context.remoting.call(broker.address, { code, fields }, timeoutMs);

  /** Attributes travel as changes, so leaving them out keeps them. */
  function putConfig(config: TopicConfig): Promise<object> {
    const { topicName: topic, readQueueNums, writeQueueNums, perm, topicFilterType, topicSysFlag, order } = config;
    const fields = { topic, readQueueNums, writeQueueNums, perm, topicFilterType, topicSysFlag, order };
    return change(RequestCode.UPDATE_AND_CREATE_TOPIC, { ...fields, defaultTopic: "TBW102" });
  }

  async function deleteTopic(topic: string, config: TopicConfig | undefined): Promise<BrokerDeletion> {
    const messages = config ? countMessages(await inventory.queues(topic)) : 0;
    try {
      await change(RequestCode.DELETE_TOPIC_IN_BROKER, { topic });
    } catch (error) {
      // With its timer wheel off, RocketMQ 5 deletes the topic and then reports an error.
      if (!errorMessage(error).includes("NullPointer") || (await inventory.configs()).has(topic)) throw error;
    }
    return config ? { existed: true, queues: queueCount(config), messages, bytes: undefined, swept: [] } : NOTHING;
  }

  const requests: { [Name in ExtensionName]?: (body: ExtensionRequest<Name>) => Promise<Reply<Name>> } = {
    LIST_TOPICS: async () => ({ topics: await inventory.describeTopics([...(await inventory.configs()).values()]) }),
    LIST_GROUPS: async () => ({ groups: await inventory.groups() }),
    CLEAN_UNUSED_TOPICS: () => change(RequestCode.CLEAN_UNUSED_TOPIC).then(() => ({ swept: [] })),
    async TOPIC_INFO({ topic }) {
      const config = (await inventory.configs()).get(topic);
      return { info: config ? (await inventory.describeTopics([config]))[0]! : null };
    },
    async CREATE_TOPIC({ topic, queues = DEFAULT_QUEUES }) {
      const created = !(await inventory.configs()).has(topic);
      if (created) await putConfig(newTopicConfig(topic, queues));
      return { created };
    },
    async UPDATE_TOPIC({ topic, queues }) {
      const config = (await inventory.configs()).get(topic);
      if (!config) throw topicNotFound(topic);
      return queues === undefined ? {} : putConfig({ ...config, readQueueNums: queues, writeQueueNums: queues });
    },
    async DELETE_TOPICS({ topics, erase, graceMs, checkOnly }) {
      const system = topics.find((topic) => inventory.isSystemTopic(topic));
      if (system)
        throw new JettisonError("SYSTEM_TOPIC", `${quote(system)} is a system topic, which the broker needs.`);
      const configs = await inventory.configs();
      const held = erase && topics.find((topic) => configs.has(topic));
      if (held) throw javaCannot(broker, `erase its part of ${quote(held)}. Delete the topic without erasing`);
      const unhidable = graceMs && topics.find((topic) => configs.has(topic));
      if (unhidable)
        throw javaCannot(broker, `hide its part of ${quote(unhidable)}. Delete the topic without a grace time`);
      const results: BrokerDeletion[] = [];
      // One after another: each deletion rewrites the broker's whole topic table.
      for (const topic of checkOnly ? [] : topics) {
        const last = results.at(-1);
        if (isNetworkError(last?.error)) results.push(last!);
        else
          results.push(await deleteTopic(topic, configs.get(topic)).catch((error: unknown) => ({ ...NOTHING, error })));
      }
      return { results };
    },
  };
  const unsupported = (): Promise<never> =>
    Promise.reject(javaCannot(broker, "answer this: only Jettison brokers can"));
  return { broker, kind: "rocketmq", ask: (name, body) => requests[name]?.(body) ?? unsupported() };
}

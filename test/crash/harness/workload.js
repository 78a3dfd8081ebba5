import { holdFiles } from "./holders.js";
import { contentOf, physicalOffsetOf, RETRY_TOPIC } from "./messages.js";
import { isChange } from "./model.js";
import { EmbeddedStore, makeHost } from "./product.js";

/** These say that nothing was done. */
const REFUSALS = new Set(["TOPIC_NOT_FOUND", "TOPIC_EXISTS", "QUEUE_OUT_OF_RANGE", "MESSAGE_TOO_LARGE"]);
const DISK_ERRORS = new Set(["DISK_FULL", "IO_ERROR", "STORE_FAILED"]);
/** The check tries every combination of a topic's unanswered changes. */
const MAX_OPEN_CHANGES = 5;

/** Turns steps, which are plain data, into calls to a store, and writes each into the ledger. */
export class Workload {
  /** The first thing seen that no disk fault excuses. */
  problem = undefined;
  diskErrors = [];

  constructor({ store, ledger, options, clock, diskMayFail = () => false }) {
    Object.assign(this, { store, ledger, options, clock, diskMayFail });
    this.syncs = options.flush !== "async";
  }

  /** Never rejects. */
  async run({ do: action, ...details }) {
    try {
      await this[action](details);
    } catch (error) {
      const isCoded = error.name === "JettisonError";
      if (isCoded && DISK_ERRORS.has(error.code) && this.diskMayFail()) this.diskErrors.push(error);
      else if (!isCoded || !REFUSALS.has(error.code)) this.problem ??= error;
    }
  }

  create({ topic, queues = 2 }) {
    return this.#change([{ kind: "create", topic, queues }], () => this.store.createTopic(topic, { queues }));
  }

  delete({ topics, erase = false }) {
    const calls = topics.map((topic) => ({ kind: "delete", topic, erase }));
    return this.#change(calls, () => this.store.deleteTopics(topics, { erase }));
  }

  purge({ topic, erase = false }) {
    return this.#change([{ kind: "purge", topic, erase }], () => this.store.purgeTopic(topic, { erase }));
  }

  eraseDeleted({ topic }) {
    return this.#change([{ kind: "eraseDeleted", topic, erase: true }], () => this.store.eraseDeleted(topic));
  }

  eraseByKey({ topic, key }) {
    const erase = () => this.store.eraseByKey({ topic, key });
    return this.#unlessCutShort(this.#change([{ kind: "eraseByKey", topic, key }], erase));
  }

  retain({ topic, retentionMs }) {
    return this.#change([{ kind: "retain", topic, retentionMs }], () => this.store.updateTopic(topic, { retentionMs }));
  }

  sweep() {
    return this.store.cleanUnusedTopic();
  }

  compact() {
    return this.#unlessCutShort(this.store.compact());
  }

  hold({ topic, ms }) {
    if (!this.isClosed) holdFiles(this.store, this.clock, { topic, ms }, (error) => (this.problem ??= error));
  }

  append(message) {
    return this.#append([message], ([input]) => this.store.append(input).then((result) => [result]));
  }

  batch({ messages }) {
    return this.#append(messages, (inputs) => this.store.appendBatch(inputs));
  }

  /** As a broker does when a consumer sends back the newest message of a queue. */
  async retry({ topic, queueId = 0, delayLevel }) {
    const { appender } = EmbeddedStore.roomsOf(this.store);
    const { maxOffset } = this.store.read({ topic, queueId, max: 1 });
    const [original] = this.store.read({ topic, queueId, offset: Math.max(0, maxOffset - 1) }).messages;
    if (original === undefined) return;
    await this.#append([{ topic, delayLevel, isCopy: true }], ([{ body, tag, keys, properties }]) => {
      const pairs = { ...properties, TAGS: tag, KEYS: keys.join(" "), RETRY_TOPIC: topic };
      Object.assign(pairs, { ORIGIN_MESSAGE_ID: original.msgId }, delayLevel && { DELAY: delayLevel });
      const copy = {
        topic: RETRY_TOPIC,
        queueId: 0,
        body: Buffer.from(body),
        properties: Object.entries(pairs)
          .map(([name, value]) => `${name}\x01${value}\x02`)
          .join(""),
        bornHost: makeHost("127.0.0.1", 1),
      };
      return appender.appendEncoded([{ ...copy, flag: 0, sysFlag: 0, bornTimestamp: 1, reconsumeTimes: 1 }]);
    });
  }

  /** Commits the offset that lies `behind` messages before the queue's end. */
  async commit({ topic, group, queueId = 0, behind = 0 }) {
    const offset = Math.max(0, this.store.read({ topic, queueId, max: 1 }).maxOffset - behind);
    const call = { kind: "commit", topic, group, queueId, offset };
    await this.#record([call], () => this.store.commitOffset({ topic, group, queueId, offset }), this.syncs);
  }

  async flush() {
    const { tick } = this.ledger;
    await this.store.flush();
    this.ledger.durableUpTo(tick);
  }

  async close() {
    const { tick } = this.ledger;
    const wasFailed = this.store.stats().health === "failed";
    this.isClosed = true;
    await this.store.close();
    if (!wasFailed) this.ledger.durableUpTo(tick);
  }

  /** Closing does not wait for a call that reads the whole log. */
  #unlessCutShort(call) {
    return call.catch((error) => (this.isClosed && error.code === "STORE_CLOSED" ? undefined : Promise.reject(error)));
  }

  async #change(calls, make) {
    const openChanges = ({ topic }) =>
      this.ledger.about(topic).filter((call) => isChange(call) && call.outcome === "unknown").length;
    if (calls.every((call) => openChanges(call) < MAX_OPEN_CHANGES)) await this.#record(calls, make, true);
  }

  #append(messages, send) {
    const calls = messages.map(({ topic, queueId = 0, sizeBytes = 20, delayLevel, isCopy }) => {
      const delayMs = delayLevel && this.options.delayLevelsMs[delayLevel - 1];
      return { kind: "append", topic, queueId, sizeBytes, delayLevel, delayMs, isCopy };
    });
    const inputOf = (call) => ({
      ...contentOf(call),
      topic: call.topic,
      queueId: call.queueId,
      delayLevel: call.delayLevel,
    });
    const positionOf = (results, index) => {
      const { queueOffset, msgId } = results[index];
      return { queueOffset, msgId, physicalOffset: physicalOffsetOf(msgId) };
    };
    return this.#record(calls, (begun) => send(begun.map(inputOf)), this.syncs, positionOf);
  }

  async #record(fields, make, durable, detailsOf = () => ({})) {
    const calls = fields.map((each) => this.ledger.begin({ ...each, atMs: this.clock.nowMs() }));
    let result;
    try {
      result = await make(calls);
    } catch (error) {
      const outcome = REFUSALS.has(error.code) || error.code === "STORE_CLOSED" ? "refused" : "unknown";
      for (const { id } of calls) this.ledger.finish(id, { outcome, error: error.code });
      throw error;
    }
    calls.forEach(({ id }, index) => this.ledger.finish(id, { outcome: "ok", durable, ...detailsOf(result, index) }));
  }
}

import { type DataVersionValue, JettisonError, quote } from "../../api/index.js";
import {
  asNumber,
  asObject,
  type Fields,
  MAX_QUEUES_PER_TOPIC,
  PERM_READ,
  PERM_WRITE,
  stringifyFastjson,
  type TopicConfig,
} from "../../format/index.js";
import { unwatched } from "../../os/index.js";
import { ConfigManager } from "./config-manager.js";

/** What Java assumes where a count is missing. */
const JAVA_DEFAULT_QUEUES = 16;

/** `topics.json`. Changes are in memory until `persist`. */
export class TopicConfigManager extends ConfigManager {
  protected readonly fileName = "topics.json";
  private table = new Map<string, TopicConfig>();
  private otherFields: Fields = {};
  /** Each change rewrites the whole file, so the entries are kept encoded, in the table's order. Made at the first. */
  private encodedEntries: Map<string, Buffer> | undefined;

  get configs(): ReadonlyMap<string, TopicConfig> {
    return this.table;
  }

  updateTopicConfig(config: TopicConfig): void {
    this.table.set(config.topicName, config);
    this.encodedEntries?.set(config.topicName, encodeEntry(config));
    this.nextVersion();
  }

  /** Lets the disk write the table that `deleteTopicConfig` will leave, while the deletion is being committed. */
  async draftDeletion(names: readonly string[], timeMs: number): Promise<void> {
    const leaving = new Set(names.filter((name) => this.table.has(name)));
    const { fields } = this.dataVersion;
    const version = { ...fields, counter: fields.counter + leaving.size, timestamp: timeMs };
    if (leaving.size > 0) await this.draft(this.encode(version, leaving));
  }

  /**
   * Removes the configs, raises the data version for each, and persists the table. Returns the version that each left.
   * It does not wait for the disk, so that the queues can be moved meanwhile: `persist` tells the outcome.
   */
  deleteTopicConfig(names: readonly string[], timeMs?: number): Map<string, DataVersionValue> {
    const versions = new Map<string, DataVersionValue>();
    for (const name of names) {
      this.removeInMemory(name, timeMs);
      versions.set(name, this.dataVersion.value);
    }
    void unwatched(this.persist());
    return versions;
  }

  /** The version is left alone if the topic has no config. */
  removeInMemory(name: string, timeMs?: number): void {
    if (!this.table.delete(name)) return;
    this.encodedEntries?.delete(name);
    this.nextVersion(timeMs);
  }

  protected decode({ topicConfigTable, ...otherFields }: Fields): void {
    const entries = Object.entries(asObject(topicConfigTable, "topicConfigTable"));
    this.table = new Map(entries.map(([name, fields]) => [name, decodeConfig(name, asObject(fields, "a topic"))]));
    this.otherFields = otherFields;
    this.encodedEntries = undefined;
  }

  /** One topic to a line. */
  encode(dataVersion = this.dataVersion.fields, without?: ReadonlySet<string>): Buffer {
    const head = stringifyFastjson({ ...this.otherFields, dataVersion }).slice(0, -1);
    this.encodedEntries ??= new Map(Array.from(this.table, ([name, config]) => [name, encodeEntry(config)]));
    const entries: Buffer[] = [];
    this.encodedEntries.forEach((entry, name) => without?.has(name) || entries.push(entry));
    if (entries.length > 0) entries[0] = entries[0]!.subarray(",".length);
    return Buffer.concat([Buffer.from(`${head},"topicConfigTable":{`), ...entries, Buffer.from("\n}}\n")]);
  }
}

function encodeEntry(config: TopicConfig): Buffer {
  return Buffer.from(`,\n\t${JSON.stringify(config.topicName)}:${stringifyFastjson(config)}`);
}

function decodeConfig(topicName: string, fields: Fields): TopicConfig {
  const queues = (field: string): number => {
    const count = asNumber(fields[field], field, JAVA_DEFAULT_QUEUES);
    if (count >= 0 && count <= MAX_QUEUES_PER_TOPIC) return count;
    throw new JettisonError("MALFORMED_DATA", `${field} of ${quote(topicName)} is not 0 to ${MAX_QUEUES_PER_TOPIC}`);
  };
  // A name with one bit wrong would leave a live topic without a config, and the next sweep would take it.
  if (fields.topicName !== undefined && fields.topicName !== topicName) {
    throw new JettisonError(
      "MALFORMED_DATA",
      `the entry ${quote(topicName)} has the topicName ${quote(fields.topicName)}`,
    );
  }
  const attributes = Object.entries(asObject(fields.attributes ?? {}, "attributes"));
  return {
    ...fields,
    attributes: Object.fromEntries(
      attributes.map(([name, value]) => [name, typeof value === "string" ? value : quote(value)]),
    ),
    order: fields.order === true,
    perm: asNumber(fields.perm, "perm", PERM_READ | PERM_WRITE),
    readQueueNums: queues("readQueueNums"),
    topicFilterType: typeof fields.topicFilterType === "string" ? fields.topicFilterType : "SINGLE_TAG",
    topicName,
    topicSysFlag: asNumber(fields.topicSysFlag, "topicSysFlag", 0),
    writeQueueNums: queues("writeQueueNums"),
  };
}

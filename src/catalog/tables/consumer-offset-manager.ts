import { asObject, asOffsets, type Fields, stringifyFastjson } from "../../format/index.js";
import { ConfigManager } from "./config-manager.js";

/** By queue id, the next offset to consume. */
export type QueueOffsets = ReadonlyMap<number, number>;

const NONE: ReadonlyMap<string, QueueOffsets> = new Map();

/** `consumerOffset.json`. Changes are in memory until `persist`, which the store also calls every second. */
export class ConsumerOffsetManager extends ConfigManager {
  protected readonly fileName = "consumerOffset.json";
  private byTopic = new Map<string, Map<string, Map<number, number>>>();
  private lastRemoval = 0;

  /** Unchecked: the caller has made sure that the topic exists and that the group's name is valid. */
  commit(topic: string, group: string, queueId: number, offset: number): void {
    let groups = this.byTopic.get(topic);
    if (groups === undefined) this.byTopic.set(topic, (groups = new Map<string, Map<number, number>>()));
    let offsets = groups.get(group);
    if (offsets === undefined) groups.set(group, (offsets = new Map<number, number>()));
    if (offsets.get(queueId) === offset) return;
    offsets.set(queueId, offset);
    this.markChanged();
  }

  get(topic: string, group: string, queueId: number): number | undefined {
    return this.byTopic.get(topic)?.get(group)?.get(queueId);
  }

  /** By group. */
  ofTopic(topic: string): ReadonlyMap<string, QueueOffsets> {
    return this.byTopic.get(topic) ?? NONE;
  }

  topicsOf(group: string): string[] {
    return [...this.byTopic].flatMap(([topic, groups]) => (groups.has(group) ? topic : []));
  }

  *entries(): Generator<{ topic: string; group: string; offsets: QueueOffsets }> {
    for (const [topic, groups] of this.byTopic) for (const [group, offsets] of groups) yield { topic, group, offsets };
  }

  removeTopic(topic: string): void {
    if (this.byTopic.delete(topic)) this.lastRemoval = this.markChanged();
  }

  /** True while the file may still have offsets of a topic that was removed. */
  get hasUnsavedRemoval(): boolean {
    return this.lastRemoval > this.persistedChanges;
  }

  /** True if the group had an offset. */
  removeGroup(group: string): boolean {
    let found = false;
    for (const groups of this.byTopic.values()) found = groups.delete(group) || found;
    if (found) this.markChanged();
    return found;
  }

  /** The table in the shape of the file, for `stringifyFastjson`. */
  get fields(): object {
    const offsetTable = new Map<string, QueueOffsets>();
    for (const { topic, group, offsets } of this.entries()) offsetTable.set(`${topic}@${group}`, offsets);
    return { dataVersion: this.dataVersion.fields, offsetTable };
  }

  protected decode(fields: Fields): void {
    const byTopic: typeof this.byTopic = new Map();
    for (const [key, offsets] of Object.entries(asObject(fields.offsetTable, "offsetTable"))) {
      const [, topic, group] = /^([^@]*)@(.*)$/s.exec(key) ?? [];
      if (topic === undefined || group === undefined) continue;
      const groups = byTopic.get(topic) ?? new Map<string, Map<number, number>>();
      byTopic.set(topic, groups.set(group, asOffsets(offsets, "a group's offsets")));
    }
    this.byTopic = byTopic;
  }

  protected encode(): Buffer {
    this.dataVersion.nextVersion(this.environment.clock.nowMs());
    return Buffer.from(stringifyFastjson(this.fields, { pretty: true }));
  }
}

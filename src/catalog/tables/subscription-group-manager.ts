import { asFlag, asList, asNumber, asObject, asText, type Fields, stringifyFastjson } from "../../format/index.js";
import { ConfigManager } from "./config-manager.js";

/** A group's entry in `subscriptionGroup.json`, and on the wire. Fields that we do not use are kept as they are. */
export interface SubscriptionGroupConfig {
  readonly [field: string]: unknown;
  readonly groupName: string;
  readonly consumeEnable: boolean;
  readonly consumeBroadcastEnable: boolean;
  readonly notifyConsumerIdsChangedEnable: boolean;
  readonly retryQueueNums: number;
  readonly retryMaxTimes: number;
}

/** Fills in RocketMQ's defaults. Throws MALFORMED_DATA for a field of the wrong type. */
export function newGroupConfig(groupName: string, fields: Fields = {}): SubscriptionGroupConfig {
  const isOn = (name: string): boolean => asFlag(fields[name], name, true);
  return {
    brokerId: 0,
    consumeFromMinEnable: true,
    whichBrokerWhenConsumeSlowly: 1,
    ...fields,
    groupName,
    consumeEnable: isOn("consumeEnable"),
    consumeBroadcastEnable: isOn("consumeBroadcastEnable"),
    notifyConsumerIdsChangedEnable: isOn("notifyConsumerIdsChangedEnable"),
    retryQueueNums: asNumber(fields.retryQueueNums, "retryQueueNums", 1),
    retryMaxTimes: asNumber(fields.retryMaxTimes, "retryMaxTimes", 16),
  };
}

/** `subscriptionGroup.json`. Changes are in memory until `persist`, which the store also calls every second. */
export class SubscriptionGroupManager extends ConfigManager {
  protected readonly fileName = "subscriptionGroup.json";
  private groups = new Map<string, SubscriptionGroupConfig>();
  /** Groups that were deleted and left their offsets, which would otherwise pass for an embedding program's groups. */
  private deleted = new Set<string>();
  private otherFields: Fields = {};

  get(name: string): SubscriptionGroupConfig | undefined {
    return this.groups.get(name);
  }

  get size(): number {
    return this.groups.size;
  }

  wasDeleted(name: string): boolean {
    return this.deleted.has(name);
  }

  list(): SubscriptionGroupConfig[] {
    return [...this.groups.values()];
  }

  put(config: SubscriptionGroupConfig): void {
    this.groups.set(config.groupName, config);
    this.deleted.delete(config.groupName);
    this.nextVersion();
  }

  /** True if there was such a group. */
  remove(name: string, { leavesOffsets }: { leavesOffsets: boolean }): boolean {
    const existed = this.groups.delete(name);
    if (existed || leavesOffsets !== this.deleted.has(name)) this.nextVersion();
    if (leavesOffsets) this.deleted.add(name);
    else this.deleted.delete(name);
    return existed;
  }

  /** The table in the shape of the file, for `stringifyFastjson`. */
  get fields(): object {
    return { ...this.otherFields, dataVersion: this.dataVersion.fields, subscriptionGroupTable: this.groups };
  }

  protected decode({ subscriptionGroupTable, jettisonDeletedGroups, ...otherFields }: Fields): void {
    const entries = Object.entries(asObject(subscriptionGroupTable, "subscriptionGroupTable"));
    const deleted = asList(jettisonDeletedGroups, "jettisonDeletedGroups").map((name) => asText(name, "a group"));
    this.groups = new Map(entries.map(([name, fields]) => [name, newGroupConfig(name, asObject(fields, "a group"))]));
    this.deleted = new Set(deleted);
    this.otherFields = otherFields;
  }

  encode(): Buffer {
    const jettisonDeletedGroups = this.deleted.size > 0 ? this.deleted : undefined;
    return Buffer.from(stringifyFastjson({ ...this.fields, jettisonDeletedGroups }, { pretty: true }));
  }
}

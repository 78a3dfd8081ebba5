import { asNumber, asObject, type Fields, stringifyFastjson } from "../../format/index.js";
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
  return {
    brokerId: 0,
    consumeFromMinEnable: true,
    whichBrokerWhenConsumeSlowly: 1,
    ...fields,
    groupName,
    consumeEnable: fields.consumeEnable !== false,
    consumeBroadcastEnable: fields.consumeBroadcastEnable !== false,
    notifyConsumerIdsChangedEnable: fields.notifyConsumerIdsChangedEnable !== false,
    retryQueueNums: asNumber(fields.retryQueueNums, "retryQueueNums", 1),
    retryMaxTimes: asNumber(fields.retryMaxTimes, "retryMaxTimes", 16),
  };
}

/** `subscriptionGroup.json`. Changes are in memory until `persist`, which the store also calls every second. */
export class SubscriptionGroupManager extends ConfigManager {
  protected readonly fileName = "subscriptionGroup.json";
  private groups = new Map<string, SubscriptionGroupConfig>();
  private otherFields: Fields = {};

  get(name: string): SubscriptionGroupConfig | undefined {
    return this.groups.get(name);
  }

  list(): SubscriptionGroupConfig[] {
    return [...this.groups.values()];
  }

  put(config: SubscriptionGroupConfig): void {
    this.groups.set(config.groupName, config);
    this.nextVersion();
  }

  /** True if there was such a group. */
  remove(name: string): boolean {
    if (!this.groups.delete(name)) return false;
    this.nextVersion();
    return true;
  }

  /** The table in the shape of the file, for `stringifyFastjson`. */
  get fields(): object {
    return { ...this.otherFields, dataVersion: this.dataVersion.fields, subscriptionGroupTable: this.groups };
  }

  protected decode({ subscriptionGroupTable, ...otherFields }: Fields): void {
    const entries = Object.entries(asObject(subscriptionGroupTable, "subscriptionGroupTable"));
    this.groups = new Map(entries.map(([name, fields]) => [name, newGroupConfig(name, asObject(fields, "a group"))]));
    this.otherFields = otherFields;
  }

  protected encode(): Buffer {
    return Buffer.from(stringifyFastjson(this.fields, { pretty: true }));
  }
}

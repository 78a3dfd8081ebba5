import { checkGroupName, JettisonError, quote } from "../api/index.js";
import { newGroupConfig, type SubscriptionGroupConfig } from "../catalog/index.js";
import type { BrokerParts } from "./broker-parts.js";

type Parts = Pick<BrokerParts, "catalog" | "settings">;

/** Past this many groups, only an admin can add one. */
const MAX_AUTO_CREATED_GROUPS = 100_000;

/** The groups under which RocketMQ's tools read. They always exist, and have no retry topic. */
const TOOL_GROUPS = new Map(["TOOLS_CONSUMER", "SELF_TEST_C_GROUP"].map((name) => [name, newGroupConfig(name)]));

export function isToolGroup(name: string): boolean {
  return TOOL_GROUPS.has(name);
}

/** A group that the embedding program made has offsets, and no config yet. */
export function existingGroup({ catalog }: Parts, name: string): SubscriptionGroupConfig | undefined {
  const config = catalog.groups.get(name) ?? TOOL_GROUPS.get(name);
  if (config !== undefined || catalog.groups.wasDeleted(name)) return config;
  return catalog.offsets.topicsOf(name).length > 0 ? newGroupConfig(name) : undefined;
}

/** Creates the group if the broker's settings allow. */
export function findGroup(parts: Parts, name: string): SubscriptionGroupConfig | undefined {
  const { groups } = parts.catalog;
  const known = groups.get(name) ?? TOOL_GROUPS.get(name);
  if (known !== undefined) return known;
  checkGroupName(name);
  const mayCreate = parts.settings.autoCreateGroups && groups.size < MAX_AUTO_CREATED_GROUPS;
  const config = mayCreate ? newGroupConfig(name) : existingGroup(parts, name);
  if (config !== undefined) groups.put(config);
  return config;
}

export function requireGroup(parts: Parts, name: string): SubscriptionGroupConfig {
  return findGroup(parts, name) ?? noSuchGroup(name);
}

export function noSuchGroup(name: string): never {
  throw new JettisonError(
    "GROUP_NOT_FOUND",
    `The broker has no consumer group ${quote(name)}. Check the name, or create it with mqadmin updateSubGroup.`,
  );
}

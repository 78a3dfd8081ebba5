import type { Catalog } from "../catalog/index.js";
import { RETRY_PREFIX } from "../format/index.js";

interface KnownNames {
  isTopic(name: string): boolean;
  isGroup(name: string): boolean;
}

/** The pop-retry topics of these topics, but for those that are protected. */
export function popRetryTopicsOf(
  { topicConfigs, groups, offsets, ledger }: Pick<Catalog, "topicConfigs" | "groups" | "offsets" | "ledger">,
  parents: ReadonlyMap<string, unknown>,
): { name: string; parent: string }[] {
  let groupsWithOffsets: Set<string> | undefined;
  const known: KnownNames = {
    isTopic: (name) => parents.has(name) || topicConfigs.configs.has(name),
    isGroup: (name) =>
      groups.get(name) !== undefined ||
      (groupsWithOffsets ??= new Set(Array.from(offsets.entries(), ({ group }) => group))).has(name),
  };
  const found: { name: string; parent: string }[] = [];
  for (const name of topicConfigs.configs.keys()) {
    const parent = popRetryParent(name, known);
    if (parent !== undefined && parents.has(parent) && !parents.has(name) && !ledger.of(name).protected)
      found.push({ name, parent });
  }
  return found;
}

/**
 * The topic whose pop-retry topic this is. RocketMQ names one `%RETRY%group+topic` or `%RETRY%group_topic`.
 * Groups and topics may have underscores themselves, so the second form counts only if it can be read in one way.
 */
export function popRetryParent(name: string, known: KnownNames): string | undefined {
  if (!name.startsWith(RETRY_PREFIX)) return undefined;
  const rest = name.slice(RETRY_PREFIX.length);
  const plus = rest.indexOf("+");
  if (plus >= 0) return rest.slice(plus + 1);
  // The ordinary retry topic of a group with an underscore in its name.
  if (known.isGroup(rest)) return undefined;

  const parents: string[] = [];
  for (let at = rest.indexOf("_"); at >= 0; at = rest.indexOf("_", at + 1)) {
    const topic = rest.slice(at + 1);
    if (known.isGroup(rest.slice(0, at)) && known.isTopic(topic)) parents.push(topic);
  }
  return parents.length === 1 ? parents[0] : undefined;
}

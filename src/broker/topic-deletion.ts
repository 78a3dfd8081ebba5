import type { DeleteOptions, DeleteResult } from "../api/index.js";
import type { Context } from "../doors/remoting/context.js";
import { RETRY_PREFIX } from "../format/index.js";
import type { TopicEvent } from "../store/index.js";
import { popRetryParent } from "./pop-retry-topics.js";

/** Deletes the topics and their pop-retry topics as one, and resolves when the name servers know. */
export async function deleteTopics(
  context: Context,
  names: readonly string[],
  options: DeleteOptions,
): Promise<DeleteResult[]> {
  context.logger.info({ topics: names, ...options }, "Asked to delete topics");
  const results = await context.store.deleteTopics([...names, ...popRetryTopicsOf(context, names)], options);
  // Also where nothing changed here: a registration that is under way must not land after the caller's next step.
  await context.registrar.caughtUp();
  return results.slice(0, names.length);
}

/** Acts on each change of topics, whether over the wire or by the embedding program. Returns the way to stop. */
export function followTopics(context: Context): () => void {
  noteRetryTopics(
    context,
    context.access.topicConfigs().map((config) => config.topicName),
  );
  return context.access.onTopicEvent((event) => onTopicEvent(context, event));
}

function noteRetryTopics({ retryTopics }: Context, names: readonly string[]): void {
  for (const name of names) if (name.startsWith(RETRY_PREFIX)) retryTopics.add(name);
}

function onTopicEvent(context: Context, { kind, topics }: TopicEvent): void {
  if (kind === "created") noteRetryTopics(context, topics);
  if (kind !== "purged") context.registrar.announce(topics);
  if (kind !== "deleted") return;
  context.traffic.deletedTopics += topics.length;
  for (const topic of topics) {
    context.retryTopics.delete(topic);
    for (const reading of context.positions.of(topic)) reading.displace();
  }

  const orphans = popRetryTopicsOf(context, topics);
  if (orphans.length === 0) return;
  const { caller, erasing, state } = context.store.history({ topic: topics[0] }).at(-1) ?? {};
  context.store
    .deleteTopics(orphans, { caller, erase: erasing === true || state === "erased" })
    .catch((err: unknown) => context.logger.warn({ err, topics: orphans }, "Cannot delete pop-retry topics"));
}

function popRetryTopicsOf({ access, store, retryTopics }: Context, names: readonly string[]): string[] {
  const parents = new Set(names);
  let groupsWithOffsets: Set<string> | undefined;
  const known = {
    isTopic: (name: string) => parents.has(name) || access.topicConfig(name) !== undefined,
    isGroup: (name: string) =>
      access.groups.get(name) !== undefined ||
      (groupsWithOffsets ??= new Set(Array.from(access.offsets.entries(), ({ group }) => group))).has(name),
  };
  const found: string[] = [];
  for (const topicName of retryTopics) {
    const parent = popRetryParent(topicName, known);
    if (parent === undefined || !parents.has(parent) || parents.has(topicName)) continue;
    if (store.topicInfo(topicName)?.protected === false) found.push(topicName);
  }
  return found;
}

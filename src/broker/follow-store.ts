import type { BrokerParts } from "./broker-parts.js";

/** Keeps the name servers and the clients' positions in step with the store, whoever changes it. Returns the way to stop. */
export function followStore(parts: BrokerParts): () => void {
  const { catalog, groupOffsets, deletions, positions, registrar, traffic } = parts;
  const stopTopics = catalog.topics.onEvent(({ kind, topics }) => {
    if (kind !== "purged") registrar.announce(topics);
    if (kind !== "deleted") return;
    traffic.deletedTopics += topics.length;
    for (const topic of topics) for (const position of positions.of(topic)) position.displace();
  });
  const stopMoves = groupOffsets.onMove(({ topic, group, queueId }) => {
    for (const position of positions.of(topic, group)) position.displace([queueId]);
  });
  deletions.takePopRetries(true);
  return () => {
    stopTopics();
    stopMoves();
    deletions.takePopRetries(false);
  };
}

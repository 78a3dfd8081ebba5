import { relative } from "node:path";
import { quote, type RecoveryReport } from "../api/index.js";
import { type ConfigManager, findUnusedTopics, type TableLoad, usesBatchQueues } from "../catalog/index.js";
import { MAX_QUEUES_PER_TOPIC, newTopicConfig, SCHEDULE_TOPIC } from "../format/index.js";
import type { Parts, Recovery } from "./context.js";

type Stored = Parts<"log" | "catalog">;

export function loadTables(
  { catalog: { tables }, paths }: Parts<"catalog" | "paths">,
  warnings: string[],
): Map<ConfigManager, TableLoad> {
  const loads = new Map(tables.map((table) => [table, table.load()]));
  for (const [table, { source, damaged }] of loads) {
    const outcome = source === "backup" ? "Its backup is used." : "It has no sound backup.";
    for (const { path, problem } of damaged) {
      const damage = `${relative(paths.root, path)} is damaged (${problem}).`;
      warnings.push(path === table.path ? `${damage} ${outcome}` : damage);
    }
    if (source === "backup" && damaged.length === 0)
      warnings.push(`${relative(paths.root, table.path)} is missing. ${outcome}`);
  }
  return loads;
}

/** Makes the queues and the tables agree with the log and the journal, in memory. */
export function reconcile(recovery: Recovery): void {
  const { log, catalog, report, lock, tableLoads, evidence } = recovery;
  const { topicConfigs } = catalog;
  for (const [topic, queues] of log.topicQueueTable) {
    const floor = catalog.floorOf(topic);
    for (const queue of queues.values()) {
      if (queue.lastRecordOffset >= log.endOffset) queue.rewindTo(queue.offsetFrom(log.endOffset));
      queue.dropBelow(floor);
    }
  }
  // A deletion that lacks its "done" is finished, unless RocketMQ has written to the topic since.
  const unfinished = [...catalog.unfinishedDeletions];
  const survivors = unfinished.filter((name) => hasNewRecords(recovery, name));
  report.finishedDeletions = unfinished.filter((name) => !hasNewRecords(recovery, name));
  if (survivors.length > 0 && lock) catalog.markDone(survivors);
  for (const name of survivors)
    report.warnings.push(`${quote(name)} was written to after its deletion, and keeps those messages.`);
  dropRevivedQueues(recovery);
  // A table can be sound and still old, as after a restore. Nothing that ran here would have made it so.
  const isOlder = topicConfigs.dataVersion.counter < Number.parseInt(evidence.state?.closed?.dataVersion ?? "0");
  const lacksProtected = findUnusedTopics(catalog, log).some(
    (name) => catalog.ledger.of(name).protected || catalog.ledger.hidden.has(name),
  );
  if (tableLoads.get(topicConfigs)!.source !== "main" || isOlder || lacksProtected) restoreTopicTable(recovery, report);
  report.pulledBackOffsets = pullBackOffsets(recovery);
}

/** True if the topic has records from after its last deletion or creation. */
function hasNewRecords({ log, catalog }: Stored, topic: string): boolean {
  return log.queuesOf(topic).some((queue) => queue.lastRecordOffset >= catalog.ledger.of(topic).reset);
}

/** RocketMQ's recovery makes queues again for topics that we deleted, and a checkpoint can catch them on their way out. */
function dropRevivedQueues({ log, catalog }: Stored): void {
  for (const name of findUnusedTopics(catalog, log)) {
    if (catalog.ledger.of(name).reset === 0 || hasNewRecords({ log, catalog }, name)) continue;
    for (const queue of log.removeQueueFromTopicQueueTable(name).queues) void queue.shutdown(0);
  }
}

/** A table that is lost, or may be out of date, is no evidence of any deletion. The journal and the queues are. */
function restoreTopicTable({ log, catalog }: Stored, report: RecoveryReport): void {
  const { topicConfigs, ledger } = catalog;
  for (const name of ledger.namesWhere((topic) => topic.deletedAtMs !== undefined && topic.created === undefined)) {
    if (!hasNewRecords({ log, catalog }, name)) topicConfigs.removeInMemory(name);
  }
  const created = ledger.namesWhere((topic) => topic.created !== undefined);
  for (const name of new Set([...findUnusedTopics(catalog, log), ...created])) {
    if (topicConfigs.configs.has(name)) continue;
    const queues = log
      .queuesOf(name)
      .reduce((most, { queueId }) => Math.max(most, queueId + 1), ledger.of(name).created?.queues ?? 1);
    topicConfigs.updateTopicConfig(newTopicConfig(name, Math.min(queues, MAX_QUEUES_PER_TOPIC)));
    report.restoredTopics.push(name);
  }
  topicConfigs.markChanged();
  const { length } = report.restoredTopics;
  if (length > 0)
    report.warnings.push(
      `The topic table was lost or out of date. Topics taken back from the queues and the journal: ${length}.`,
    );
}

/** An offset past its queue's end would skip the next messages that get those numbers. */
function pullBackOffsets({ log, catalog: { offsets, delayOffsets, topicConfigs } }: Stored): number {
  const endOf = (topic: string, queueId: number): number => log.findQueue(topic, queueId)?.nextOffset ?? 0;
  let count = 0;
  for (const { topic, group, offsets: byQueue } of offsets.entries()) {
    const config = topicConfigs.configs.get(topic);
    for (const [queueId, offset] of config && !usesBatchQueues(config) ? byQueue : []) {
      if (offset <= endOf(topic, queueId)) continue;
      offsets.commit(topic, group, queueId, endOf(topic, queueId));
      count += 1;
    }
  }
  for (const [level, offset] of delayOffsets.offsets) {
    delayOffsets.set(level, Math.min(offset, endOf(SCHEDULE_TOPIC, level - 1)));
  }
  return count;
}

import { relative } from "node:path";
import { quote, type RecoveryReport } from "../api/index.js";
import { type ConfigManager, type TableLoad, usesBatchQueues } from "../catalog/index.js";
import { MAX_QUEUES_PER_TOPIC, newTopicConfig, SCHEDULE_TOPIC } from "../format/index.js";
import { cleanUnusedTopic, findUnusedTopics } from "../removal/index.js";
import type { Core } from "../store/core.js";
import type { Recovery } from "./context.js";

export function loadTables({ tables, settings }: Core, warnings: string[]): Map<ConfigManager, TableLoad> {
  const loads = new Map(tables.map((table) => [table, table.load()]));
  for (const [table, { source, damaged }] of loads) {
    const outcome = source === "backup" ? "Its backup is used." : "It has no sound backup.";
    for (const { path, problem } of damaged) {
      warnings.push(
        `${relative(settings.root, path)} is damaged (${problem}).${path === table.path ? ` ${outcome}` : ""}`,
      );
    }
    if (source === "backup" && damaged.length === 0)
      warnings.push(`${relative(settings.root, table.path)} is missing. ${outcome}`);
  }
  return loads;
}

/** Makes the queues and the tables agree with the log and the journal, in memory. */
export function reconcile({ core, report, lock, tableLoads, evidence }: Recovery): void {
  const { log, topicConfigs } = core;
  for (const [topic, queues] of log.topicQueueTable) {
    const floor = core.floorOf(topic);
    for (const queue of queues.values()) {
      if (queue.lastRecordOffset >= log.endOffset) queue.rewindTo(queue.offsetFrom(log.endOffset));
      queue.dropBelow(floor);
    }
  }
  const { toFinish, survivors } = sortUnfinishedDeletions(core);
  if (survivors.length > 0 && lock) core.journal.markDone(survivors);
  for (const name of survivors)
    report.warnings.push(`${quote(name)} was written to after its deletion, and keeps those messages.`);
  report.finishedDeletions = toFinish;
  dropRevivedQueues(core);
  // A table can be sound and still old, as after a restore. Nothing that ran here would have made it so.
  const isOlder = topicConfigs.dataVersion.counter < Number.parseInt(evidence.state?.closed?.dataVersion ?? "0");
  const lacksProtected = findUnusedTopics(core).some((name) => core.ledger.of(name).protected);
  if (tableLoads.get(topicConfigs)!.source !== "main" || isOlder || lacksProtected) restoreTopicTable(core, report);
  report.pulledBackOffsets = pullBackOffsets(core);
}

/** True if the topic has records from after its last deletion or creation. */
function hasNewRecords({ log, ledger }: Core, topic: string): boolean {
  return log.queuesOf(topic).some((queue) => queue.lastRecordOffset >= ledger.of(topic).reset);
}

/** Sorts the deletions that lack their "done". One that Java has written to since is a topic again. */
function sortUnfinishedDeletions(core: Core): { toFinish: string[]; survivors: string[] } {
  const names = core.ledger.namesWhere((topic) => topic.unfinishedSeq > 0);
  const survivors = new Set(names.filter((name) => hasNewRecords(core, name)));
  return { toFinish: names.filter((name) => !survivors.has(name)), survivors: [...survivors] };
}

/** Java's recovery makes queues again for topics that we deleted. */
function dropRevivedQueues(core: Core): void {
  const revived = findUnusedTopics(core).filter((name) => core.ledger.of(name).reset > 0 && !hasNewRecords(core, name));
  for (const { queues } of cleanUnusedTopic(core, revived)) {
    for (const queue of queues) void queue.entries.files.shutdown(0);
  }
}

/** A table that is lost, or may be out of date, is no evidence of any deletion. The journal and the queues are. */
function restoreTopicTable(core: Core, report: RecoveryReport): void {
  const { topicConfigs, ledger, log } = core;
  for (const name of ledger.namesWhere((topic) => topic.deletedAtMs !== undefined && topic.created === undefined)) {
    if (!hasNewRecords(core, name)) topicConfigs.deleteTopicConfig(name);
  }
  const created = ledger.namesWhere((topic) => topic.created !== undefined);
  for (const name of new Set([...findUnusedTopics(core), ...created])) {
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
function pullBackOffsets({ offsets, delayOffsets, topicConfigs, log }: Core): number {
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

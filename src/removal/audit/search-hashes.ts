// A hash is no message, but it confirms a guess of a key or a tag.

import {
  CLEARED_KEY_HASH,
  entryPosition,
  INDEX_ENTRY,
  INDEX_ENTRY_BYTES,
  indexFileBytes,
  readInt64,
  viewOf,
} from "../../format/index.js";
import {
  type CommitLog,
  type ConsumeQueue,
  type Environment,
  type KeyIndex,
  type LogScanner,
  readIndexHeader,
  type TagChoice,
  TagHashes,
} from "../../log/index.js";
import type { Names } from "../../messages/index.js";
import { isAllZero, withFile } from "../../os/index.js";
import { deadOwnTags, queuesWithCopiesTags } from "../erasure/dead-tags.js";
import type { AuditedTopic } from "./audited-topic.js";
import type { Findings } from "./findings.js";

const CHUNK_ENTRIES = 2048;
const ENTRIES_PER_CLOCK_READ = 16;
const HASH_BYTES = 4;

const OWNERLESS = "It has hashes of messages that are gone, which may have been the topic's. Erase the topic again.";
const WRONG_SIZE = "It does not have the length of this store's index files. Run store repair.";

type Scan = (physicalOffset: number) => LogScanner;

export async function searchKeyIndex(
  { disk }: Pick<Environment, "disk">,
  index: Pick<KeyIndex, "list" | "directory" | "geometry">,
  scan: Scan,
  topic: AuditedTopic,
  findings: Findings,
): Promise<void> {
  const { geometry } = index;
  const buffer = Buffer.alloc(CHUNK_ENTRIES * INDEX_ENTRY_BYTES);
  const searchFile = async (path: string): Promise<void> => {
    const sizeBytes = disk.stat(path)?.sizeBytes ?? 0;
    if (sizeBytes === 0) return;
    if (sizeBytes !== indexFileBytes(geometry)) return findings.addDoubt("key-index", path, WRONG_SIZE);
    const { nextEntry } = readIndexHeader(disk, path);
    const scanner = scan(0);
    findings.addSearched("key-index", 1, 0);
    for (let first = 1; first < geometry.entries; first += CHUNK_ENTRIES) {
      const chunk = buffer.subarray(0, Math.min(CHUNK_ENTRIES, geometry.entries - first) * INDEX_ENTRY_BYTES);
      withFile(disk, path, "read", (file) => file.read(chunk, entryPosition(geometry, first)));
      // The header is written late, so entries may follow those that it counts.
      if (first >= nextEntry && isAllZero(chunk)) return;
      findings.addSearched("key-index", 0, chunk.length);
      const view = viewOf(chunk);
      for (let at = 0, entry = first; at < chunk.length; at += INDEX_ENTRY_BYTES, entry++) {
        if (entry % ENTRIES_PER_CLOCK_READ === 0 && findings.isPauseDue) await findings.pause();
        const keyHash = view.getInt32(at + INDEX_ENTRY.keyHash);
        const physicalOffset = readInt64(view, at + INDEX_ENTRY.physicalOffset);
        // A link tells the entry's slot, and so most of its hash.
        const isCleared = keyHash === CLEARED_KEY_HASH && view.getInt32(at + INDEX_ENTRY.previousEntry) === 0;
        if (isCleared || (keyHash === 0 && physicalOffset === 0)) continue;
        const verdict = topic.judgeHash(physicalOffset, scanner);
        if (verdict === "left") findings.addLeft("key-index", path, "key-hashes", HASH_BYTES);
        else if (verdict === "doubt") findings.addDoubt("key-index", path, OWNERLESS);
      }
    }
  };
  await findings.attempt("key-index", index.directory, async () => {
    for (const path of index.list().map((name) => `${index.directory}/${name}`))
      await findings.attempt("key-index", path, () => searchFile(path));
  });
}

/** In the queues that live on: the topic's own, and those of retries and dead letters. */
export async function searchTagHashes(
  env: Pick<Environment, "disk" | "clock" | "health">,
  log: Pick<CommitLog, "topicQueueTable" | "queuesOf">,
  names: Names,
  scan: Scan,
  topic: AuditedTopic,
  findings: Findings,
): Promise<void> {
  const tags = new TagHashes(env, "look");
  const search = (
    queue: ConsumeQueue,
    mayBeDead: TagChoice["mayBeDead"],
    judge: AuditedTopic["judgeHash"],
  ): Promise<void> => {
    const isDead = (offset: number, path: string): boolean => {
      const verdict = judge(offset, scan(offset));
      if (verdict === "left") findings.addLeft("queues", path, "tag-hashes", HASH_BYTES);
      else if (verdict === "doubt") findings.addDoubt("queues", path, OWNERLESS);
      return false;
    };
    return findings.attempt("queues", queue.entries.files.directory, () => tags.walk(queue, { mayBeDead, isDead }));
  };
  const judgeHash = topic.judgeHash.bind(topic);
  for (const queue of topic.state === "in-use" ? log.queuesOf(topic.name) : []) {
    const own = deadOwnTags(queue, topic.fences.records, names);
    await search(
      queue,
      (offset) => own.mayBeDead(offset),
      (offset, scanner) => (offset < 0 ? judgeHash(offset, scanner) : "left"),
    );
  }
  for (const queue of queuesWithCopiesTags(log).filter((each) => each.topic !== topic.name))
    await search(queue, (offset) => offset < topic.deadBelow, judgeHash);
  findings.addSearched("queues", tags.readFiles, tags.readBytes);
}

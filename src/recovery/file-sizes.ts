import { EXT_DIRECTORY, LAYOUT, QUEUE_DIRECTORY, QUEUE_ENTRY_BYTES } from "../format/index.js";
import { type FileSizes, hasPackedHeader } from "../log/index.js";
import { listSegments, segmentName } from "../mapped/index.js";
import { type Disk, withFile } from "../os/index.js";
import { listDirectories } from "./queue-directories.js";

/** Enough files to outvote a damaged one. */
const SAMPLE_FILES = 32;

/**
 * RocketMQ records its file sizes nowhere, so they come from the files that exist. Our checkpoint has them too, and it
 * knows better than a file that was cut short. The options count only where neither can tell.
 */
export function findFileSizes(
  disk: Disk,
  root: string,
  asked: FileSizes,
  saved: FileSizes | undefined,
  javaMayHaveRun: boolean,
): FileSizes {
  if (saved !== undefined && !javaMayHaveRun) return saved;
  const logSize = commonSize(disk, [`${root}/${LAYOUT.commitLog}`], 1);
  const queueSize = commonSize(disk, queueDirectories(disk, `${root}/${QUEUE_DIRECTORY}`), QUEUE_ENTRY_BYTES);
  const extSize = commonSize(disk, queueDirectories(disk, `${root}/${EXT_DIRECTORY}`), 1);
  return {
    commitLog: Math.max(logSize ?? 0, saved?.commitLog ?? 0) || asked.commitLog,
    queue: queueSize ?? saved?.queue ?? asked.queue,
    ext: extSize ?? saved?.ext ?? asked.ext,
    index: saved?.index ?? asked.index,
  };
}

function* queueDirectories(disk: Disk, parent: string): Generator<string> {
  for (const topic of listDirectories(disk, parent)) {
    for (const queue of listDirectories(disk, `${parent}/${topic}`)) yield `${parent}/${topic}/${queue}`;
  }
}

/** The length that most files have, among those that their names agree with. Of equals, the longer. */
function commonSize(disk: Disk, directories: Iterable<string>, unitBytes: number): number | undefined {
  const votes = new Map<number, number>();
  let sampled = 0;
  for (const directory of directories) {
    for (const base of listSegments({ disk }, directory).slice(-SAMPLE_FILES)) {
      const path = `${directory}/${segmentName(base)}`;
      const sizeBytes = disk.stat(path)?.sizeBytes ?? 0;
      if (sizeBytes === 0 || sizeBytes % unitBytes !== 0 || base % sizeBytes !== 0) continue;
      if (withFile(disk, path, "read", hasPackedHeader)) continue;
      votes.set(sizeBytes, (votes.get(sizeBytes) ?? 0) + 1);
      sampled += 1;
    }
    if (sampled >= SAMPLE_FILES) break;
  }
  return [...votes].sort(([leftSize, left], [rightSize, right]) => right - left || rightSize - leftSize)[0]?.[0];
}

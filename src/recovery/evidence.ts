import { type JournalLoad, readJournal } from "../catalog/index.js";
import type { Paths } from "../format/index.js";
import {
  fingerprint,
  type JavaCheckpoint,
  type LoadedState,
  readJavaCheckpoint,
  readState,
  readSyncedMark,
} from "../log/index.js";
import type { Disk } from "../os/index.js";
import { type LockWord, readLockWord } from "./store-lock.js";

/** What the small files say about the last run, before anything is changed. */
export interface Evidence {
  state: LoadedState | undefined;
  damagedStateFiles: string[];
  journal: JournalLoad;
  syncedOffset: number;
  lockWord: LockWord;
  hasAbort: boolean;
  javaCheckpoint: JavaCheckpoint | undefined;
  /** A rebuild was cut short, so the queues and the index may look whole and not be. */
  wasRebuilding: boolean;
  /** Java has certainly run since our checkpoint, or there is none. Recovery has two more ways to find that out. */
  showsJava: boolean;
}

export function gatherEvidence(disk: Disk, paths: Paths): Evidence {
  const lockWord = readLockWord(disk, paths.lock);
  const javaCheckpoint = readJavaCheckpoint(disk, paths.checkpoint);
  // Beside a running writer, the journal must be read after the checkpoint, so that it is never the older one.
  const { state, damaged } = readState(disk, paths.state);
  const checkpointMoved = javaCheckpoint !== undefined && fingerprint(javaCheckpoint) !== state?.closed?.checkpoint;
  return {
    state,
    damagedStateFiles: damaged,
    journal: readJournal(disk, paths.journal, state?.journalSeq ?? 0),
    syncedOffset: readSyncedMark(disk, paths.synced),
    lockWord,
    hasAbort: disk.stat(paths.abort) !== undefined,
    javaCheckpoint,
    wasRebuilding: disk.stat(paths.rebuilding) !== undefined,
    showsJava: state === undefined || (lockWord !== "ours" && (state.closed ? checkpointMoved : lockWord === "java")),
  };
}

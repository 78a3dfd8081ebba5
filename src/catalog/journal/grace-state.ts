// What the journal keeps of a deletion that can still be taken back.

/** A topic that has this is hidden. */
export interface GraceState {
  /** When the deletion was asked for. It is only shown: no wall clock decides when the grace ends. */
  sinceMs: number;
  graceMs: number;
  /** When this was written. It counts down only while the store is open for writing. */
  leftMs: number;
  erase: boolean;
  caller: string;
}

/** What is kept for a topic from the start of its grace until all that waited for it is delivered. */
export interface Kept {
  /** Its records and copies all start at or above this place in the log. */
  fromOffset: number;
  /** By queue of the schedule topic, the offset from which its delayed messages wait. A later queue's is 0. */
  delayed: number[];
  /** In these retry queues, its first copy that the group had yet to read. */
  retries: { topic: string; queueId: number; offset: number }[];
}

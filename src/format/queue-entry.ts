/** One ConsumeQueue entry, big-endian. Entry n starts at byte n * QUEUE_ENTRY_BYTES. */
export const QUEUE_ENTRY = {
  physicalOffset: 0,
  /** The whole record's, not only its body's. */
  sizeBytes: 8,
  /** The tag's hash, or the due time of a parked message, or the address of an extension entry. */
  tagsCode: 12,
} as const;
export const QUEUE_ENTRY_BYTES = 20;

/** The size in an entry that only fills a file up to the queue's first message. Its offset and code are 0. */
export const FILLER_SIZE = 0x7fff_ffff;

/** An extension's address is its byte offset minus 2^63, so its high word is this plus that of the offset. */
export const EXT_ADDRESS_HIGH_WORD = -0x8000_0000;

/** One ConsumeQueueExt entry. Java's may have a filter bitmap after it, which the first field counts. */
export const EXT_ENTRY = { sizeBytes: 0, tagsCode: 2, storeTimestamp: 10, bitmapBytes: 18 } as const;
export const EXT_ENTRY_BYTES = 20;
/** Each extension file keeps this much free for its end mark, a size of -1. */
export const EXT_END_BYTES = 4;

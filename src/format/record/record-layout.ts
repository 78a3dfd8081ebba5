import { IPV4_HOST_BYTES } from "../host.js";

/**
 * Where a CommitLog record's fields start, big-endian. After the born host, whose width varies, come: store time (8),
 * store host, reconsume count (4), prepared transaction offset (8), and the body, topic and properties, each after its
 * length (4; 1 or 2; 2).
 */
export const RECORD = {
  sizeBytes: 0,
  magic: 4,
  bodyCrc: 8,
  queueId: 12,
  flag: 16,
  queueOffset: 20,
  physicalOffset: 28,
  sysFlag: 36,
  bornTimestamp: 40,
  bornHost: 48,
} as const;

/** Positions counted from the end of the store host. */
export const RECORD_TAIL = { reconsumeTimes: 0, preparedOffset: 4, bodyBytes: 12, body: 16 } as const;

/** A V1 record less its hosts, body, topic and properties. V2 has one byte more. */
export const RECORD_FIXED_BYTES = RECORD.bornHost + 8 + RECORD_TAIL.body + 1 + 2;
export const MIN_RECORD_BYTES = RECORD_FIXED_BYTES + 2 * IPV4_HOST_BYTES;

export const MAGIC_V1 = 0xdaa320a7 | 0;
/** For topics over 127 bytes: the topic's length takes two bytes. */
export const MAGIC_V2 = 0xdaa320ab | 0;
/** The bytes that the magic numbers of V1 and V2 share. */
export const MAGIC_PREFIX = Buffer.from([0xda, 0xa3, 0x20]);
export const MAX_V1_TOPIC_BYTES = 127;

/** A file that has no room for the next record ends in its remaining size and this. */
export const MAGIC_BLANK = 0xcbd43194 | 0;
export const BLANK_BYTES = 8;

export const SYS_FLAG = {
  compressed: 0x1,
  transactionMask: 0xc,
  prepared: 0x4,
  rollback: 0xc,
  bornHostV6: 0x10,
  storeHostV6: 0x20,
  codecMask: 0x700,
  lz4: 0x100,
  zstd: 0x200,
  /** Ours, on a parked copy: its properties had no room for the parking's own, and wait at the start of its body. */
  propertiesInBody: 0x4000_0000,
} as const;

// No real prepared transaction offset is negative, so that field holds our own marks. No client can set it, and
// RocketMQ does not pass it on to a copy.
export const ERASED_MARK = -1;
/** On a copy: the broker wrote its RETRY_TOPIC. Any lower mark stands for a topic's name, which had no room. */
export const ORIGIN_NAMED_MARK = -2;

export const MAX_PROPERTIES_BYTES = 32_767;

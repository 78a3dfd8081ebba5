import { crc32 } from "node:zlib";
import { viewOf, writeInt64 } from "../int64.js";
import * as Layout from "./record-layout.js";
import { SEAL_BYTES, writeSeal } from "./seal.js";

const { RECORD, RECORD_TAIL, MIN_RECORD_BYTES } = Layout;
/** With two IPv4 hosts, which is what an erased record has. */
const STORE_TIMESTAMP_AT = RECORD.bornHost + 8;
const TAIL_AT = STORE_TIMESTAMP_AT + 8 + 8;
const BODY_AT = TAIL_AT + RECORD_TAIL.body;
const ZEROS = Buffer.alloc(64 * 1024);

/** What takes the place of one dead record, or of several neighbours. */
export interface ErasedRecord {
  physicalOffset: number;
  sizeBytes: number;
  /** Java chooses where to start its recovery by the time of a file's first record. */
  storeTimestamp: number;
  /**
   * Without this, the record is marked as rolled back and no reader gives it a queue entry. With it, it keeps its
   * entry, because Java's rebuild would close the gap and shift every later message of a queue that lives on.
   */
  placeholder?: { topic: string; queueId: number; queueOffset: number; properties: string } | undefined;
}

/** The record is `head`, then a body of zeros, then `tail`. It is sealed if there is room. */
export function encodeErasedRecord(record: ErasedRecord): { head: Buffer; tail: Buffer } {
  const { physicalOffset, sizeBytes, placeholder } = record;
  const topic = Buffer.from(placeholder?.topic ?? "");
  const kept = Buffer.from(placeholder?.properties ?? "");
  const isV2 = topic.length > Layout.MAX_V1_TOPIC_BYTES;
  const roomBytes = sizeBytes - MIN_RECORD_BYTES - (isV2 ? 1 : 0) - topic.length - kept.length;
  const sealBytes = roomBytes >= SEAL_BYTES ? SEAL_BYTES : 0;
  const bodyBytes = roomBytes - sealBytes;

  const head = Buffer.alloc(BODY_AT);
  const view = viewOf(head);
  view.setInt32(RECORD.sizeBytes, sizeBytes);
  view.setInt32(RECORD.magic, isV2 ? Layout.MAGIC_V2 : Layout.MAGIC_V1);
  view.setInt32(RECORD.bodyCrc, crcOfZeros(bodyBytes, 0) & 0x7fff_ffff);
  view.setInt32(RECORD.queueId, placeholder?.queueId ?? 0);
  writeInt64(view, RECORD.queueOffset, placeholder?.queueOffset ?? 0);
  writeInt64(view, RECORD.physicalOffset, physicalOffset);
  view.setInt32(RECORD.sysFlag, placeholder ? 0 : Layout.SYS_FLAG.rollback);
  writeInt64(view, STORE_TIMESTAMP_AT, record.storeTimestamp);
  writeInt64(view, TAIL_AT + RECORD_TAIL.preparedOffset, Layout.ERASED_MARK);
  view.setInt32(TAIL_AT + RECORD_TAIL.bodyBytes, bodyBytes);

  const tail = Buffer.alloc(sizeBytes - BODY_AT - bodyBytes);
  const topicAt = isV2 ? tail.writeInt16BE(topic.length) : tail.writeInt8(topic.length);
  const propertiesAt = tail.writeInt16BE(kept.length + sealBytes, topicAt + topic.copy(tail, topicAt));
  const sealAt = propertiesAt + kept.copy(tail, propertiesAt);
  if (sealBytes > 0) {
    const crc = crc32(tail.subarray(0, sealAt), crcOfZeros(bodyBytes, crc32(head)));
    writeSeal(viewOf(tail), sealAt, crc & 0x7fff_ffff);
  }
  return { head, tail };
}

function crcOfZeros(lengthBytes: number, startCrc: number): number {
  let crc = startCrc;
  for (let left = lengthBytes; left > 0; left -= ZEROS.length) crc = crc32(ZEROS.subarray(0, left), crc);
  return crc;
}

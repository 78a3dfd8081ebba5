// What a message is known by, whichever of its records is looked at.

import { createHash } from "node:crypto";
import { findProperty, indexKeysOf, messageId, PROPERTY, type RecordCursor, SYS_FLAG } from "../format/index.js";

const LENGTH_BYTES = 4;

/** The message's own properties. A parked retry that has no room for them keeps them at the start of its body. */
export function messagePropertiesOf(record: RecordCursor): string {
  const { sysFlag, originMark, region, bodyAt } = record;
  // RocketMQ stores whatever flags a client gives, but no mark.
  if ((sysFlag & SYS_FLAG.propertiesInBody) === 0 || originMark === 0) return record.properties;
  const textAt = bodyAt + LENGTH_BYTES;
  return region.bytes.toString("utf8", textAt, textAt + region.view.getUint32(bodyAt));
}

export function keysOf(record: RecordCursor): readonly string[] {
  return indexKeysOf(messagePropertiesOf(record));
}

/**
 * A digest of the id that a consumer will give if it sends this message back whole. Where that id is the very key that
 * is being erased, the body goes in too, so that the digest cannot confirm a guess of the key.
 */
export function idDigestOf(record: RecordCursor, topic: string, erasedKey: string): number {
  const properties = messagePropertiesOf(record);
  const id =
    findProperty(properties, PROPERTY.uniqueKey) ??
    findProperty(properties, PROPERTY.originMessageId) ??
    messageId(record.storeHost, record.physicalOffset);
  return digest(topic, id, id === erasedKey ? record.region.range(record.bodyAt, record.bodyBytes) : "");
}

/** What `idDigestOf` may have given for a message that comes back with this id. */
export function possibleIdDigests(topic: string, id: string, body: Uint8Array): number[] {
  return [digest(topic, id, ""), digest(topic, id, body)];
}

/** 53 bits, which a number holds exactly. */
function digest(topic: string, id: string, body: Uint8Array | string): number {
  return Number(createHash("sha256").update(`${topic} ${id}\x02`).update(body).digest().readBigUInt64BE() >> 11n);
}

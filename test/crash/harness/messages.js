export const TOPICS = ["A", "X_A", "__proto__"];
export const GROUPS = ["billing", "audit"];
/** Holds copies of the other topics' messages, and is never deleted itself. */
export const RETRY_TOPIC = "%RETRY%billing";
export const SHARED_KEYS = ["even", "odd"];

/** Appears in every part of a message, and nowhere else. */
export const marker = (id) => `<m${id}>`;

export const markedIds = (bytes) => Array.from(bytes.toString("latin1").matchAll(/<m(\d+)>/g), ([, id]) => Number(id));

export function contentOf({ id, sizeBytes }) {
  const mark = marker(id);
  return {
    body: mark.padEnd(sizeBytes, mark),
    tag: mark,
    keys: [mark, SHARED_KEYS[id % 2]],
    properties: { note: mark },
  };
}

export const physicalOffsetOf = (msgId) => parseInt(msgId.slice(-16), 16);

const javaHash = (text) => [...text].reduce((sum, unit) => (Math.imul(sum, 31) + unit.charCodeAt(0)) | 0, 0);

/** As the key index has it. */
export function keyHashBytes(topic, key) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(Math.abs(javaHash(`${topic}#${key}`)));
  return bytes;
}

/** As a queue or its extension has it. */
export function tagHashBytes(tag) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(javaHash(tag)));
  return bytes;
}

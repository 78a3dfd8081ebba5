import { JettisonError } from "../../api/index.js";
import { malformed } from "../../format/index.js";

/** An item is its size, two unused words, its flag, its body after a 4-byte length, and properties after a 2-byte one. */
const ITEM = { flag: 12, bodyBytes: 16, body: 20 } as const;
const PROPERTIES_LENGTH_BYTES = 2;
/** More than a Java broker takes: the records of a batch must fit in its 4 MiB. */
const MAX_ITEMS = 65_536;

export interface BatchItem {
  flag: number;
  body: Buffer;
  properties: string;
}

/** The messages in the body of a batch send. Their bodies share its memory. */
export function decodeBatch(batch: Buffer): BatchItem[] {
  const items: BatchItem[] = [];
  let at = 0;
  const cutShort = (): Error => malformed(`The batch has no whole message at byte ${at}. None of it is stored.`);
  do {
    if (items.length === MAX_ITEMS) {
      throw new JettisonError("MESSAGE_TOO_LARGE", `A batch holds ${MAX_ITEMS} messages at most. Split it.`);
    }
    const end = at + ITEM.body <= batch.length ? at + batch.readUInt32BE(at) : Infinity;
    if (end > batch.length) throw cutShort();
    const bodyEnd = at + ITEM.body + batch.readUInt32BE(at + ITEM.bodyBytes);
    const propertiesAt = bodyEnd + PROPERTIES_LENGTH_BYTES;
    if (propertiesAt > end || propertiesAt + batch.readUInt16BE(bodyEnd) !== end) throw cutShort();
    items.push({
      flag: batch.readInt32BE(at + ITEM.flag),
      body: batch.subarray(at + ITEM.body, bodyEnd),
      properties: batch.toString("utf8", propertiesAt, end),
    });
    at = end;
  } while (at < batch.length);
  return items;
}

import { JettisonError, quote } from "../../../api/index.js";
import {
  type Command,
  integerField,
  optionalInteger,
  optionalText,
  type Reply,
  RequestCode,
  ResponseCode,
  textField,
} from "../../../remoting/index.js";
import type { Context, RequestTable } from "../context.js";

const MAX_FOUND_MESSAGES = 1024;
/** Within the largest frame that RocketMQ's clients take. */
const MAX_REPLY_BYTES = 15 * 1024 * 1024;

export const LOOKUP_REQUESTS: RequestTable = {
  open: { [RequestCode.QUERY_MESSAGE]: findByKey, [RequestCode.VIEW_MESSAGE_BY_ID]: findByOffset },
};

function findByKey({ catalog, lookup, store, clock }: Context, request: Command): Reply {
  if (request.fields.indexType === "T" || optionalText(request, "lastKey") !== undefined) {
    throw new JettisonError("UNSUPPORTED", "Jettison finds messages by key, in one page. Ask by key and time range.");
  }
  const topic = textField(request, "topic");
  const key = textField(request, "key");
  const time = (name: string, fallback: number): number =>
    Math.min(Math.max(optionalInteger(request, name) ?? fallback, 0), Number.MAX_SAFE_INTEGER);
  const max = Math.min(Math.max(optionalInteger(request, "maxNum") ?? 64, 1), MAX_FOUND_MESSAGES);
  const query = { topic, key, max, fromMs: time("beginTimestamp", 0), toMs: time("endTimestamp", Infinity) };
  const records = catalog.topicConfig(topic) === undefined ? [] : lookup.recordsByKey(query);

  // The index is written with each record, so it is never behind.
  const fields = {
    indexLastUpdateTimestamp: clock.nowMs(),
    indexLastUpdatePhyoffset: store.stats().commitLog.maxOffset,
  };
  if (records.length > 0) return { fields, body: Buffer.concat(newestThatFit(records)) };
  return { code: ResponseCode.QUERY_NOT_FOUND, fields, remark: `No message in that time has the key ${quote(key)}.` };
}

function newestThatFit(records: Buffer[]): Buffer[] {
  let sizeBytes = 0;
  const lastLeftOut = records.findLastIndex((record) => (sizeBytes += record.length) > MAX_REPLY_BYTES);
  return records.slice(Math.min(lastLeftOut + 1, records.length - 1));
}

function findByOffset({ lookup }: Context, request: Command): Reply {
  const physicalOffset = integerField(request, "offset");
  const body = lookup.recordAt(physicalOffset);
  if (body !== undefined) return { body };
  const why = lookup.isDeadAt(physicalOffset) ? "It was deleted." : "Check the id.";
  return { code: ResponseCode.SYSTEM_ERROR, remark: `There is no message at log offset ${physicalOffset}. ${why}` };
}

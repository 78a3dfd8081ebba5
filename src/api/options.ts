// What each verb accepts. Whatever depends on a store's state is checked by the room that owns that state.
import * as v from "valibot";
import { checkObject } from "./arguments.js";
import { JettisonError, quote } from "./errors.js";
import type { MessageInput } from "./message.js";
import { flag, oneOf, optionsOf, parse, text, timeMs, wholeNumber } from "./schema.js";

const MAX_QUEUES = 131_072;
const MAX_GROUP_LENGTH = 255;

/** These have error codes of their own, which come from whoever looks the topic or the queue up. */
const topic = v.optional(v.unknown());
const queueId = v.optional(v.unknown());
const group = v.optional(v.unknown());

const limit = v.union([wholeNumber(1), v.literal(Infinity)], "a whole number from 1 up");
const tag = v.custom(
  (value) =>
    typeof value === "string" ||
    (Array.isArray(value) && value.length > 0 && value.every((each) => typeof each === "string")),
  "a string, or an array of one or more",
);

const topicSettings = optionsOf({
  queues: v.optional(wholeNumber(1, MAX_QUEUES)),
  protected: v.optional(flag),
  retentionMs: v.nullish(wholeNumber(1)),
});

const VERBS = {
  createTopic: topicSettings,
  updateTopic: topicSettings,
  read: optionsOf({
    topic,
    queueId,
    offset: v.optional(wholeNumber(0)),
    max: v.optional(limit),
    maxBytes: v.optional(limit),
    tag: v.optional(tag),
  }),
  queryByKey: optionsOf({
    topic,
    key: text,
    max: v.optional(wholeNumber(1)),
    fromMs: v.optional(timeMs),
    toMs: v.optional(timeMs),
  }),
  offsetByTime: optionsOf({ topic, queueId, timeMs }),
  consume: optionsOf({
    topic,
    group,
    signal: v.optional(v.instance(AbortSignal, "an AbortSignal")),
    tag: v.optional(tag),
    queueId,
    from: v.optional(oneOf("first", "last")),
    follow: v.optional(flag),
  }),
  commitOffset: optionsOf({ topic, queueId, group, offset: wholeNumber(0) }),
  committedOffset: optionsOf({ topic, queueId, group }),
  deleteTopic: optionsOf({ erase: v.optional(flag), caller: v.optional(text) }),
  history: optionsOf({ topic: v.optional(text) }),
  holdQueueFile: optionsOf({ topic, queueId, offset: v.optional(wholeNumber(0)) }),
};

/** The fields of a message and of the results that name a queue, as the store and the client give them. */
const RESULT_FIELDS = new Set(
  [
    ["body", "tag", "keys", "properties", "compression", "flag", "sysFlag", "reconsumeTimes"],
    ["msgId", "queueOffset", "physicalOffset", "bornTimestamp", "bornHost", "storeTimestamp", "storeHost"],
    ["brokerName", "offset", "minOffset", "maxOffset", "bytes", "lastWriteMs", "unread"],
  ].flat(),
);

/** Programs spread a result into their next call, as in `{ ...message, group, offset }`. Its other fields are no mistake. */
function holdsResult(options: object): boolean {
  return "msgId" in options || "maxOffset" in options;
}

export function checkOptions(verb: keyof typeof VERBS, options: unknown): void {
  const schema = VERBS[verb];
  checkObject(options, "The options");
  let given = options as Record<string, unknown>;
  if ("queueId" in schema.entries && holdsResult(given)) {
    const fields = Object.entries(given).filter(([name]) => name in schema.entries || !RESULT_FIELDS.has(name));
    given = Object.fromEntries(fields);
  }
  parse<unknown>(schema, given, "The options");
  if ("group" in schema.entries) checkGroup(given.group);
}

function checkGroup(name: unknown): void {
  if (typeof name === "string" && name.length <= MAX_GROUP_LENGTH && /^[\w%|-]+$/.test(name)) return;
  throw new JettisonError(
    "INVALID_GROUP_NAME",
    `${quote(name)} is not a group name. Use 1 to ${MAX_GROUP_LENGTH} ASCII letters, digits or the signs % | _ -.`,
  );
}

/**
 * Written by hand, because it runs for every message and a schema would take a third of an append's time. The tag, keys
 * and properties are checked as they are encoded.
 */
export function checkMessage(input: MessageInput): void {
  checkObject(input, "A message");
  for (const name in input) {
    switch (name) {
      case "topic":
      case "body":
      case "queueId":
      case "tag":
      case "keys":
      case "properties":
      case "delayLevel":
        break;
      default:
        if (!RESULT_FIELDS.has(name) || !holdsResult(input)) throw unknownMessageOption(name);
    }
  }
  if (typeof input.body !== "string" && !(input.body instanceof Uint8Array)) {
    throw new JettisonError("INVALID_ARGUMENT", `The body is ${quote(input.body)}. Give a string or a Buffer.`);
  }
}

function unknownMessageOption(name: string): JettisonError {
  const known = ["topic", "body", "queueId", "tag", "keys", "properties", "delayLevel"];
  const alike = known.filter((option) => option.slice(0, 3) === name.slice(0, 3).toLowerCase());
  const wanted = alike.length > 0 ? alike : known;
  return new JettisonError(
    "INVALID_ARGUMENT",
    `${quote(name)} is not an option of a message. Use ${wanted.join(", ")}.`,
  );
}

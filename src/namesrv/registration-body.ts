// Reads what brokers send, and checks all of it before any table changes.
import { getHeapStatistics } from "node:v8";
import { inflateSync } from "node:zlib";
import { errorMessage, quote } from "../api/index.js";
import { asDataVersion, asList, asNumber, asObject, asObjects, malformed, maskedCrc } from "../format/index.js";
import {
  booleanField,
  type BrokerIdentity,
  type Command,
  decodeBody,
  integerField,
  optionalInteger,
  optionalText,
  parseAddress,
  type RegistrationChanges,
  RemotingError,
  ResponseCode,
  SEQUENCE_FIELD,
  SESSION_FIELD,
  textField,
} from "../remoting/index.js";
import type { BrokerRegistration, TopicQueues, TopicTable } from "./types.js";

export interface TopicChanges extends Omit<RegistrationChanges, "changed" | "dataVersion"> {
  dataVersion: BrokerRegistration["dataVersion"];
  changed: TopicTable;
}

type Table = Pick<BrokerRegistration, "dataVersion" | "topics">;

/** Room for several hundred thousand topics. */
export const MAX_INFLATED_BYTES = 32 * 1024 * 1024;
/** A topic takes up to half a KiB of the heap, and as much again while a table is read. */
export const MAX_TOPICS = Math.min(2_000_000, Math.floor(getHeapStatistics().heap_size_limit / 1024));
const MAX_NAME_CHARACTERS = 512;
/** The first byte of every zlib stream that Java writes. JSON cannot start with it. */
const ZLIB_MARK = 0x78;

export function readIdentity(request: Command): BrokerIdentity {
  const brokerAddr = textField(request, "brokerAddr");
  parseAddress(brokerAddr);
  const brokerId = integerField(request, "brokerId");
  if (brokerId < 0 || !Number.isSafeInteger(brokerId)) throw malformed(`The broker id ${brokerId} is out of range.`);
  const [clusterName, brokerName] = [textField(request, "clusterName"), textField(request, "brokerName")];
  return { clusterName: asName(clusterName), brokerName: asName(brokerName), brokerAddr, brokerId };
}

export function readRegistration(request: Command, defaultTimeoutMs: number): BrokerRegistration {
  const identity = readIdentity(request);
  const crc = optionalInteger(request, "bodyCrc32");
  if (crc && crc !== maskedCrc(request.body)) {
    throw new RemotingError(ResponseCode.SYSTEM_ERROR, "MALFORMED_DATA", "The registration fails its checksum.");
  }
  const session = optionalText(request, SESSION_FIELD);
  const haServerAddr = optionalText(request, "haServerAddr");
  const timeoutMs = optionalInteger(request, "heartbeatTimeoutMillis") ?? 0;
  // RocketMQ 5 says `compressed: false` even when it compresses, so the body has to speak for itself.
  const table = request.body[0] === ZLIB_MARK ? readCompressedTable(request.body) : readPlainTable(request);
  return {
    ...table,
    identity,
    haServerAddr: haServerAddr && asName(haServerAddr),
    enableActingMaster: booleanField(request, "enableActingMaster"),
    timeoutMs: timeoutMs > 0 ? timeoutMs : defaultTimeoutMs,
    order: session ? { session: asName(session), sequence: integerField(request, SEQUENCE_FIELD) } : undefined,
  };
}

export function readChanges(request: Command): TopicChanges {
  const body = decodeBody(request);
  const changed = asObjects(body.changed, "changed", { required: true });
  return {
    brokerAddr: asName(body.brokerAddr),
    baseSequence: asNumber(body.baseSequence, "baseSequence"),
    session: asName(body.session),
    sequence: asNumber(body.sequence, "sequence"),
    dataVersion: asDataVersion(body.dataVersion ?? {}),
    changed: new Map(changed.map((config) => [asName(config.topicName), asQueues(config)])),
    deleted: asList(body.deleted, "deleted", { required: true }).map(asName),
  };
}

function readPlainTable(request: Command): Table {
  const body = decodeBody(request);
  // A broker that gives a version below 37, or none, sends the inner object alone.
  const wrapper = asObject(body.topicConfigSerializeWrapper ?? body, "topicConfigSerializeWrapper");
  const configs = asObject(wrapper.topicConfigTable, "topicConfigTable");
  const topics = new Map(Object.keys(configs).map((name) => [asName(name), asQueues(configs[name])]));
  return { dataVersion: asDataVersion(wrapper.dataVersion ?? {}), topics };
}

/** A length and the version's JSON; a count; for each topic a length and "name read write perm …". The rest is unused. */
function readCompressedTable(body: Buffer): Table {
  const bytes = inflate(body);
  let at = 0;
  const take = (length: number): Buffer => {
    if (at + length > bytes.length) throw malformed("The compressed registration is cut short.");
    return bytes.subarray(at, (at += length));
  };
  const count = (): number => take(4).readUInt32BE();

  const dataVersion = asDataVersion(decodeBody({ body: take(count()) }));
  const topics = new Map<string, TopicQueues>();
  const total = count();
  if (total > MAX_TOPICS) throw malformed(`The registration has ${total} topics, and there is room for ${MAX_TOPICS}.`);
  for (let left = total; left > 0; left--) {
    const [name, readQueueNums, writeQueueNums, perm] = take(count()).toString().split(" ", 4);
    topics.set(asName(name), asQueues({ readQueueNums, writeQueueNums, perm }));
  }
  return { dataVersion, topics };
}

function inflate(body: Buffer): Buffer {
  try {
    return inflateSync(body, { maxOutputLength: MAX_INFLATED_BYTES });
  } catch (error) {
    throw malformed(
      `The registration does not inflate to ${MAX_INFLATED_BYTES} bytes or less: ${errorMessage(error)}.`,
    );
  }
}

export function asQueues(value: unknown): TopicQueues {
  const config = asObject(value, "A topic");
  return {
    perm: asInt32(config.perm, "perm"),
    readQueueNums: asInt32(config.readQueueNums, "readQueueNums"),
    topicSysFlag: asInt32(config.topicSysFlag ?? 0, "topicSysFlag"),
    writeQueueNums: asInt32(config.writeQueueNums, "writeQueueNums"),
  };
}

/** A larger number would make Java clients fail on the whole route, other brokers' parts included. */
function asInt32(value: unknown, what: string): number {
  const number = asNumber(value, what);
  if ((number | 0) === number) return number;
  throw malformed(`${what} is ${number}, which is out of range.`);
}

/** Java brokers register topics named after themselves, so the rules for topic names would be too strict here. */
export function asName(value: unknown): string {
  if (typeof value !== "string" || value === "" || value.length > MAX_NAME_CHARACTERS) {
    throw malformed(`${quote(value)} is not a name of 1 to ${MAX_NAME_CHARACTERS} characters.`);
  }
  // A copy: a piece cut from a request's text would keep all of that text in memory for as long as the route lasts.
  return Buffer.from(value).toString();
}

// What brokers, name servers and clients tell each other about removals that an absent broker has missed.
// docs/absent-brokers.md has the rules.
import * as v from "valibot";
import { aBoolean, aWholeNumber, oneOf } from "../api/index.js";
import { RequestCode } from "./codes.js";
import type { Command, Request } from "./command.js";

/** Our name server adds this to its list of brokers. RocketMQ 4's never answers a request that it does not know. */
export const REMEMBERS_FIELD = "jettisonRemembers";
export const LIST_BROKERS: Request = { code: RequestCode.GET_BROKER_CLUSTER_INFO };

export function remembersBrokers(brokerList: Command): boolean {
  return brokerList.fields[REMEMBERS_FIELD] === "true";
}

/** The most topics, and the most settlements, in one report. */
export const REPORT_ROWS = 10_000;

const aText = v.pipe(v.string("a string"), v.maxLength(512, "at most 512 characters"));
const listOf = <Item extends v.GenericSchema>(item: Item): v.ArraySchema<Item, string> => v.array(item, "a list");
/** "hide" is a deletion with a grace time, and "restore" takes that back. */
const anAction = oneOf("delete", "purge", "erase", "hide", "restore");

/** `storeId` is empty for a broker that reports no store: RocketMQ's, or Jettison's first release. */
const STORE_NAME = { brokerName: aText, storeId: aText };
/** `id` is the same for all topics and name servers of one call. */
const REMOVAL = { id: aText, action: anAction, erase: aBoolean };

/** Stands in for what a broker that reports no store does not tell. No store has such a stay or incarnation. */
export const UNTOLD = "?";

export const STORE_CLAIM = v.object({
  ...STORE_NAME,
  /** The stays that began in this very directory. They tell a renamed broker from a copy of its store. */
  ownStays: listOf(aText),
  /** The ids of the stores from whose backups it descends. */
  restoredFrom: v.optional(listOf(aText)),
});

export const STORE_REPORT = v.object({
  ...STORE_CLAIM.entries,
  cluster: aText,
  address: aText,
  stay: aText,
  /** The reports from one that begins to one that ends name every topic. Others name only what has changed. */
  begins: aBoolean,
  ends: aBoolean,
  /** Name, incarnation, state and last restore. An empty incarnation stands for a topic that has been deleted. */
  topics: listOf(v.tuple([aText, aText, oneOf("", "protected", "hidden"), aWholeNumber(0)])),
  /** With a `problem`, the broker has kept something, and will never go further by itself. */
  settled: listOf(v.object({ ...REMOVAL, topic: aText, problem: v.optional(aText) })),
});

export const STORE_QUERY = v.object({ cluster: v.optional(aText), topics: v.optional(listOf(aText)) });

export const REMOVAL_ORDER = v.object({
  ...REMOVAL,
  cluster: v.optional(aText),
  topics: listOf(aText),
  graceMs: v.optional(aWholeNumber(1)),
  caller: v.optional(aText),
  /** Of an erasure: some broker may have the topic, so its retries and dead letters on the others are alive. */
  isInUseElsewhere: v.optional(aBoolean),
  /** The stores that the client has dealt with itself, and whether they made the removal. */
  reached: listOf(v.object({ ...STORE_NAME, isDone: aBoolean })),
});

export const RETIREMENT = v.object({ cluster: v.optional(aText), brokerName: aText, storeId: v.optional(aText) });

export type StoreClaim = v.InferOutput<typeof STORE_CLAIM>;
export type StoreReport = v.InferOutput<typeof STORE_REPORT>;
export type StoreQuery = v.InferOutput<typeof STORE_QUERY>;
export type RemovalOrder = v.InferOutput<typeof REMOVAL_ORDER>;
export type Retirement = v.InferOutput<typeof RETIREMENT>;
export type TopicRow = StoreReport["topics"][number];
export type Settlement = StoreReport["settled"][number];
export type StoreAddress = Pick<StoreReport, "brokerName" | "storeId" | "cluster" | "address">;

export interface WaitingRemoval extends Settlement {
  incarnation: string;
  restoredSeq: number;
  graceMs?: number | undefined;
  /** Of an erasure: it takes no copy that is still alive. */
  isInUseElsewhere?: boolean | undefined;
  /** The name server has accounts, so an admin has asked for it. */
  isSigned: boolean;
  /** The last stay of the broker that the name server knew of. */
  stay: string;
  /** The store that had that stay, if this one was restored from it. */
  inheritedFrom?: string | undefined;
  caller: string;
  /** For people. Nothing is decided by it. */
  timeMs: number;
}

export interface KnownStore extends StoreAddress {
  isPresent: boolean;
  /** Among those that were asked about. All are empty for a store that is present. */
  topics: string[];
  protectedTopics: string[];
  /** In their grace time, or they will be when it returns. */
  hiddenTopics: string[];
  /** The names of which it may have messages, copies or dead bytes. */
  traces: string[];
}

export interface StoreList {
  stores: KnownStore[];
  /** Why its word on absent brokers cannot be relied on. It goes on from the name server's name. */
  weakness?: string | undefined;
  /** The topics that were asked about and have a route. */
  routed: string[];
  /** It has more of them than routes, so a deletion must come here even if their broker takes the routes along. */
  hasLeftovers: boolean;
}

export interface MissedStore extends StoreAddress {
  /** "returned": it is connected, so nothing waits for it. "unknown": it is away, and cannot apply a removal. */
  fate: "pending" | "returned" | "unknown";
  /** The names that it still has to remove or erase, and those of them that are topics there. */
  missed: string[];
  held: string[];
}

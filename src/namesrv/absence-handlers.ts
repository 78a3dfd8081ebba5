import type * as v from "valibot";
import { JettisonError, parseWith, quote } from "../api/index.js";
import { checkTopicName } from "../format/index.js";
import {
  type Connection,
  decodeBody,
  describeCaller,
  encodeBody,
  ExtensionCode,
  type ExtensionName,
  type ExtensionReply,
  type Handlers,
  type KnownStore,
  type ListenSettings,
  type MissedStore,
  REMOVAL_ORDER,
  type RemovalOrder,
  RETIREMENT,
  type Retirement,
  STORE_CLAIM,
  STORE_QUERY,
  STORE_REPORT,
  type StoreAddress,
  type StoreList,
  type StoreQuery,
  type WaitingRemoval,
} from "../remoting/index.js";
import type { Attendance } from "./attendance.js";
import { type KvConfigManager, ORDER_TOPIC_NAMESPACE } from "./kv-config-manager.js";
import { heldBy, isEndedBy, missedBy, removalFor, tracesIn, willBeHidden } from "./missed.js";
import { type RememberedStore, type RememberedStores, removalKey, storeKey } from "./remembered-stores.js";
import type { RouteInfoManager } from "./route-info-manager.js";

const MAX_REMOVALS_PER_STORE = 200_000;
const MAX_CALLER_CHARACTERS = 200;

/** The requests about brokers that are away, and the removals that wait for them. */
export class AbsenceHandlers {
  readonly handlers: Handlers = {
    ...handler("LIST_STORES", STORE_QUERY, (query) => this.listStores(query)),
    ...handler("LIST_REMOVALS", STORE_QUERY, ({ cluster }) => ({
      stores: this.stores
        .all(cluster)
        .map((store) => ({ ...addressOf(store), removals: [...store.removals.values()] })),
    })),
  };

  readonly adminHandlers: Handlers = {
    ...handler("ASK_REMOVALS", STORE_CLAIM, (claim) => ({ removals: this.attendance.waitingFor(claim) })),
    ...handler("REPORT_STORE", STORE_REPORT, async (report, _caller, connection) => ({
      removals: await this.attendance.report(report, connection),
    })),
    ...handler("LEAVE_REMOVAL", REMOVAL_ORDER, (order, caller) => this.leaveRemoval(order, caller)),
    ...handler("RETIRE_BROKER", RETIREMENT, (retirement, caller) => this.retire(retirement, caller)),
  };

  constructor(
    private readonly stores: RememberedStores,
    private readonly attendance: Attendance,
    private readonly routes: Pick<RouteInfoManager, "topics">,
    private readonly kv: Pick<KvConfigManager, "namespace">,
    private readonly settings: Pick<ListenSettings, "accounts" | "clock" | "logger">,
  ) {}

  private listStores({ cluster, topics }: StoreQuery): StoreList {
    const stores = this.stores.all(cluster);
    const isRouted = (name: string): boolean =>
      [...(this.routes.topics.get(name) ?? [])].some((group) => group.cluster === (cluster ?? group.cluster));
    return {
      stores: stores.map((store) => this.describe(store, topics)),
      weakness: this.stores.weakness,
      routed: topics?.filter(isRouted) ?? [],
      hasLeftovers:
        stores.some(({ removals }) => removals.size > 0) ||
        (topics ?? []).some((name) => this.kv.namespace(ORDER_TOPIC_NAMESPACE)?.has(name)),
    };
  }

  private describe(store: RememberedStore, asked: readonly string[] | undefined): KnownStore {
    const isPresent = this.attendance.isPresent(store);
    const topics = isPresent ? [] : heldBy(store, asked ?? [...store.topics.keys()]);
    return {
      ...{ ...addressOf(store), isPresent, topics },
      protectedTopics: topics.filter((name) => store.topics.get(name)![2] === "protected"),
      hiddenTopics: topics.filter((name) => willBeHidden(store, name)),
      traces: isPresent ? [] : tracesIn(store, asked ?? []),
    };
  }

  private async leaveRemoval(order: RemovalOrder, seen: string): Promise<ExtensionReply<"LEAVE_REMOVAL">> {
    for (const topic of order.topics) checkTopicName(topic);
    if ((order.action === "hide") !== (order.graceMs !== undefined) || (order.action === "erase" && !order.erase)) {
      throw new JettisonError("MALFORMED_DATA", "The body's action does not fit its graceMs or its erase.");
    }
    const caller = (order.caller ? `${seen} for ${order.caller}` : seen).slice(0, MAX_CALLER_CHARACTERS);
    const reached = new Map(order.reached.map((store) => [storeKey(store), store.isDone]));
    const missed: MissedStore[] = [];
    let hasChanged = false;
    for (const store of this.stores.all(order.cluster)) {
      if (reached.get(store.key) && this.noteDone(store, order)) hasChanged = true;
      const miss = reached.has(store.key) ? undefined : this.missOf(store, order);
      if (miss === undefined) continue;
      if (miss.fate === "pending") this.leaveFor(store, miss, { ...order, caller });
      missed.push(miss);
    }
    if (hasChanged || missed.length > 0) await this.stores.save();
    return { missed, weakness: this.stores.weakness };
  }

  private missOf(store: RememberedStore, order: RemovalOrder): MissedStore | undefined {
    const missed = missedBy(store, order);
    if (missed.length === 0) return undefined;
    const fate = this.attendance.isPresent(store) ? "returned" : store.details.storeId ? "pending" : "unknown";
    return { ...addressOf(store), fate, missed, held: heldBy(store, missed) };
  }

  private leaveFor(store: RememberedStore, { missed }: MissedStore, order: RemovalOrder & { caller: string }): void {
    const { id, erase, caller } = order;
    const { brokerName, stay } = store.details;
    const { accounts, clock, logger } = this.settings;
    const call = { id, caller, stay, timeMs: clock.nowMs(), isSigned: accounts !== undefined };
    const removals = missed.map((topic) => removalFor(store, topic, order, call));
    const added = removals.filter((removal) => !store.removals.has(removalKey(removal))).length;
    if (store.removals.size + added > MAX_REMOVALS_PER_STORE) {
      const problem = `At most ${MAX_REMOVALS_PER_STORE} removals can wait for the broker ${quote(brokerName)}.`;
      throw new JettisonError("BUSY", `${problem} Start it, or retire it.`);
    }
    this.stores.change({ key: store.key, removals });
    logger.info({ ...store.details, id, action: order.action, erase, topics: missed, caller }, "A removal waits");
  }

  /** The client has made the removal on this store. True if that changes what is remembered. */
  private noteDone({ key, details, topics, removals }: RememberedStore, order: RemovalOrder): boolean {
    const names = new Set(order.topics);
    const isCovered = (removal: WaitingRemoval): boolean => names.has(removal.topic) && isEndedBy(order, removal);
    const dropRemovals = [...removals.values()].filter(isCovered).map(removalKey);
    // A broker that reports its store says so itself.
    const dropTopics = order.action === "delete" && !details.storeId ? order.topics.filter((n) => topics.has(n)) : [];
    if (dropRemovals.length + dropTopics.length === 0) return false;
    this.stores.change({ key, dropRemovals, dropTopics });
    return true;
  }

  private async retire(wanted: Retirement, caller: string): Promise<ExtensionReply<"RETIRE_BROKER">> {
    let existed = false;
    for (const store of this.stores.all(wanted.cluster)) {
      const { key, details } = store;
      if (details.brokerName !== wanted.brokerName || details.storeId !== (wanted.storeId ?? details.storeId)) continue;
      const isPresent = this.attendance.isPresent(store);
      const dropped = [...store.removals.values()].filter(({ problem }) => problem !== undefined || !isPresent);
      if (isPresent && dropped.length === 0) continue;
      this.stores.change(isPresent ? { key, dropRemovals: dropped.map(removalKey) } : { key, forget: true });
      this.settings.logger.info({ ...details, isPresent, droppedRemovals: dropped.length, caller }, "Retired a broker");
      existed = true;
    }
    const diskError = await this.stores.save();
    if (diskError === undefined) return { existed };
    throw new JettisonError("IO_ERROR", `The name server cannot write its directory: ${diskError}`);
  }
}

function addressOf({ details: { brokerName, storeId, cluster, address } }: RememberedStore): StoreAddress {
  return { brokerName, storeId, cluster, address };
}

function handler<Name extends ExtensionName, Body>(
  name: Name,
  schema: v.GenericSchema<unknown, Body>,
  handle: (body: Body, caller: string, from: Connection) => ExtensionReply<Name> | Promise<ExtensionReply<Name>>,
): Handlers {
  return {
    [ExtensionCode[name]]: (request, connection) => {
      const body = parseWith(schema, decodeBody(request), "The body", "MALFORMED_DATA");
      const reply = handle(body, describeCaller(request, connection), connection);
      // A listing is given at once, so that its size counts against the connection before the next request is read.
      return reply instanceof Promise
        ? reply.then((late) => ({ body: encodeBody(late) }))
        : { body: encodeBody(reply) };
    },
  };
}

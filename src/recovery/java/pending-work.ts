// RocketMQ can leave timers, open transactions and unacknowledged pops, which we do not deliver. They are counted and
// pinned, so that they are still there when the store goes back to it.

import type { RecoveryReport } from "../../api/index.js";
import {
  findProperty,
  HALF_TOPIC,
  PROPERTY,
  readInt64,
  type RecordCursor,
  TIMER_TOPIC,
  viewOf,
} from "../../format/index.js";
import type { Pin } from "../../log/index.js";
import { isAlive, originOf } from "../../messages/index.js";
import { Pacer } from "../../os/index.js";
import type { Parts } from "../context.js";
import { isReviveTopic, OpenPops, REVIVE_GROUP } from "./open-pops.js";

const OP_TOPIC = "RMQ_SYS_TRANS_OP_HALF_TOPIC";
const TRANSACTION_GROUP = "CID_RMQ_SYS_TRANS";
/** In `config/timercheck`: the next second to fire, and the next offset of the timer queue to take in. */
const TIMER_CHECK = { nextSlotMs: 0, nextQueueOffset: 16, bytes: 24 };

type Counts = RecoveryReport["pending"];

/** What one topic is still owed. We add nothing to it, so the topic's next deletion or purge takes all of it. */
interface Debt extends Counts {
  lowestOffset: number;
}

export class PendingWork implements Pin {
  readonly reason = "a timer, a transaction or a pop that RocketMQ left";
  private readonly debts = new Map<string, Debt>();
  private readonly heldOffsets = new Set<number>();

  constructor(private readonly parts: Parts<"disk" | "clock" | "paths" | "log" | "catalog">) {}

  lowestOffset(): number {
    const { ledger } = this.parts.catalog;
    let lowest = Infinity;
    for (const [topic, { lowestOffset }] of this.debts) {
      if (lowestOffset >= ledger.of(topic).parked) lowest = Math.min(lowest, lowestOffset);
    }
    return lowest;
  }

  owes(topic: string): boolean {
    return (this.debts.get(topic)?.lowestOffset ?? -1) >= this.parts.catalog.ledger.of(topic).parked;
  }

  holds({ physicalOffset }: RecordCursor): boolean {
    return this.heldOffsets.has(physicalOffset);
  }

  /** Reads the system topics' queues, which must be whole by now. */
  async find(): Promise<Counts> {
    const { log, catalog } = this.parts;
    const pops = new OpenPops();
    await this.findTimers(pops);
    await this.findTransactions();
    for (const topic of [...log.topicQueueTable.keys()].filter(isReviveTopic)) {
      await this.visit(topic, REVIVE_GROUP, (record) => pops.add(record));
    }
    for (const { topic, queueId, queueOffset, physicalOffset } of pops.unacknowledged()) {
      const queue = log.findQueue(topic, queueId);
      if (queue === undefined || queueOffset < queue.minOffset || queueOffset >= queue.nextOffset) continue;
      // A deleted topic's successor has the same offsets.
      if (physicalOffset < catalog.ledger.of(topic).reset) continue;
      this.owe(topic, "pops", [queue.entries.load(queueOffset).physicalOffset, physicalOffset]);
    }
    const counts = { timers: 0, transactions: 0, pops: 0 };
    for (const debt of this.debts.values()) for (const kind of KINDS) counts[kind] += debt[kind];
    return counts;
  }

  /** Delivery leaves no mark on a timer's record, so Java's own checkpoint must tell. Without it, all count. */
  private async findTimers(pops: OpenPops): Promise<void> {
    const { disk, paths, log } = this.parts;
    if (!log.topicQueueTable.has(TIMER_TOPIC)) return;
    const view = viewOf(
      Buffer.concat([disk.readFile(`${paths.config}/timercheck`) ?? Buffer.alloc(0)], TIMER_CHECK.bytes),
    );
    const nextSlotMs = readInt64(view, TIMER_CHECK.nextSlotMs);
    const nextQueueOffset = readInt64(view, TIMER_CHECK.nextQueueOffset);
    const timers = new Copies();
    const cancelled = new Set<string>();
    await this.visit(TIMER_TOPIC, undefined, (record, topic) => {
      const { properties } = record;
      const dueMs = Number(findProperty(properties, PROPERTY.timerDueTime));
      if (record.queueOffset < nextQueueOffset && dueMs < nextSlotMs) return;
      if (isReviveTopic(topic)) return pops.add(record);
      // A recall is a timer of its own, which names the key with or without the topic.
      const recalled = findProperty(properties, "TIMER_DEL_UNIQKEY")?.replace(`${topic}+`, "");
      if (recalled === undefined) return timers.add(topic, `${dueMs} ${keyOf(record)}`, record);
      cancelled.add(`${topic} ${dueMs} ${recalled}`);
      this.heldOffsets.add(record.physicalOffset);
    });
    for (const [key, { topic, offsets }] of timers.byKey) if (!cancelled.has(key)) this.owe(topic, "timers", offsets);
  }

  /** Open are the halves that Java has yet to pass, and that no record of an outcome names. */
  private async findTransactions(): Promise<void> {
    const settled = new Set<string>();
    await this.visit(OP_TOPIC, TRANSACTION_GROUP, ({ region, bodyAt, bodyBytes }) => {
      for (const offset of region.bytes.toString("latin1", bodyAt, bodyAt + bodyBytes).split(",")) settled.add(offset);
    });
    const halves = new Copies();
    await this.visit(HALF_TOPIC, TRANSACTION_GROUP, (record, topic) => {
      const firstOffset = findProperty(record.properties, "TRAN_PREPARED_QUEUE_OFFSET") ?? "none";
      if (!settled.has(`${record.queueOffset}`) && !settled.has(firstOffset)) halves.add(topic, keyOf(record), record);
    });
    for (const { topic, offsets } of halves.byKey.values()) this.owe(topic, "transactions", offsets);
  }

  /** Visits the live records of a system topic from where Java's group stands, each with the topic it is bound for. */
  private async visit(
    topic: string,
    group: string | undefined,
    visit: (record: RecordCursor, boundFor: string) => void,
  ): Promise<void> {
    const { clock, log, catalog } = this.parts;
    for (const queue of log.queuesOf(topic)) {
      const scanner = log.scan(0);
      const pacer = new Pacer(clock);
      const committed = group === undefined ? 0 : (catalog.offsets.get(topic, group, queue.queueId) ?? 0);
      for (let offset = Math.max(queue.minOffset, committed); offset < queue.nextOffset; offset++) {
        if (pacer.isDue) await pacer.giveWay();
        if (!scanner.isRecordAt(queue.entries.load(offset).physicalOffset)) continue;
        const { record } = scanner;
        if (isAlive(record, catalog)) visit(record, originOf(record, catalog).parkedFor ?? "");
      }
    }
  }

  private owe(topic: string, kind: keyof Counts, offsets: number[]): void {
    const debt = this.debts.get(topic) ?? { timers: 0, transactions: 0, pops: 0, lowestOffset: Infinity };
    this.debts.set(topic, debt);
    debt[kind] += 1;
    for (const offset of offsets) {
      debt.lowestOffset = Math.min(debt.lowestOffset, offset);
      this.heldOffsets.add(offset);
    }
  }
}

const KINDS = ["timers", "transactions", "pops"] as const;

/** Java writes a waiting message again when it rolls a timer or asks about a transaction. */
class Copies {
  readonly byKey = new Map<string, { topic: string; offsets: number[] }>();

  add(topic: string, key: string, { physicalOffset }: RecordCursor): void {
    const copies = this.byKey.get(`${topic} ${key}`) ?? { topic, offsets: [] };
    this.byKey.set(`${topic} ${key}`, copies);
    copies.offsets.push(physicalOffset);
  }
}

function keyOf({ properties, physicalOffset }: RecordCursor): string {
  return findProperty(properties, PROPERTY.uniqueKey) ?? `at ${physicalOffset}`;
}

export function describePending({ timers, transactions, pops }: Counts): string[] {
  if (timers + transactions + pops === 0) return [];
  return [
    `RocketMQ left work that Jettison does not deliver: timers ${timers}, open transactions ${transactions}, ` +
      `unacknowledged pops ${pops}. Retention keeps the log from the oldest of them on. Let RocketMQ finish them, ` +
      `or delete or purge their topics.`,
  ];
}

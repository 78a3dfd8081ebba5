import { SCHEDULE_TOPIC } from "../format/index.js";
import type { CommitLog, Environment } from "../log/index.js";
import { type Names, ownersOf, type QueueReader } from "../messages/index.js";
import { Pacer } from "../os/index.js";
import type { DelayedDelivery } from "./delayed-delivery.js";

const BATCH = { topic: SCHEDULE_TOPIC, max: 256, maxBytes: 1024 * 1024, tagsCodes: undefined, withHidden: true };

/** Tells which topics have a delayed message or a retry still to come. It reads each parked record once, and only if asked. */
export class WaitingDelays {
  /** By queue of the schedule topic: how far it has been read, and each topic's last record there. */
  private readonly queues = new Map<number, { offset: number; lastOf: Map<string, Place> }>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly log: Pick<CommitLog, "queuesOf">,
    private readonly catalog: Names,
    private readonly records: Pick<QueueReader, "read">,
    private readonly delays: Pick<DelayedDelivery, "passedOffset">,
  ) {}

  /** Takes in what has been parked so far. */
  async catchUp(): Promise<void> {
    const pacer = new Pacer(this.env.clock);
    for (const { queueId, nextOffset: endOffset } of this.log.queuesOf(SCHEDULE_TOPIC)) {
      const known = this.queues.get(queueId) ?? { offset: 0, lastOf: new Map<string, Place>() };
      this.queues.set(queueId, known);
      const passed = this.delays.passedOffset(queueId);
      for (const [topic, last] of known.lastOf) if (last.queueOffset < passed) known.lastOf.delete(topic);
      for (known.offset = Math.max(known.offset, passed); known.offset < endOffset;) {
        this.env.health.checkOpen();
        const { nextOffset, maxOffset } = this.records.read({ ...BATCH, queueId, offset: known.offset }, (record) => {
          const { queueOffset, physicalOffset } = record;
          for (const topic of ownersOf(record, this.catalog)) known.lastOf.set(topic, { queueOffset, physicalOffset });
        });
        known.offset = nextOffset;
        if (nextOffset >= maxOffset) break;
        if (pacer.isDue) await pacer.giveWay();
      }
    }
  }

  /** Of what `catchUp` has seen. */
  has(topic: string): boolean {
    const removedBelow = this.catalog.ledger.of(topic).copies;
    return [...this.queues].some(([queueId, { lastOf }]) => {
      const last = lastOf.get(topic);
      return last && last.queueOffset >= this.delays.passedOffset(queueId) && last.physicalOffset >= removedBelow;
    });
  }
}

interface Place {
  queueOffset: number;
  physicalOffset: number;
}

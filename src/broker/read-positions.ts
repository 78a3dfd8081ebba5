// A consumer keeps its position in its own memory, and nothing in a pull or a commit says which life of a topic the
// position belongs to. So the broker remembers who reads what. When a topic is deleted, or a group's offsets are
// reset, those readers are displaced: until one pulls at the place where its group starts, it is only sent there.
import type { Clock } from "../os/index.js";
import type { Connection } from "../remoting/index.js";
import { entryOf } from "./maps.js";

/** How long a client's positions are remembered after its connection closes, in case it connects again. */
const RECONNECT_GRACE_MS = 600_000;
const DISPLACED = -1;

/** One client's reading of one topic, for one group. */
export class Reading {
  /** By queue: the highest offset that the client can honestly commit, or DISPLACED. */
  private readonly limits = new Map<number, number>();
  private otherLimits = Infinity;
  /** By queue: where its next pull will be. */
  readonly pullOffsets = new Map<number, number>();

  displace(queueIds?: Iterable<number>): void {
    this.pullOffsets.clear();
    if (queueIds === undefined) {
      this.limits.clear();
      this.otherLimits = DISPLACED;
    }
    for (const queueId of queueIds ?? []) this.limits.set(queueId, DISPLACED);
  }

  isDisplaced(queueId: number): boolean {
    return this.limitOf(queueId) === DISPLACED;
  }

  /** Records a pull that was answered, which ends a displacement. */
  served(queueId: number, nextOffset: number): void {
    this.pullOffsets.set(queueId, nextOffset);
    if (nextOffset > this.limitOf(queueId)) this.limits.set(queueId, nextOffset);
  }

  /** A lite pull consumer goes on committing its old position for a while after its pulls have moved. */
  hasReached(queueId: number, offset: number): boolean {
    return offset <= this.limitOf(queueId);
  }

  private limitOf(queueId: number): number {
    return this.limits.get(queueId) ?? this.otherLimits;
  }
}

interface Reader {
  /** By topic, then by group. */
  readings: Map<string, Map<string, Reading>>;
  clientId?: string;
  forgetAtMs?: number;
}

export class ReadPositions {
  private readonly readers = new Set<Reader>();
  private readonly byConnection = new Map<Connection, Reader>();
  private readonly byClientId = new Map<string, Reader>();

  constructor(private readonly clock: Clock) {}

  find(connection: Connection, topic: string, group: string): Reading | undefined {
    return this.byConnection.get(connection)?.readings.get(topic)?.get(group);
  }

  open(connection: Connection, topic: string, group: string): Reading {
    return this.find(connection, topic, group) ?? this.add(this.readerOf(connection), topic, group, new Reading());
  }

  /** A client on a new connection still has the positions that it had on its last. */
  identify(connection: Connection, clientId: string): void {
    const reader = this.readerOf(connection);
    if (reader.clientId !== undefined) return;
    for (const [topic, groups] of this.byClientId.get(clientId)?.readings ?? []) {
      for (const [group, reading] of groups) this.add(reader, topic, group, reading);
    }
    reader.clientId = clientId;
    this.byClientId.set(clientId, reader);
  }

  /** The client has stopped its consumer, whose positions end with it. */
  leave(connection: Connection, group: string): void {
    for (const groups of this.byConnection.get(connection)?.readings.values() ?? []) groups.delete(group);
  }

  disconnect(connection: Connection): void {
    const reader = this.byConnection.get(connection);
    if (reader === undefined) return;
    this.byConnection.delete(connection);
    if (reader.clientId === undefined || reader.readings.size === 0) this.forget(reader);
    else reader.forgetAtMs = this.clock.monotonicMs() + RECONNECT_GRACE_MS;
  }

  /** The readings of a topic, by one group or by all. */
  *of(topic: string, group?: string): Generator<Reading> {
    for (const { readings } of this.readers) {
      for (const [name, reading] of readings.get(topic) ?? []) if (name === (group ?? name)) yield reading;
    }
  }

  dropExpired(): void {
    const nowMs = this.clock.monotonicMs();
    for (const reader of this.readers) if ((reader.forgetAtMs ?? Infinity) <= nowMs) this.forget(reader);
  }

  private readerOf(connection: Connection): Reader {
    const reader = entryOf(this.byConnection, connection, () => ({ readings: new Map() }));
    this.readers.add(reader);
    return reader;
  }

  private add(reader: Reader, topic: string, group: string, reading: Reading): Reading {
    entryOf(reader.readings, topic, () => new Map()).set(group, reading);
    return reading;
  }

  private forget(reader: Reader): void {
    this.readers.delete(reader);
    const { clientId = "" } = reader;
    if (this.byClientId.get(clientId) === reader) this.byClientId.delete(clientId);
  }
}

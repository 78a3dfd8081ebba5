/**
 * The one workload that every side runs: `count` messages of `bodyBytes`, numbered from `first`, sent by `writers` at
 * a time. They go round the slots, which are the `queues` of `topics` topics called `name`-0, `name`-1 and so on.
 * With `keyed`, each has a key of its own. With `wholeBodies`, a read compares every byte. A read
 * leaves out the slots below `firstSlot`.
 */
export function newBatch(fields) {
  const batch = { topics: 1, queues: 1, first: 0, bodyBytes: 128, writers: 1, keyed: false, ...fields };
  // Whole turns round the slots, so that each queue's first offset follows from `first`.
  const slots = slotsOf(batch);
  return { ...batch, count: slots * Math.ceil((fields.count ?? slots) / slots) };
}

/** The messages that follow `round` earlier batches of the same shape. */
export const batchOfRound = (batch, round) => ({ ...batch, first: round * batch.count });

export const slotsOf = ({ topics, queues }) => topics * queues;
export const topicNames = ({ name, topics }) => Array.from({ length: topics }, (_, i) => `${name}-${i}`);
export const keyOf = (number) => `key-${number}`;

/** Each slot's topic and queue. */
export function queueAddresses(batch) {
  return topicNames(batch).flatMap((topic) =>
    Array.from({ length: batch.queues }, (_, queueId) => ({ topic, queueId })),
  );
}

export function newBody({ bodyBytes }) {
  const body = Buffer.alloc(bodyBytes);
  for (let i = 0; i < bodyBytes; i++) body[i] = i * 167 + (i >> 8);
  return body;
}

export function stamp(body, number) {
  body.writeInt32BE(number, 0);
  return body;
}

/** Counts the messages that are of this batch, in their own queue, intact, and seen for the first time. */
export class Tally {
  messages = 0;
  sound = 0;
  #batch;
  #slots;
  #seen;
  #expected;

  constructor(batch) {
    this.#batch = batch;
    this.#slots = slotsOf(batch);
    this.#seen = new Uint8Array(batch.count);
    this.#expected = newBody(batch);
  }

  add(body, slot) {
    const { first, bodyBytes, wholeBodies } = this.#batch;
    this.messages++;
    const number = body.readInt32BE(0);
    if (this.#seen[number - first] !== 0 || number % this.#slots !== slot) return;
    if (body.length !== bodyBytes || (wholeBodies && !body.equals(stamp(this.#expected, number)))) return;
    this.#seen[number - first] = 1;
    this.sound++;
  }
}

import assert from "node:assert/strict";
import { contentOf, GROUPS, marker, RETRY_TOPIC, SHARED_KEYS, TOPICS } from "./messages.js";

const ALL = 1_000_000;

/** Reads all that a store shows, and asserts what must hold of it whatever came before. */
export function observe(store, ledger) {
  const names = store.listTopics().flatMap(({ name, system }) => (system || name === RETRY_TOPIC ? [] : [name]));
  for (const name of names) assert(TOPICS.includes(name), `there is a topic ${name}, which nobody made`);
  const copies = store.topicInfo(RETRY_TOPIC) ? readTopic(store, ledger, RETRY_TOPIC).messages : [];

  return new Map(
    TOPICS.map((topic) => {
      const seen = names.includes(topic) ? readTopic(store, ledger, topic) : { exists: false, messages: [] };
      if (!seen.exists)
        assert.deepEqual(foundByKey(store, topic, SHARED_KEYS[0]), [], `${topic} is gone, not its keys`);
      seen.messages.push(...copies.filter(({ call }) => call.topic === topic));
      return [topic, seen];
    }),
  );
}

function readTopic(store, ledger, topic) {
  const info = store.topicInfo(topic);
  const seen = { exists: true, retentionMs: info.retentionMs, queues: [], messages: [] };
  for (let queueId = 0; queueId < info.queues; queueId++) {
    const { messages, minOffset, maxOffset } = readQueue(store, topic, queueId);
    const place = `${topic}/${queueId}`;
    // The retry topic lives on around the copies that died with their topics, and any topic around its erased keys.
    if (topic !== RETRY_TOPIC && !ledger.about(topic).some(({ kind }) => kind === "eraseByKey")) {
      const expected = Array.from({ length: maxOffset - minOffset }, (_, index) => minOffset + index);
      const offsets = messages.map((message) => message.queueOffset);
      assert.deepEqual(offsets, expected, `${place} runs from ${minOffset} to ${maxOffset} and has [${offsets}]`);
    }
    let previousId = 0;
    for (const message of messages) {
      const call = identify(ledger, message, `${place}@${message.queueOffset}`);
      assert(call.isCopy ? topic === RETRY_TOPIC : `${call.topic}/${call.queueId}` === place, `${place} has a stray`);
      seen.messages.push({ call, message });
      if (call.delayLevel) continue;
      assert(call.id > previousId, `${place} has ${marker(call.id)} after ${marker(previousId)}`);
      previousId = call.id;
    }
    const committed = GROUPS.map((group) => [group, store.committedOffset({ topic, group, queueId })]);
    seen.queues.push({ minOffset, maxOffset, committed: new Map(committed) });
  }

  // The count takes in the appends that still wait for their sync.
  const { durableOffset, maxOffset } = store.stats().commitLog;
  if (topic !== RETRY_TOPIC && durableOffset === maxOffset) {
    assert.equal(info.messages, seen.messages.length, `${topic} counts ${info.messages} of ${seen.messages.length}`);
  }
  for (const key of SHARED_KEYS) {
    const expected = seen.messages.filter(({ message }) => message.keys.includes(key));
    const [found, wanted] = [foundByKey(store, topic, key), physicalOffsets(expected.map(({ message }) => message))];
    assert.deepEqual(found, wanted, `the key index of ${topic} gives [${found}] for "${key}", not [${wanted}]`);
  }
  return seen;
}

function readQueue(store, topic, queueId) {
  const messages = [];
  for (let offset = 0; ;) {
    const batch = store.read({ topic, queueId, offset, max: 1000 });
    assert.deepEqual(batch.damaged, [], `${topic}/${queueId} is damaged at [${batch.damaged}]`);
    messages.push(...batch.messages);
    if (batch.nextOffset >= batch.maxOffset) return { ...batch, messages };
    assert(batch.nextOffset > offset, `a read of ${topic}/${queueId} is stuck at ${offset}`);
    offset = batch.nextOffset;
  }
}

function identify(ledger, message, place) {
  const call = ledger.calls.get(Number(message.tag?.slice(2, -1)));
  assert(call?.kind === "append", `${place} holds a message that nobody sent`);
  const { body, keys, properties } = contentOf(call);
  const isIntact =
    message.body.toString() === body && `${message.keys}` === `${keys}` && message.properties.note === properties.note;
  assert(isIntact, `${place} holds ${marker(call.id)} with changed content`);
  return call;
}

const physicalOffsets = (messages) => messages.map((message) => message.physicalOffset).sort((a, b) => a - b);

function foundByKey(store, topic, key) {
  try {
    return physicalOffsets(store.queryByKey({ topic, key, max: ALL }));
  } catch (error) {
    if (error.code === "TOPIC_NOT_FOUND") return [];
    throw error;
  }
}

import type { BrokerAccess } from "./broker-access.js";
import type { Engine } from "./engine.js";

export function accessTo(engine: Engine): BrokerAccess {
  const { core, appender, admin, reading, lookup, inventory } = engine;
  const { settings, topics, health, clock } = core;
  return {
    flushMode: settings.flush,
    maxMessageBytes: settings.maxMessageBytes,
    delayLevelsMs: settings.delayLevelsMs,
    retentionMs: settings.retentionMs === Infinity ? undefined : settings.retentionMs,
    offsets: core.offsets,
    groups: core.groups,

    setStoreHost: (host) => void (appender.storeHost = host),
    addSystemTopics: (names) => topics.addSystemTopics(names),
    isSystemTopic: (name) => topics.isSystem(name),

    topicConfig: (name) => topics.find(name)?.config,
    topicConfigs: () => topics.list().map(({ config }) => config),
    putTopicConfigs: (configs, options) => engine.change(() => admin.put(configs, options?.ifAbsent ?? false)),
    deletedAtMs: (name) => (topics.isClosing(name) ? clock.nowMs() : core.ledger.of(name).deletedAtMs),
    onTopicEvent: (listener) => topics.onEvent(listener),
    settled: () => core.changes.idle(),

    async appendWire(messages) {
      health.checkWritable();
      const nowMs = clock.nowMs();
      const drafts = messages.map((message) => appender.draftOfWire(message, nowMs));
      return appender.acknowledge(appender.writeAll(drafts), nowMs);
    },
    readRecords: (query) =>
      engine.look(() => {
        reading.checkTopic(query.topic);
        return reading.reader.read(query);
      }),
    queueInfo: (topic, queueId) => engine.look(() => inventory.queueInfo(topic, queueId)),
    recordAt: (physicalOffset) => engine.look(() => lookup.recordAt(physicalOffset)),
    isDeadAt: (physicalOffset) => engine.look(() => lookup.isDeadAt(physicalOffset)),
    recordsByKey: (query) => engine.look(() => lookup.recordsByKey(query)),
    messageAt: (address, offset) =>
      engine.look(() => reading.findConfig(address.topic) && reading.messageAt(address, offset)),
    watch: (topic, queueId, wake) => core.watchers.watch(topic, queueId, wake),
  };
}

import java.io.IOException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** What the store's interface has in 5, and has differently in 4.9. */
final class Release {
  static final class Record extends MessageExtBrokerInner {}

  static DefaultMessageStore newStore(MessageStoreConfig config) throws IOException {
    BrokerConfig broker = new BrokerConfig();
    broker.setLongPollingEnable(false);
    broker.setAutoDeleteUnusedStats(false);
    return new DefaultMessageStore(
        config, new BrokerStatsManager("interop", false), null, broker, new ConcurrentHashMap<>());
  }

  /** The store's share of a broker's topic deletion. */
  static void deleteTopic(DefaultMessageStore store, String topic, Set<String> remainingTopics) {
    store.deleteTopics(Set.of(topic));
  }
}

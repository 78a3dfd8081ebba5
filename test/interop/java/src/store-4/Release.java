import java.io.IOException;
import java.util.Set;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.MessageExtBrokerInner;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** What the store's interface has in 4.9, and has differently in 5. */
final class Release {
  static final class Record extends MessageExtBrokerInner {}

  static DefaultMessageStore newStore(MessageStoreConfig config) throws IOException {
    BrokerConfig broker = new BrokerConfig();
    broker.setLongPollingEnable(false);
    return new DefaultMessageStore(config, new BrokerStatsManager("interop", false), null, broker);
  }

  /** The store's share of a broker's topic deletion. */
  static void deleteTopic(DefaultMessageStore store, String topic, Set<String> remainingTopics) {
    store.cleanUnusedTopic(remainingTopics);
  }
}

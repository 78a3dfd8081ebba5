import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageExtBatch;
import org.apache.rocketmq.store.ConsumeQueueExt;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.GetMessageResult;
import org.apache.rocketmq.store.MessageFilter;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.QueryMessageResult;
import org.apache.rocketmq.store.config.MessageStoreConfig;

/** RocketMQ's message store with no broker around it. Stores are told apart by their directories. */
public final class StoreDriver {
  private final Map<String, DefaultMessageStore> stores = new ConcurrentHashMap<>();

  public static void main(String[] args) throws Exception {
    Driver.serve(new StoreDriver());
  }

  /** The settings are those of broker.conf. */
  public void open(String dir, Properties settings) throws Exception {
    MessageStoreConfig config = new MessageStoreConfig();
    config.setStorePathRootDir(dir);
    config.setStorePathCommitLog(dir + "/commitlog");
    config.setHaListenPort(0);
    MixAll.properties2Object(settings, config);
    DefaultMessageStore store;
    // RocketMQ's constructor fills a static TreeMap without a lock, and tests open stores side by side.
    synchronized (StoreDriver.class) {
      store = Release.newStore(config);
    }
    if (!store.load()) throw new IllegalStateException("RocketMQ cannot load " + dir);
    store.start();
    stores.put(dir, store);
  }

  public void close(String dir) {
    stores.remove(dir).shutdown();
  }

  /** Returns when the messages can be read. */
  public void put(String dir, List<Outgoing> messages) throws InterruptedException {
    DefaultMessageStore store = stores.get(dir);
    for (Outgoing message : messages) {
      Release.Record record = address(message.fill(new Release.Record()), message);
      record.setPropertiesString(MessageDecoder.messageProperties2String(record.getProperties()));
      check(store.putMessage(record));
    }
    awaitDispatch(store);
  }

  /** The first message gives the batch its topic and queue. */
  public void putBatch(String dir, List<Outgoing> messages) throws InterruptedException {
    List<Message> items = new ArrayList<>();
    for (Outgoing message : messages) items.add(message.fill(new Message()));
    MessageExtBatch batch = address(new MessageExtBatch(), messages.get(0));
    batch.setTopic(messages.get(0).topic);
    batch.setBody(MessageDecoder.encodeMessages(items));
    check(stores.get(dir).putMessages(batch));
    awaitDispatch(stores.get(dir));
  }

  public void deleteTopic(String dir, String topic) {
    Set<String> remaining = new HashSet<>(stores.get(dir).getConsumeQueueTable().keySet());
    remaining.remove(topic);
    Release.deleteTopic(stores.get(dir), topic, remaining);
  }

  /** Every message of every queue that the store has, by topic, queue and offset. */
  public List<Seen> readAll(String dir) throws Exception {
    List<Seen> messages = new ArrayList<>();
    for (var topic : new TreeMap<>(stores.get(dir).getConsumeQueueTable()).entrySet()) {
      for (int id : new TreeSet<>(topic.getValue().keySet())) messages.addAll(read(dir, topic.getKey(), id, null));
    }
    return messages;
  }

  /** A tag is matched against the queue's entries alone, so this shows whether their tag codes are right. */
  public List<Seen> read(String dir, String topic, int queueId, String tag) throws Exception {
    DefaultMessageStore store = stores.get(dir);
    List<Seen> messages = new ArrayList<>();
    long end = store.getMaxOffsetInQueue(topic, queueId);
    for (long offset = store.getMinOffsetInQueue(topic, queueId); offset < end; ) {
      GetMessageResult result = store.getMessage("interop", topic, queueId, offset, 1, new TagFilter(tag));
      long servedAt = result.getNextBeginOffset() - 1;
      for (Seen message : decode(result.getMessageBufferList())) {
        // A record names its own offset, so a queue whose entries had shifted would otherwise look right.
        message.queueOffset = servedAt;
        messages.add(message);
      }
      result.release();
      if (result.getNextBeginOffset() <= offset) throw new IllegalStateException(topic + " is stuck: " + result);
      offset = result.getNextBeginOffset();
    }
    return messages;
  }

  public List<Seen> queryByKey(String dir, String topic, String key) {
    QueryMessageResult result = stores.get(dir).queryMessage(topic, key, 64, 0, Long.MAX_VALUE);
    List<Seen> messages = decode(result.getMessageBufferList());
    result.release();
    messages.sort((a, b) -> Long.compare(a.physicalOffset, b.physicalOffset));
    return messages;
  }

  public Seen queryById(String dir, String msgId) throws Exception {
    return new Seen(stores.get(dir).lookMessageByOffset(MessageDecoder.decodeMessageId(msgId).getOffset()));
  }

  public long offsetByTime(String dir, String topic, int queueId, long timeMs) {
    return stores.get(dir).getOffsetInQueueByTime(topic, queueId, timeMs);
  }

  private static <T extends MessageExt> T address(T record, Outgoing message) {
    record.setQueueId(message.queueId);
    record.setBornTimestamp(System.currentTimeMillis());
    record.setBornHost(new InetSocketAddress(message.bornHost, 50000));
    record.setStoreHost(new InetSocketAddress(message.storeHost, 10911));
    return record;
  }

  private static void check(PutMessageResult result) {
    if (!result.isOk()) throw new IllegalStateException(result.toString());
  }

  private static void awaitDispatch(DefaultMessageStore store) throws InterruptedException {
    while (store.dispatchBehindBytes() > 0) Thread.sleep(1);
  }

  private static List<Seen> decode(List<ByteBuffer> records) {
    List<Seen> messages = new ArrayList<>();
    for (ByteBuffer record : records) messages.add(new Seen(MessageDecoder.decode(record)));
    return messages;
  }

  private static final class TagFilter implements MessageFilter {
    private final String tag;

    TagFilter(String tag) {
      this.tag = tag;
    }

    @Override
    public boolean isMatchedByConsumeQueue(Long tagsCode, ConsumeQueueExt.CqExtUnit extension) {
      return tag == null || Long.valueOf(tag.hashCode()).equals(tagsCode);
    }

    @Override
    public boolean isMatchedByCommitLog(ByteBuffer record, Map<String, String> properties) {
      return true;
    }
  }
}

package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.DoubleStream;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;

/** RocketMQ's own client, which drives both brokers. It answers the commands of peers/client-peer.js. */
@SuppressWarnings("deprecation") // The plain pull consumer is the one that shows a single pull's latency.
public final class ClientPeer {
  private static final int PULL_MAX = 32;
  private static final int TIMEOUT_MS = 60_000;

  private final ExecutorService threads = Executors.newCachedThreadPool();
  private DefaultMQProducer producer;
  private DefaultMQPullConsumer consumer;
  private String brokerName;

  public static void main(String[] args) throws Exception {
    Commands.serve(new ClientPeer());
  }

  public static final class Target {
    String namesrv;
    int patienceMs;
  }

  /** Called before the servers start, so that the client's own start-up is not counted against them. */
  public void aim(Target target) throws Exception {
    if (producer != null) {
      producer.shutdown();
      consumer.shutdown();
    }
    producer = new DefaultMQProducer("bench-producer");
    producer.setSendMsgTimeout(TIMEOUT_MS);
    consumer = new DefaultMQPullConsumer("bench-consumer");
    for (ClientConfig client : List.of(producer, consumer)) {
      client.setNamesrvAddr(target.namesrv);
      client.setMqClientApiTimeout(TIMEOUT_MS);
      client.setClientIP("127.0.0.1");
      client.setInstanceName(target.namesrv);
    }
    producer.start();
    consumer.start();
  }

  public Object firstSend(Target target) throws Exception {
    long start = System.nanoTime();
    while (true) {
      try {
        brokerName = requireStored(producer.send(new Message("hello", new byte[1]))).getMessageQueue().getBrokerName();
        return Map.of();
      } catch (MQClientException | IllegalStateException noRouteYet) {
        if (Commands.msSince(start) > target.patienceMs) return Map.of("unrouted", true);
        Thread.sleep(5);
      }
    }
  }

  /** The first send makes the topic, with four queues. */
  public void createTopics() {}

  public Object append(Batch batch) throws Exception {
    MessageQueue[] queues = queuesOf(batch);
    double[] latencies = new double[batch.count];
    AtomicInteger next = new AtomicInteger();
    double ms = inParallel(batch.writers, writer -> {
      byte[] body = batch.newBody();
      for (int index; (index = next.getAndIncrement()) < batch.count; ) {
        int number = batch.first + index;
        MessageQueue queue = queues[number % queues.length];
        long start = System.nanoTime();
        requireStored(producer.send(new Message(queue.getTopic(), Batch.stamp(body, number)), queue));
        latencies[index] = Commands.msSince(start);
      }
    });
    return Map.of("ms", ms, "p99Ms", Commands.percentile(latencies, 0.99));
  }

  public Object read(Batch batch) throws Exception {
    MessageQueue[] queues = queuesOf(batch);
    Batch.Tally tally = batch.new Tally();
    DoubleStream.Builder latencies = DoubleStream.builder();
    long end = (batch.first + batch.count) / queues.length;
    long deadline = System.currentTimeMillis() + 10 * TIMEOUT_MS;
    double ms = inParallel(queues.length, slot -> {
      if (slot < batch.firstSlot) return;
      for (long offset = batch.first / queues.length; offset < end && System.currentTimeMillis() < deadline; ) {
        long start = System.nanoTime();
        PullResult pulled = consumer.pull(queues[slot], "*", offset, PULL_MAX, TIMEOUT_MS);
        double latency = Commands.msSince(start);
        if (pulled.getPullStatus() != PullStatus.FOUND) continue;
        offset = pulled.getNextBeginOffset();
        synchronized (tally) {
          latencies.add(latency);
          pulled.getMsgFoundList().forEach(message -> tally.add(message.getBody(), slot));
        }
      }
    });
    double p99Ms = Commands.percentile(latencies.build().toArray(), 0.99);
    return Map.of("ms", ms, "p99Ms", p99Ms, "messages", tally.messages, "sound", tally.sound);
  }

  public static final class Deletion {
    String topic;
  }

  /** The two requests of `mqadmin deleteTopic`, without its search for the cluster's brokers. */
  public Object deleteTopic(Deletion deletion) throws Exception {
    MQClientInstance client = producer.getDefaultMQProducerImpl().getMqClientFactory();
    String broker = client.findBrokerAddressInPublish(brokerName);
    long start = System.nanoTime();
    client.getMQClientAPIImpl().deleteTopicInBroker(broker, deletion.topic, TIMEOUT_MS);
    client.getMQClientAPIImpl().deleteTopicInNameServer(producer.getNamesrvAddr(), deletion.topic, TIMEOUT_MS);
    return Map.of("ms", Commands.msSince(start));
  }

  private MessageQueue[] queuesOf(Batch batch) {
    String[] topics = batch.topicNames();
    MessageQueue[] queues = new MessageQueue[batch.slots()];
    for (int slot = 0; slot < queues.length; slot++) {
      queues[slot] = new MessageQueue(topics[slot / batch.queues], brokerName, slot % batch.queues);
    }
    return queues;
  }

  private interface Work {
    void run(int id) throws Exception;
  }

  private double inParallel(int width, Work work) throws Exception {
    List<Callable<Void>> tasks = new ArrayList<>();
    for (int i = 0; i < width; i++) {
      int id = i;
      tasks.add(() -> {
        work.run(id);
        return null;
      });
    }
    long start = System.nanoTime();
    for (Future<Void> task : threads.invokeAll(tasks)) task.get();
    return Commands.msSince(start);
  }

  private static SendResult requireStored(SendResult result) {
    if (result.getSendStatus() != SendStatus.SEND_OK) throw new IllegalStateException(result.toString());
    return result;
  }
}

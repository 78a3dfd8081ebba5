package bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Kafka's own client. It answers those commands of peers/client-peer.js that the rivals suite gives. */
public final class KafkaPeer {
  private Map<String, Object> settings;
  private Admin admin;
  private KafkaProducer<byte[], byte[]> producer;

  public static void main(String[] args) throws Exception {
    Commands.serve(new KafkaPeer());
  }

  public static final class Target {
    String namesrv;
  }

  public void aim(Target target) {
    settings = Map.of("bootstrap.servers", target.namesrv);
  }

  public void firstSend() throws Exception {
    admin = Admin.create(settings);
    admin.createTopics(List.of(new NewTopic("hello", 1, (short) 1))).all().get();
    producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    producer.send(new ProducerRecord<>("hello", new byte[1])).get();
  }

  public void createTopics(Batch batch) throws Exception {
    admin.createTopics(Arrays.stream(batch.topicNames()).map(name -> new NewTopic(name, batch.queues, (short) 1)).toList())
        .all()
        .get();
    // This waits for each partition's leader. Sends that come before it leads can be stuck for good (KAFKA-15591).
    try (var consumer = newConsumer()) {
      consumer.endOffsets(List.of(partitionsOf(batch)));
    }
  }

  public void append(Batch batch) throws Exception {
    TopicPartition[] partitions = partitionsOf(batch);
    List<Future<?>> sends = new ArrayList<>();
    for (int number = batch.first; number < batch.first + batch.count; number++) {
      TopicPartition to = partitions[number % partitions.length];
      sends.add(producer.send(new ProducerRecord<>(to.topic(), to.partition(), null, Batch.stamp(batch.newBody(), number))));
    }
    for (Future<?> send : sends) send.get();
  }

  public Object read(Batch batch) {
    TopicPartition[] partitions = partitionsOf(batch);
    Batch.Tally tally = batch.new Tally();
    try (var consumer = newConsumer()) {
      for (int slot = batch.firstSlot; slot < partitions.length; slot++) {
        List<TopicPartition> one = List.of(partitions[slot]);
        consumer.assign(one);
        consumer.seekToBeginning(one);
        for (long end = consumer.endOffsets(one).get(partitions[slot]); consumer.position(partitions[slot]) < end; ) {
          for (var record : consumer.poll(Duration.ofSeconds(1))) tally.add(record.value(), slot);
        }
      }
    }
    return Map.of("messages", tally.messages, "sound", tally.sound);
  }

  public static final class Deletion {
    String topic;
  }

  public Object deleteTopic(Deletion deletion) throws Exception {
    long start = System.nanoTime();
    admin.deleteTopics(List.of(deletion.topic)).all().get();
    return Map.of("ms", Commands.msSince(start));
  }

  private KafkaConsumer<byte[], byte[]> newConsumer() {
    return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  private static TopicPartition[] partitionsOf(Batch batch) {
    String[] topics = batch.topicNames();
    TopicPartition[] partitions = new TopicPartition[batch.slots()];
    Arrays.setAll(partitions, slot -> new TopicPartition(topics[slot / batch.queues], slot % batch.queues));
    return partitions;
  }
}

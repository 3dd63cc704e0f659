import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.FencedInstanceIdException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Usage: Client COMMAND TOPIC [ARGUMENT...] [PROPERTY=VALUE...] */
public class Client {
    static final Duration POLL = Duration.ofMillis(100);
    static final Map<String, Object> properties = new HashMap<>();

    public static void main(String[] args) throws Exception {
        for (String arg : args) {
            String[] pair = arg.split("=", 2);
            if (pair.length == 2) properties.put(pair[0], pair[1]);
        }
        switch (args[0]) {
            case "produce" -> produce(args[1]);
            case "consume" -> consume(args[1], Integer.parseInt(args[2]));
            case "copy" -> copy(args[1], args[2], Integer.parseInt(args[3]), args[4].equals("commit"));
            case "member" -> member(args[1]);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    static KafkaProducer<String, String> producer() {
        return new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer());
    }

    static KafkaConsumer<String, String> consumer() {
        properties.putAll(Map.of("auto.offset.reset", "earliest", "enable.auto.commit", "false"));
        return new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer());
    }

    static List<ConsumerRecord<String, String>> take(KafkaConsumer<String, String> consumer, String topic, int count) {
        consumer.subscribe(List.of(topic));
        List<ConsumerRecord<String, String>> records = new ArrayList<>();
        while (records.size() < count) consumer.poll(POLL).forEach(records::add);
        return records;
    }

    /** Each line of the input is a record's key and its value. */
    static void produce(String topic) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var producer = producer()) {
            for (Future<RecordMetadata> sent : input.lines().map(line -> producer.send(new ProducerRecord<>(topic, line, line))).toList()) {
                sent.get();
            }
        }
    }

    static void consume(String topic, int count) {
        try (var consumer = consumer()) {
            take(consumer, topic, count).forEach(record -> System.out.println(record.value()));
            consumer.commitSync();
        }
    }

    static void copy(String from, String to, int count, boolean commit) {
        try (var consumer = consumer(); var producer = producer()) {
            producer.initTransactions();
            var records = take(consumer, from, count);
            producer.beginTransaction();
            Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
            for (var record : records) {
                producer.send(new ProducerRecord<>(to, record.value(), record.value()));
                offsets.put(new TopicPartition(from, record.partition()), new OffsetAndMetadata(record.offset() + 1));
            }
            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
            producer.flush();
            if (commit) producer.commitTransaction();
            else producer.abortTransaction();
        }
    }

    /** Prints each change of its partitions, with the generation, until its input ends. */
    static void member(String topic) {
        CompletableFuture<Void> ended = CompletableFuture.runAsync(() -> {
            try {
                System.in.readAllBytes();
            } catch (IOException e) {
                throw new IllegalStateException(e);
            }
        });
        try (var consumer = consumer()) {
            consumer.subscribe(List.of(topic), new ConsumerRebalanceListener() {
                public void onPartitionsAssigned(Collection<TopicPartition> changed) { print("assigned", changed); }
                public void onPartitionsRevoked(Collection<TopicPartition> changed) { print("revoked", changed); }
                public void onPartitionsLost(Collection<TopicPartition> changed) { print("lost", changed); }

                void print(String event, Collection<TopicPartition> changed) {
                    if (changed.isEmpty()) return;
                    List<Integer> numbers = changed.stream().map(TopicPartition::partition).sorted().toList();
                    System.out.println(event + " " + numbers + " in " + consumer.groupMetadata().generationId());
                }
            });
            try {
                while (!ended.isDone()) consumer.poll(POLL);
            } catch (FencedInstanceIdException e) {
                System.out.println("fenced");
            }
        }
    }
}

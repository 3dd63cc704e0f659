import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** Usage: WordCount BROKER STATE_DIR. For each word in "lines" it writes "WORD COUNT" to "counts". */
public class WordCount {
    public static void main(String[] args) {
        var text = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream("lines", Consumed.with(text, text))
            .flatMapValues(line -> List.of(line.split(" ")))
            .groupBy((key, word) -> word, Grouped.with(text, text))
            .count()
            .toStream()
            .mapValues((word, count) -> word + " " + count)
            .to("counts", Produced.with(text, text));
        var streams = new KafkaStreams(builder.build(), new StreamsConfig(Map.of(
            "application.id", "wordcount",
            "bootstrap.servers", args[0],
            "state.dir", args[1],
            "processing.guarantee", "exactly_once_v2",
            "statestore.cache.max.bytes", 0, // so that every count is written
            "commit.interval.ms", 1000, // so that a transaction is nearly always open
            "session.timeout.ms", 6000,
            "heartbeat.interval.ms", 500)));
        streams.setStateListener((state, old) -> {
            if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
        });
        streams.start();
    }
}

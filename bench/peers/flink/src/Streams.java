import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.FilterFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Queries in the DataStream API. */
record Streams(StreamExecutionEnvironment env, String data, String out) {
  private static final Duration TEN_SECONDS = Duration.ofSeconds(10);
  private static final Set<String> STATES = Set.of("OR", "ID", "CA");
  private static final WatermarkStrategy<Event> UNTIMED = WatermarkStrategy.noWatermarks();
  private static final WatermarkStrategy<Event> TIMED =
      WatermarkStrategy.<Event>forBoundedOutOfOrderness(Duration.ofSeconds(4)).withTimestampAssigner((e, none) -> e.ts);

  void add(String query) {
    DataStream<String> lines = switch (query) {
      case "q1" -> read("bids", Events.Text.EXTRA, UNTIMED).map(b -> bid(b, BigDecimal.valueOf(908 * b.price, 3)));
      case "q2" -> read("bids", Events.Text.NONE, UNTIMED).filter(b -> b.auction % 123 == 0)
          .map(b -> "{\"auction\":" + b.auction + ",\"price\":" + b.price + "}");
      case "q3" -> read("auctions", Events.Text.NONE, UNTIMED).filter(a -> a.category == 10)
          .connect(read("persons", Events.Text.PERSON, UNTIMED).filter(p -> STATES.contains(p.state)))
          .keyBy(a -> a.seller, p -> p.id, Types.LONG).process(new Sellers());
      case "q7" -> read("bids", Events.Text.EXTRA, TIMED).filter(new NotOutbid())
          .windowAll(TumblingEventTimeWindows.of(TEN_SECONDS))
          .reduce((a, b) -> a.price > b.price || a.price == b.price && a.ts <= b.ts ? a : b)
          .map(b -> bid(b, b.price));
      case "q11" -> read("bids", Events.Text.NONE, TIMED).map(b -> b.bidder).keyBy(bidder -> bidder, Types.LONG)
          .window(EventTimeSessionWindows.withGap(TEN_SECONDS))
          .aggregate(new Count(), session(), Types.LONG, Types.STRING);
      default -> throw new IllegalArgumentException(query + " is only in SQL");
    };
    lines.sinkTo(FileSink.forBulkFormat(new Path(out), Lines::new)
        .withBucketAssigner(new BasePathBucketAssigner<>()).build());
  }

  private DataStream<Event> read(String name, Events.Text text, WatermarkStrategy<Event> time) {
    var file = FileSource.forRecordStreamFormat(new Events(text), new Path(data, name + ".ndjson")).build();
    return env.fromSource(file, time, name);
  }

  private static String bid(Event b, Number price) {
    return "{\"auction\":" + b.auction + ",\"bidder\":" + b.bidder + ",\"price\":" + price + ",\"ts\":" + b.ts
        + ",\"extra\":" + Events.quote(b.extra) + "}";
  }

  private static WindowFunction<Long, String, Long, TimeWindow> session() {
    return (bidder, window, bids, lines) -> lines.collect(
        "{\"bidder\":" + bidder + ",\"bids\":" + bids.iterator().next()
            + ",\"window_start\":\"" + Instant.ofEpochMilli(window.getStart())
            + "\",\"window_end\":\"" + Instant.ofEpochMilli(window.getEnd()) + "\"}");
  }

  /** Joins auctions to their sellers. An auction waits in state only until its seller comes. */
  private static final class Sellers extends KeyedCoProcessFunction<Long, Event, Event, String> {
    private transient ValueState<String> seller;
    private transient ListState<Long> waiting;

    @Override
    public void open(OpenContext context) {
      seller = getRuntimeContext().getState(new ValueStateDescriptor<>("seller", Types.STRING));
      waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
    }

    @Override
    public void processElement1(Event auction, Context context, Collector<String> lines) throws Exception {
      String start = seller.value();
      if (start == null) {
        waiting.add(auction.id);
      } else {
        lines.collect(start + auction.id + "}");
      }
    }

    @Override
    public void processElement2(Event p, Context context, Collector<String> lines) throws Exception {
      String start = "{\"name\":" + Events.quote(p.name) + ",\"city\":" + Events.quote(p.city)
          + ",\"state\":" + Events.quote(p.state) + ",\"id\":";
      seller.update(start);
      for (long auction : waiting.get()) {
        lines.collect(start + auction + "}");
      }
      waiting.clear();
    }
  }

  /**
   * The local phase of q7: drops a bid if a higher one of its window has been passed on. It needs
   * no checkpoint, since forgetting only lets more bids through.
   */
  private static final class NotOutbid implements FilterFunction<Event> {
    private final long[] windows = new long[2], highest = new long[2];

    @Override
    public boolean filter(Event bid) {
      long window = bid.ts / TEN_SECONDS.toMillis();
      int slot = (int) (window & 1);
      if (windows[slot] == window && bid.price < highest[slot]) {
        return false;
      }
      windows[slot] = window;
      highest[slot] = bid.price;
      return true;
    }
  }

  private static final class Count implements AggregateFunction<Long, Long, Long> {
    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(Long bidder, Long count) {
      return count + 1;
    }

    @Override
    public Long merge(Long a, Long b) {
      return a + b;
    }

    @Override
    public Long getResult(Long count) {
      return count;
    }
  }
}

/** The fields that the queries use. It is a POJO, so that Flink serialises it without Kryo. */
public final class Event {
  public long id, seller, category, auction, bidder, price, ts;
  public String name, city, state, extra;
}

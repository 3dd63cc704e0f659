import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.io.JsonStringEncoder;

/** Reads a whole file with one of Jackson's streaming parsers, and decodes only the text that is asked for. */
final class Events extends SimpleStreamFormat<Event> {
  enum Text { NONE, PERSON, EXTRA }

  private final Text text;

  Events(Text text) {
    this.text = text;
  }

  static String quote(String text) {
    return '"' + new String(JsonStringEncoder.getInstance().quoteAsString(text)) + '"';
  }

  @Override
  public Reader<Event> createReader(Configuration config, FSDataInputStream file) throws IOException {
    JsonParser json = new JsonFactory().createParser(file);
    return new Reader<>() {
      @Override
      public Event read() throws IOException {
        if (json.nextToken() == null) {
          return null;
        }
        Event e = new Event();
        for (String field; (field = json.nextFieldName()) != null; ) {
          json.nextToken();
          switch (field) {
            case "id" -> e.id = json.getLongValue();
            case "seller" -> e.seller = json.getLongValue();
            case "category" -> e.category = json.getLongValue();
            case "auction" -> e.auction = json.getLongValue();
            case "bidder" -> e.bidder = json.getLongValue();
            case "price" -> e.price = json.getLongValue();
            case "ts" -> e.ts = json.getLongValue();
            case "name" -> e.name = text == Text.PERSON ? json.getText() : null;
            case "city" -> e.city = text == Text.PERSON ? json.getText() : null;
            case "state" -> e.state = text == Text.PERSON ? json.getText() : null;
            case "extra" -> e.extra = text == Text.EXTRA ? json.getText() : null;
            default -> json.skipChildren();
          }
        }
        return e;
      }

      @Override
      public void close() throws IOException {
        json.close();
      }
    };
  }

  @Override
  public TypeInformation<Event> getProducedType() {
    return Types.POJO(Event.class);
  }
}

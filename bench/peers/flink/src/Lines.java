import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.serialization.BulkWriter;

/** Writes lines through a buffer. With Flink's row formats, each write to a local file is a system call. */
final class Lines implements BulkWriter<String> {
  private final OutputStream out;

  Lines(OutputStream file) {
    out = new BufferedOutputStream(file, 1 << 18);
  }

  @Override
  public void addElement(String line) throws IOException {
    out.write(line.getBytes(StandardCharsets.UTF_8));
    out.write('\n');
  }

  @Override
  public void flush() throws IOException {
    out.flush();
  }

  @Override
  public void finish() throws IOException {
    flush();
  }
}

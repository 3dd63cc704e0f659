import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What this process has used, in nanoseconds and bytes. The CPU leaves out the JIT compilers. */
record Usage(long clock, long cpu, long peakRss) {
  private static final long NANOS_PER_TICK = 10_000_000;

  /** Needs -XX:-UseDynamicNumberOfCompilerThreads, since a thread that ends takes its figures along. */
  static Usage now() throws IOException {
    long ticks = ticks(Files.readString(Path.of("/proc/self/stat")));
    try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
      for (Path thread : threads) {
        try {
          String stat = Files.readString(thread.resolve("stat"));
          ticks -= stat.contains(" CompilerThre)") ? ticks(stat) : 0;
        } catch (IOException ended) {
          // It was no compiler.
        }
      }
    }
    String peak = Files.readString(Path.of("/proc/self/status")).split("VmHWM:\\s*")[1].split(" ")[0];
    return new Usage(System.nanoTime(), ticks * NANOS_PER_TICK, Long.parseLong(peak) << 10);
  }

  private static long ticks(String stat) {
    String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ");
    return Long.parseLong(fields[11]) + Long.parseLong(fields[12]); // user and system
  }

  static void forgetPeak() throws IOException {
    Files.writeString(Path.of("/proc/self/clear_refs"), "5");
  }

  Usage since(Usage before) {
    return new Usage(clock - before.clock, cpu - before.cpu, peakRss);
  }

  String toJson() {
    return "{\"Clock\":" + clock + ",\"CPU\":" + cpu + ",\"PeakRSS\":" + peakRss + "}";
  }
}

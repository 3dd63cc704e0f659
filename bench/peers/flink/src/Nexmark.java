import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Runs a query twice on a mini-cluster, first to warm up, and prints what the second run took, as
 * JSON. It runs in bench/peers/flink, on Linux, and writes the result to WORK/out.
 *
 * <p>Arguments: QUERY sql|datastream PARALLELISM WARM_UP_DATA DATA WORK
 */
public final class Nexmark {
  private final Configuration config = GlobalConfiguration.loadConfiguration(".");
  private final String query;
  private final boolean sql;

  private Nexmark(String query, boolean sql) {
    this.query = query;
    this.sql = sql;
  }

  public static void main(String[] args) {
    try {
      new Nexmark(args[0], args[1].equals("sql")).measure(Integer.parseInt(args[2]), args[3], args[4], args[5]);
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1); // the cluster's threads would keep the process alive
    }
    System.exit(0);
  }

  private void measure(int parallelism, String warmUp, String data, String work) throws Exception {
    config.setString("parallelism.default", Integer.toString(parallelism));
    config.setString("execution.checkpointing.dir", "file://" + work + "/checkpoints");
    config.setString("io.tmp.dirs", work);
    var cluster = new MiniCluster(
        new MiniClusterConfiguration.Builder().setConfiguration(config).setNumSlotsPerTaskManager(parallelism).build());
    cluster.start();
    JobGraph first = plan(warmUp, work + "/warm-up"), second = plan(data, work + "/out");
    run(cluster, first);
    System.gc();
    Usage.forgetPeak();
    System.out.println(run(cluster, second).toJson());
    cluster.close();
  }

  private JobGraph plan(String data, String out) throws IOException {
    var env = StreamExecutionEnvironment.getExecutionEnvironment(config);
    if (sql) {
      var tables = StreamTableEnvironment.create(env);
      tables.getConfig().addConfiguration(config);
      for (String table : Files.readString(Path.of("sql/tables.sql")).split(";")) {
        tables.executeSql(table.replace("${DATA}", data.replace("'", "''")));
      }
      var sink = TableDescriptor.forConnector("filesystem").format("json").option("path", out)
          .option("json.timestamp-format.standard", "ISO-8601").option("json.encode.decimal-as-plain-number", "true").build();
      var result = tables.sqlQuery(Files.readString(Path.of("sql", query + ".sql")));
      tables.createStatementSet().addInsert(sink, result).attachAsDataStream();
    } else {
      new Streams(env, data, out).add(query);
    }
    return env.getStreamGraph().getJobGraph();
  }

  /** Returns what a job took from when all its tasks were running, so without its deployment. */
  private static Usage run(MiniCluster cluster, JobGraph job) throws Exception {
    cluster.submitJob(job).get();
    CompletableFuture<JobResult> result = cluster.requestJobResult(job.getJobID());
    while (!result.isDone() && !started(cluster.getExecutionGraph(job.getJobID()).get())) {
      Thread.sleep(5);
    }
    Usage before = Usage.now();
    result.get().toJobExecutionResult(Nexmark.class.getClassLoader()); // throws if the job failed
    return Usage.now().since(before);
  }

  private static boolean started(AccessExecutionGraph graph) {
    boolean any = false;
    for (var task : graph.getAllExecutionVertices()) {
      ExecutionState state = task.getExecutionState();
      if (state != ExecutionState.RUNNING && !state.isTerminal()) {
        return false;
      }
      any = true;
    }
    return any;
  }
}

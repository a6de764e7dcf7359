import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;

/** Runs the jobs that `resident` describes. */
public class Jobs {
  private static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] none) {
    try {
      for (int number = 0; ; number++) {
        var home = Path.of(Integer.toString(number));
        while (!Files.exists(home.resolve("job.json"))) {
          Thread.sleep(20);
        }
        run(JSON.readTree(home.resolve("job.json").toFile()), home);
        Files.createFile(home.resolve("done"));
      }
    } catch (Throwable failure) {
      for (var cause = failure; cause != null; cause = cause.getCause()) {
        System.err.println(cause);
      }
      // The cluster's threads would keep the JVM alive.
      Runtime.getRuntime().halt(1);
    }
  }

  private static void run(JsonNode job, Path home) throws Exception {
    var settings = new Configuration();
    job.get("settings").fields().forEachRemaining(
        setting -> settings.setString(setting.getKey(), setting.getValue().asText()));
    var tables = TableEnvironment.create(settings);
    job.get("tables").forEach(statement -> tables.executeSql(statement.asText()));
    tables.createTemporarySystemFunction("label_of", new Lookup(job.get("lookup").asText()));
    var result = tables.sqlQuery(job.get("sql").asText());
    if (job.get("keep").asBoolean()) {
      Files.createFile(home.resolve("started"));
      writeChanges(result, home.resolve("changes"));
    } else {
      var running = result.executeInsert(TableDescriptor.forConnector("blackhole").build());
      Files.createFile(home.resolve("started"));
      running.await();
    }
  }

  private static void writeChanges(Table result, Path file) throws Exception {
    try (var rows = result.execute().collect(); var changes = Files.newBufferedWriter(file)) {
      while (rows.hasNext()) {
        var row = rows.next();
        var values = new ArrayList<Object>();
        for (int column = 0; column < row.getArity(); column++) {
          var value = row.getField(column);
          values.add(value instanceof LocalDateTime ? value.toString() : value);
        }
        changes.write(row.getKind().shortString().charAt(0) + JSON.writeValueAsString(values) + "\n");
      }
    }
  }

  /** A lookup that is wholly cached. Files serve no lookup join, and a regular join keeps every row. */
  public static class Lookup extends ScalarFunction {
    private final String file;
    private final Map<Long, String> labels = new HashMap<>();

    public Lookup(String file) {
      this.file = file;
    }

    @Override
    public void open(FunctionContext context) throws IOException {
      for (var line : Files.readAllLines(Path.of(file))) {
        var fields = line.split(",");
        labels.put(Long.valueOf(fields[0]), fields[1]);
      }
    }

    public String eval(Long id) {
      return labels.get(id);
    }
  }
}

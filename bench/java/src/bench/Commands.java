package bench;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;

/** Serves a peer's public methods, one line of JSON each way. The twin of peers/serve.js. */
final class Commands {
  private static final Gson GSON = new Gson();

  static void serve(Object peer) throws Exception {
    PrintStream replies = System.out;
    System.setOut(System.err);
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try {
      for (String line; (line = requests.readLine()) != null; ) {
        replies.println(GSON.toJson(run(peer, GSON.fromJson(line, JsonObject.class))));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  private static Object run(Object peer, JsonObject request) throws Exception {
    String name = request.get("command").getAsString();
    Method method =
        Arrays.stream(peer.getClass().getMethods()).filter(m -> m.getName().equals(name)).findFirst().orElseThrow();
    Object reply =
        method.getParameterCount() == 0
            ? method.invoke(peer)
            : method.invoke(peer, GSON.fromJson(request, method.getParameterTypes()[0]));
    return reply == null ? Map.of() : reply;
  }

  static double msSince(long startNanos) {
    return (System.nanoTime() - startNanos) / 1e6;
  }

  /** By nearest rank, as in harness/statistics.js. */
  static double percentile(double[] values, double fraction) {
    double[] sorted = values.clone();
    Arrays.sort(sorted);
    return sorted[(int) Math.ceil(fraction * sorted.length) - 1];
  }
}

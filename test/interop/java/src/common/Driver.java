import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Lets a test call an object's public methods. A line of standard input is {@code {id, method, args}}, and its answer
 * on standard output is {@code {id, result}} or {@code {id, error}}. Calls run side by side.
 */
final class Driver {
  private static final Gson GSON = new Gson();
  private static final PrintStream OUTPUT = new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);

  private static final class Call {
    int id;
    String method;
    JsonElement[] args;
  }

  static void serve(Object target) throws IOException {
    System.setOut(System.err);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      Call call = GSON.fromJson(line, Call.class);
      new Thread(() -> answer(target, call)).start();
    }
    Runtime.getRuntime().halt(0);
  }

  /** Tells the test of something that it did not ask for, such as a delivery. */
  static void emit(String event, Object value) {
    OUTPUT.println(GSON.toJson(Map.of("event", event, "value", value)));
  }

  private static void answer(Object target, Call call) {
    Map<String, Object> reply = new HashMap<>(Map.of("id", call.id));
    try {
      reply.put("result", invoke(target, call));
    } catch (Exception error) {
      StringWriter trace = new StringWriter();
      (error instanceof InvocationTargetException ? error.getCause() : error).printStackTrace(new PrintWriter(trace));
      reply.put("error", trace.toString());
    }
    OUTPUT.println(GSON.toJson(reply));
  }

  private static Object invoke(Object target, Call call) throws ReflectiveOperationException {
    Method method =
        Arrays.stream(target.getClass().getMethods())
            .filter(candidate -> candidate.getName().equals(call.method))
            .findFirst()
            .orElseThrow(() -> new NoSuchMethodException(call.method));
    Object[] args = new Object[method.getParameterCount()];
    for (int i = 0; i < call.args.length; i++) {
      args[i] = GSON.fromJson(call.args[i], method.getGenericParameterTypes()[i]);
    }
    return method.invoke(target, args);
  }
}

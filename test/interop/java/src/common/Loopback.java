import java.lang.reflect.Field;
import java.net.InetAddress;
import java.util.Arrays;

/**
 * Runs another class's main method, with every listener on 127.0.0.1, for no longer than the parent process lives.
 *
 * <p>RocketMQ 4.9, and the replication port of every release, bind the wildcard address and have no setting for it.
 * So this replaces the JDK's cached wildcard address, and leaves RocketMQ itself as it is. It needs
 * {@code --add-opens java.base/java.net=ALL-UNNAMED -Djava.net.preferIPv4Stack=true}.
 */
public final class Loopback {
  public static void main(String[] args) throws Exception {
    Object addresses = field(InetAddress.class, "impl").get(null);
    field(addresses.getClass(), "anyLocalAddress").set(addresses, InetAddress.getByName("127.0.0.1"));
    ProcessHandle.current().parent().orElseThrow().onExit().thenRun(() -> Runtime.getRuntime().halt(1));
    Object rest = Arrays.copyOfRange(args, 1, args.length);
    Class.forName(args[0]).getMethod("main", String[].class).invoke(null, rest);
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}

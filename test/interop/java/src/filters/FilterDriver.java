import java.util.List;
import java.util.Map;
import org.apache.rocketmq.broker.filter.MessageEvaluationContext;
import org.apache.rocketmq.filter.expression.BooleanExpression;
import org.apache.rocketmq.filter.expression.MQFilterException;
import org.apache.rocketmq.filter.parser.SelectorParser;

/** RocketMQ's own parser and evaluator of SQL92 filters. */
public final class FilterDriver {
  public static void main(String[] args) throws Exception {
    Driver.serve(new FilterDriver());
  }

  /** For each filter, "refused", or a 1 or a 0 for each message. */
  public String[] select(List<String> filters, List<Map<String, String>> messages) {
    return filters.stream().map(filter -> outcomes(filter, messages)).toArray(String[]::new);
  }

  private static String outcomes(String filter, List<Map<String, String>> messages) {
    StringBuilder digits = new StringBuilder();
    try {
      BooleanExpression expression = SelectorParser.parse(filter);
      for (Map<String, String> properties : messages) digits.append(holds(expression, properties) ? 1 : 0);
    } catch (MQFilterException refusal) {
      return "refused";
    }
    return digits.toString();
  }

  /** A broker passes over a message on which its filter fails. */
  private static boolean holds(BooleanExpression expression, Map<String, String> properties) {
    try {
      return Boolean.TRUE.equals(expression.evaluate(new MessageEvaluationContext(properties)));
    } catch (Exception failure) {
      return false;
    }
  }
}

package bench;

import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.BrokerStartup;

/**
 * Starts RocketMQ's broker as its own main class does. That can lose a race with its search for name servers, and then
 * registers ten seconds late, so this one registers again as soon as the search is done.
 */
public final class PromptBroker {
  public static void main(String[] args) throws Exception {
    BrokerController broker = BrokerStartup.start(BrokerStartup.createBrokerController(args));
    while (broker.getBrokerOuterAPI().getRemotingClient().getAvailableNameSrvList().isEmpty()) Thread.sleep(1);
    broker.registerBrokerAll(true, false, true);
  }
}

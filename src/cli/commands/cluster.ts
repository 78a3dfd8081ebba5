import type { Command } from "commander";
import { fail } from "../exit.js";
import { type TargetFlags, verbsOf, withClusterFlags } from "../options.js";
import { show } from "../output.js";
import { table, text } from "../tables.js";
import { withClient } from "../target.js";
import { NONE, someOf } from "../units.js";

export function register(program: Command): void {
  const cluster = program.command("cluster").description("look at the brokers behind the name servers");
  const verb = verbsOf(cluster);
  verb("list", "list brokers; exit 1 if one does not answer", "list --namesrv 127.0.0.1:9876").action(list);
  cluster.commands.forEach(withClusterFlags);
}

async function list(flags: TargetFlags): Promise<void> {
  const listed = await withClient(flags, (client) => client.listBrokers());
  const silent = listed.filter(({ error }) => error);
  const brokers = [...silent, ...listed.filter(({ error }) => !error)];
  show(flags, brokers, () =>
    brokers.length === 0
      ? "No broker is registered."
      : table(brokers, [
          text("CLUSTER", (broker) => broker.cluster),
          text("BROKER", (broker) => broker.brokerName),
          text("ROLE", ({ brokerId }) => (brokerId === 0 ? "master" : `slave ${brokerId}`)),
          text("ADDRESS", (broker) => broker.address),
          text("KIND", (broker) => broker.kind ?? NONE),
          text("VERSION", (broker) => broker.version ?? NONE),
          text("STATUS", (broker) => broker.error?.message ?? "up"),
        ]),
  );
  if (silent.length > 0) fail(`No answer from ${someOf(silent.map(({ address }) => address))}.`);
}

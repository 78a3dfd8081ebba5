import { type Command, Option } from "commander";
import { MAX_QUEUES_PER_TOPIC } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { collect, ERASE, place, verbsOf, WAIT, wholeNumber, withConfirmFlags, withTargetFlags } from "../options.js";
import { durationMs, durationMsOrOff } from "../quantities.js";
import { audit } from "../topic/audit.js";
import { cleanUnused, eraseDeleted, purge } from "../topic/clear.js";
import { create, protect, restore, unprotect, update } from "../topic/configure.js";
import { deleteTopics } from "../topic/delete.js";
import { eraseKey, type KeyFlags } from "../topic/erase-key.js";
import { history, info, list, ORDERS } from "../topic/look.js";

const queueCount = wholeNumber(1, MAX_QUEUES_PER_TOPIC);
const DESTRUCTIVE = ["update", "delete", "purge", "erase", "clean-unused"];
const MATCH = ["--match <glob>", "topics whose names fit; may be repeated", collect] as const;
const IDLE_FOR = ["--idle-for <duration>", "only topics with no write for this long", durationMs] as const;

export function register(program: Command): void {
  const topic = program.command("topic").description("create, look at, purge and delete topics");
  // Before anything is opened, so that a bad name leaves no new store behind.
  topic.hook("preAction", (_, { args }) => args.forEach(checkTopicName));
  const verb = verbsOf(topic);

  verb("create <name>", "create a topic, and the store if there is none", "create orders --queues 8 --retention 7d")
    .option("--queues <n>", "how many queues, on each broker (default: 4)", queueCount)
    .option("--retention <duration>", "drop messages that are older than this", durationMs)
    .option("--idle <duration>", "delete the topic when nobody has used it for this long", durationMs)
    .option("--protect", "refuse deletion and purge")
    .option("--broker <name>", "only on this broker (default: every master)", place)
    .action(create);

  verb("list", "list topics, the largest first", "list --sort last-write", "list --match 'test-*' --names")
    .addOption(new Option("--sort <by>", "the order").choices(Object.keys(ORDERS)).default("bytes"))
    .option("--reverse", "reverse the order")
    .option(...MATCH)
    .option(...IDLE_FOR)
    .option("--all", "system topics too")
    .option("--names", "only the names, one a line")
    .action(list);

  verb("info <name>", "show a topic's queues and readers, or how far its deletion has come", "info orders").action(
    info,
  );

  verb(
    "update <name>",
    "add queues, or set the retention or idle time",
    "update orders --queues 16",
    "update logs --retention 12h",
  )
    .option("--queues <n>", "how many queues, on each broker; it can only grow", queueCount)
    .option("--retention <duration>", 'drop messages that are older than this, or "off"', durationMsOrOff)
    .option("--idle <duration>", 'delete the topic when nobody has used it for this long, or "off"', durationMsOrOff)
    .action(update);

  verb(
    "delete [names...]",
    "delete topics, with their messages and consumer offsets",
    "delete orders",
    "delete orders --grace 7d",
    "delete users --erase --wait --namesrv 127.0.0.1:9876",
    "delete --match 'test-*' --idle-for 30d --dry-run",
  )
    .option(...MATCH)
    .option(...IDLE_FOR)
    .option("--if-exists", "a name or pattern that fits no topic is no error")
    .option("--grace <duration>", "hide them now, and delete them after this much running time", durationMs)
    .option(...ERASE)
    .option(...WAIT)
    .action(deleteTopics);

  verb("restore <name>", "take back a deletion whose grace time is not over", "restore orders").action(restore);

  verb("purge <name>", "drop a topic's messages, and keep the topic", "purge orders --erase")
    .option(...ERASE)
    .option(...WAIT)
    .action(purge);

  verb(
    "erase <name>",
    "erase what was deleted or purged earlier, or the messages that have one key",
    "erase users",
    "erase orders --key customer-17",
  )
    .option("--key <key>", "erase the messages that have this key, with their copies")
    .option(...WAIT)
    .action((name: string, flags: KeyFlags) => (flags.key === undefined ? eraseDeleted : eraseKey)(name, flags));

  verb(
    "audit <name>",
    "search the files for what is left of a topic's removed messages",
    "audit users",
    "audit users --json > receipt.json",
  ).action(audit);

  verb("clean-unused", "sweep queues that have no topic", "clean-unused --dry-run")
    .option(...ERASE)
    .action(cleanUnused);

  verb("protect <name>", "make a topic refuse deletion and purge, from any client", "protect orders").action(protect);
  verb("unprotect <name>", "lift a topic's protection", "unprotect orders").action(unprotect);
  verb(
    "history [name]",
    "list deletions, purges, sweeps and erased keys, oldest first",
    "history",
    "history orders",
  ).action(history);

  topic.commands.filter((command) => DESTRUCTIVE.includes(command.name())).forEach(withConfirmFlags);
  topic.commands.forEach(withTargetFlags);
}

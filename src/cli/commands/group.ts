import { type Command, Option } from "commander";
import { checkGroupName, JettisonError, quote } from "../../api/index.js";
import type { Backend, Change, Group } from "../backend.js";
import { destroy } from "../confirm.js";
import { type TargetFlags, verbsOf, withConfirmFlags, withTargetFlags } from "../options.js";
import { BEST_EFFORT, describeOutcomes, evenIfPartial } from "../outcomes.js";
import { oneLine, show } from "../output.js";
import { brokerColumn, fields, numeric, paragraphs, table, text } from "../tables.js";
import { resolveTarget, type Target } from "../target.js";
import { consumerTable } from "../topic/views.js";
import { count, someOf } from "../units.js";

export function register(program: Command): void {
  const group = program.command("group").description("look at consumer groups and their lag, and delete them");
  group.hook("preAction", (_, { args }) => args.forEach(checkGroupName));
  const verb = verbsOf(group);
  verb("list", "list groups, the furthest behind first", "list --namesrv 127.0.0.1:9876")
    .addOption(new Option("--sort <by>", "the order").choices(["lag", "name"]).default("lag"))
    .option("--reverse", "reverse the order")
    .option("--names", "only the names, one a line")
    .action(list);
  verb("info <name>", "show a group's offsets and lag in each queue", "info billing").action(info);
  withConfirmFlags(verb("delete <name>", "delete a group's settings and offsets", "delete billing"))
    .option("--if-exists", "a group that does not exist is no error")
    .action(deleteGroup);
  group.commands.forEach(withTargetFlags);
}

async function list(flags: TargetFlags & { sort: "lag" | "name"; reverse?: boolean; names?: boolean }): Promise<void> {
  const target = resolveTarget(flags);
  const groups = await target.use<Group[]>("look", (backend) => backend.listGroups(BEST_EFFORT));
  if (flags.sort === "lag") groups.sort((a, b) => b.unread - a.unread);
  if (flags.reverse) groups.reverse();
  const names = groups.map(({ name }) => name);
  if (flags.names) return show(flags, names, () => names.map(oneLine).join("\n"));
  show(flags, groups, () =>
    groups.length === 0
      ? `No groups found in ${target.place}.`
      : table(groups, [
          text("GROUP", (group) => group.name),
          numeric("LAG", (group) => count(group.unread)),
          target.remote && numeric("CONNECTED", (group) => count(group.consumers?.length)),
          text("TOPICS", (group) => someOf([...new Set(group.offsets.map(({ topic }) => topic))])),
        ]),
  );
}

async function info(name: string, flags: TargetFlags): Promise<void> {
  const target = resolveTarget(flags);
  const group = await target.use("look", (backend) => findGroup(backend, name));
  if (!group) throw groupNotFound(name, target);
  show(flags, group, () => describeGroup(group));
}

async function deleteGroup(name: string, flags: TargetFlags & { ifExists?: boolean }): Promise<void> {
  const target = resolveTarget(flags);
  const absence = groupNotFound(name, target);
  await destroy(target, flags, {
    plan: async (backend) => {
      const group = await findGroup(backend, name);
      if (!group && !flags.ifExists) throw absence;
      return group;
    },
    preview: (group) => ({
      data: { group },
      text: group
        ? paragraphs(
            `To delete from ${target.place}:`,
            describeGroup(group),
            "Its offsets are lost. No message is deleted, and its retry and dead-letter topics stay.",
          )
        : absence.message,
      question: group && `Delete the group ${name}?`,
    }),
    apply: async (backend, group) => {
      if (!group) return show(flags, { group: name, existed: false }, () => absence.message);
      const result: Change & { existed: boolean } = await evenIfPartial(backend.deleteGroup(name));
      const deleted = result.complete !== false && `Deleted the group ${name}.`;
      show(flags, { group: name, ...result }, () => paragraphs(describeOutcomes([result]), deleted));
    },
  });
}

async function findGroup(backend: Backend, name: string): Promise<Group | undefined> {
  return (await backend.listGroups(BEST_EFFORT)).find((group) => group.name === name);
}

function groupNotFound(name: string, { place }: Target): JettisonError {
  return new JettisonError("GROUP_NOT_FOUND", `There is no group ${quote(name)} in ${place}.`);
}

function describeGroup({ name, unread, offsets, consumers }: Group): string {
  return paragraphs(
    fields({ Group: name, Lag: count(unread), Connected: consumers && count(consumers.length) }),
    offsets.length > 0 &&
      table(
        offsets.toSorted((a, b) => b.unread - a.unread),
        [
          text("TOPIC", (row) => row.topic),
          brokerColumn(offsets),
          numeric("QUEUE", (row) => String(row.queueId)),
          numeric("OFFSET", (row) => String(row.offset)),
          numeric("MAX OFFSET", (row) => String(row.maxOffset)),
          numeric("LAG", (row) => count(row.unread)),
        ],
      ),
    consumerTable(consumers),
  );
}

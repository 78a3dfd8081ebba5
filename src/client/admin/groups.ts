import { checkGroupName, JettisonError, quote } from "../../api/index.js";
import { RequestCode } from "../../remoting/index.js";
import { groupBy, sum } from "../attempts.js";
import type { Context } from "../context.js";
import { compare } from "../name-servers.js";
import type { ListOptions } from "../options.js";
import { requireComplete } from "../outcomes.js";
import type { Outcomes, RemoteGroupInfo, ServerOutcome } from "../types.js";
import { isSlaveRefusal } from "./java-admin.js";
import { distinctConsumers } from "./listing.js";
import { change, list, prepareChange } from "./survey.js";

export async function listGroups(context: Context, options?: ListOptions): Promise<RemoteGroupInfo[]> {
  const byName = groupBy(await list(context, options, (admin) => admin.listGroups()), ({ name }) => name);
  const groups = [...byName].map(([name, parts]) => ({
    name,
    unread: sum(parts, ({ unread }) => unread),
    offsets: parts.flatMap(({ brokerName, offsets }) => offsets.map((offset) => ({ ...offset, brokerName }))),
    consumers: distinctConsumers(parts),
  }));
  return groups.sort((a, b) => compare(a.name, b.name));
}

export async function groupInfo(
  context: Context,
  name: string,
  options?: ListOptions,
): Promise<RemoteGroupInfo | undefined> {
  checkGroupName(name);
  return (await listGroups(context, options)).find((group) => group.name === name);
}

export async function deleteGroup(context: Context, name: string): Promise<Outcomes & { existed: boolean }> {
  checkGroupName(name);
  const survey = await prepareChange(context, "all", async (admin) => {
    const group = (await admin.listGroups()).find((candidate) => candidate.name === name);
    if (!group?.consumers.length) return group !== undefined;
    const members = group.consumers.map(({ clientId }) => quote(clientId)).join(", ");
    throw new JettisonError("GROUP_BUSY", `The group ${quote(name)} has the members ${members}. Stop them first.`);
  });
  // RocketMQ 4 and 5 have different names for the flag.
  const fields = { groupName: name, cleanOffset: true, removeOffset: true };
  const { complete, outcomes } = await change<boolean, ServerOutcome["status"]>(
    survey,
    async (admin, hasGroup) => {
      if (!hasGroup) return "absent";
      try {
        await context.remoting.call(admin.broker.address, { code: RequestCode.DELETE_SUBSCRIPTIONGROUP, fields });
        return "done";
      } catch (error) {
        if (isSlaveRefusal(error)) return "follows-master";
        throw error;
      }
    },
    (status) => status,
  );
  return requireComplete("Deleting the group", {
    existed: survey.answers.some(({ value }) => value),
    complete,
    outcomes,
  });
}

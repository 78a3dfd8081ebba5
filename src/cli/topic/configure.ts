import { type CreateTopicOptions, JettisonError } from "../../api/index.js";
import { reportAbsences } from "../absent.js";
import type { Backend, Change, Topic } from "../backend.js";
import { destroy } from "../confirm.js";
import { UsageError } from "../exit.js";
import type { TargetFlags } from "../options.js";
import { describeOutcomes } from "../outcomes.js";
import { show } from "../output.js";
import { paragraphs } from "../tables.js";
import { resolveTarget } from "../target.js";
import { duration, plural, someOf } from "../units.js";
import { requireTopic } from "./select.js";
import { lossTable } from "./views.js";

interface CreateFlags extends TargetFlags, Pick<CreateTopicOptions, "queues"> {
  retention?: number;
  idle?: number;
  protect?: boolean;
}

type UpdateFlags = Omit<CreateFlags, "retention" | "idle" | "protect"> & {
  retention?: number | "off";
  idle?: number | "off";
};

export async function create(name: string, flags: CreateFlags): Promise<void> {
  const target = resolveTarget(flags);
  const { queues, retention: retentionMs, idle: idleMs, protect, broker: brokerName } = flags;
  const topic = await target.use("create", async (backend) => {
    // `createTopic` would give the retention to a topic that exists, and so drop messages with no question.
    const existing = retentionMs === undefined ? undefined : await backend.topicInfo(name);
    if (existing && existing.retentionMs !== retentionMs) {
      const remedy = "To change that, use `jettison topic update`.";
      throw new JettisonError("TOPIC_EXISTS", `The topic ${name} exists with another retention. ${remedy}`);
    }
    return backend.createTopic(name, { queues, retentionMs, idleMs, protected: protect, brokerName });
  });
  const what = topic.created ? `Created ${name}` : `The topic ${name} already exists`;
  show(flags, topic, () => `${what} in ${target.place}: ${describeSettings(topic)}.`);
}

export async function update(name: string, flags: UpdateFlags): Promise<void> {
  const { queues, retention, idle } = flags;
  if ((queues ?? retention ?? idle) === undefined)
    throw new UsageError("Say what to change: --queues, --retention or --idle.");
  const target = resolveTarget(flags);
  const retentionMs = retention === "off" ? null : retention;
  const idleMs = idle === "off" ? null : idle;
  const apply = async (backend: Backend): Promise<void> => {
    const topic = await backend.updateTopic(name, { queues, retentionMs, idleMs });
    show(flags, topic, () => `Updated ${name}: ${describeSettings(topic)}.`);
  };
  // Only a retention or an idle time can cost messages.
  if (!retentionMs && !idleMs && !flags.dryRun) return target.use("change", apply);
  await destroy(target, flags, {
    plan: (backend) => requireTopic(backend, name, target.place),
    preview: (topic) => {
      const loses = retentionMs && retentionMs < (topic.retentionMs ?? Infinity) && topic.messages > 0;
      const effect = loses ? `Messages older than ${duration(retentionMs)} are dropped.` : "No message is dropped now.";
      const goesSooner = idleMs && idleMs < (topic.idleMs ?? Infinity);
      const fate =
        goesSooner && `The topic is deleted, with its messages, once it has been unused for ${duration(idleMs)}.`;
      const what = [loses && "retention", goesSooner && "idle time"].filter(Boolean).join(" and ");
      return {
        data: {
          topic,
          changes: {
            queues: queues ?? topic.queues,
            retentionMs: retention ? retentionMs : topic.retentionMs,
            idleMs: idle ? idleMs : topic.idleMs,
          },
        },
        text: paragraphs(`To change in ${target.place}:`, lossTable([topic]), effect, fate || undefined),
        question: what ? `Set the ${what} of ${name}?` : undefined,
      };
    },
    apply,
  });
}

export async function restore(name: string, flags: TargetFlags): Promise<void> {
  const topic = await resolveTarget(flags).use<Topic & Change & { restored: boolean }>("change", (backend) =>
    backend.restoreTopic(name),
  );
  const extent = topic.complete === false ? " on some brokers" : "";
  const what = topic.restored ? `Restored ${name}${extent}` : `The topic ${name} is not deleted${extent}`;
  show(flags, topic, () =>
    paragraphs(
      topic.complete === false && describeOutcomes([topic]),
      topic.brokers?.length !== 0 && `${what}: ${plural(topic.messages, "message")}, ${describeSettings(topic)}.`,
    ),
  );
  reportAbsences([topic]);
}

export const protect = (name: string, flags: TargetFlags): Promise<void> => setProtection(name, flags, true);
export const unprotect = (name: string, flags: TargetFlags): Promise<void> => setProtection(name, flags, false);

async function setProtection(name: string, flags: TargetFlags, on: boolean): Promise<void> {
  const topic = await resolveTarget(flags).use<Topic>("change", (backend) =>
    backend.updateTopic(name, { protected: on }),
  );
  show(flags, topic, () => `The topic ${name} ${on ? "now refuses" : "no longer refuses"} deletion and purge.`);
}

function describeSettings(topic: Topic): string {
  const { queues, brokers, retentionMs } = topic;
  const settings = [
    plural(queues, "queue") + (brokers ? ` on ${someOf(brokers)}` : ""),
    retentionMs !== undefined && `retention ${duration(retentionMs)}`,
    topic.idleMs !== undefined && `deleted after ${duration(topic.idleMs)} unused`,
    topic.protected && "protected",
  ];
  return settings.filter(Boolean).join(", ");
}

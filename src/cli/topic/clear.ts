import { quote } from "../../api/index.js";
import { describeAway } from "../absent.js";
import type { Change, Purge, Removal } from "../backend.js";
import { destroy } from "../confirm.js";
import { caller } from "../environment.js";
import { fail } from "../exit.js";
import { describeOutcomes, evenIfPartial, UNLESS_JAVA, WHERE_KEPT } from "../outcomes.js";
import { show } from "../output.js";
import { paragraphs } from "../tables.js";
import { resolveTarget } from "../target.js";
import { plural, size, someOf } from "../units.js";
import { awaitBackground, finish, type RemovalFlags } from "./reclaim.js";
import { checkRemovable, findRemovable } from "./select.js";
import { describeSpace, historyTable, lossTable, unusedTable } from "./views.js";

export async function purge(name: string, flags: RemovalFlags): Promise<void> {
  checkRemovable(name, undefined);
  const target = resolveTarget(flags);
  const { erase = false } = flags;
  await destroy(target, flags, {
    plan: (backend) => findRemovable(backend, name, target.place),
    preview: ({ topic, away }) => ({
      data: { erase, topic, away },
      text: paragraphs(
        `To purge in ${target.place}:`,
        topic && lossTable([topic]),
        describeAway(away),
        "The topic, its groups and its offset numbering stay.",
        describeSpace(erase),
      ),
      question: `${erase ? "Drop and erase" : "Drop"} every message of ${name}? This cannot be undone.`,
    }),
    apply: async (backend) => {
      const result = await evenIfPartial<Purge>(backend.purgeTopic(name, { erase, caller: caller() }));
      const extent = result.complete === false ? " on some brokers" : "";
      const summary = `Purged ${name}${extent}: ${plural(result.messages, "message")}, ${size(result.bytes)}.`;
      await finish({ target, backend, flags }, result, paragraphs(describeOutcomes([result]), summary));
    },
  });
}

export async function eraseDeleted(name: string, flags: RemovalFlags): Promise<void> {
  checkRemovable(name, undefined);
  const target = resolveTarget(flags);
  await destroy(target, flags, {
    plan: async (backend) => ({
      history: await backend.history({ topic: name, ...(target.remote && UNLESS_JAVA) }),
      topic: await backend.topicInfo(name, UNLESS_JAVA),
    }),
    preview: ({ history, topic }) => ({
      data: { name, history, topic },
      text: paragraphs(
        `To erase in ${target.place}: whatever was deleted, purged or has expired under the name ${name}.`,
        history.length > 0 ? historyTable(history) : "The history has no deletion under that name.",
        topic && `The topic that has the name now keeps its ${plural(topic.messages, "message")}.`,
      ),
      question: `Erase the old bytes of ${name}? This cannot be undone.`,
    }),
    apply: async (backend) => {
      const result = await evenIfPartial<Removal & { existed: boolean }>(backend.eraseDeleted(name));
      const text = describeOutcomes([result]) ?? "";
      const reclaimed = await finish({ target, backend, flags: { ...flags, erase: true } }, result, text);
      // RocketMQ's deletions leave no record, so an unknown name is erased all the same. It may also be misspelt.
      if (result.existed || result.complete === false || reclaimed.some(({ erasure }) => erasure?.erasedBytes)) return;
      fail(`No deletion under the name ${quote(name)} is on record. Check the spelling. [TOPIC_NOT_FOUND]`);
    },
  });
}

export async function cleanUnused(flags: RemovalFlags): Promise<void> {
  const target = resolveTarget(flags);
  const { erase = false } = flags;
  await destroy(target, flags, {
    plan: async (backend) => backend.listUnusedTopics(WHERE_KEPT),
    preview: (swept) => ({
      data: { erase, swept },
      text:
        swept.length > 0
          ? paragraphs(`Queues that have no topic, in ${target.place}:`, unusedTable(swept), describeSpace(erase))
          : `No queues without a topic are known in ${target.place}.`,
      // A RocketMQ broker may have some, and not say so.
      question: swept.length > 0 || target.remote ? "Sweep all queues that have no topic?" : undefined,
    }),
    apply: async (backend) => {
      const options = { erase, caller: caller() };
      const result = await evenIfPartial<Change & { swept: string[] }>(backend.cleanUnusedTopic(options));
      const summary = result.swept.length > 0 ? `Swept ${someOf(result.swept)}.` : "No unused queues were found.";
      show(flags, result, () => paragraphs(describeOutcomes([result]), summary));
      if ("reclaimed" in backend) await awaitBackground({ target, backend, flags }, backend.reclaimed());
    },
  });
}

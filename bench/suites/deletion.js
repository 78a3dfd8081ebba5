import { median } from "../harness/statistics.js";
import { counted, openForDeletion, timeDeletion, verify } from "./steps.js";

const BYSTANDERS = 9;
const TARGETS = { 8: { reply: 2, reclaimed: 1 }, 1024: { reply: 50, reclaimed: 1.5 } };
/** Small deletions are cheap and noisy, so they get more rounds: about this many queues' worth. */
const QUEUES_FOR_MORE_ROUNDS = 256;

async function compare(bench, title, doomed, bystanders) {
  const repeats = Math.min(
    bench.settings.rounds ** 2,
    Math.ceil(QUEUES_FOR_MORE_ROUNDS / (doomed.topics * doomed.queues)),
  );
  const [warmUps, rounds] = [2 * repeats, bench.settings.rounds * repeats];
  return bench.alternate({
    title,
    warmUps,
    rounds,
    start: (session) => openForDeletion(session, bystanders),
    async round(session, number) {
      const timings = await timeDeletion(session, { ...doomed, name: `doomed${number}` });
      if (number === warmUps + rounds - 1) await verify(session.peer, session.kept);
      return timings;
    },
  });
}

export async function deleteTopic(bench) {
  const replyMs = new Map();
  for (const queues of bench.settings.deleteQueues) {
    const title = `Delete a topic of ${counted(queues, "queue")}`;
    const { reply, reclaimed } = await compare(bench, title, { topics: 1, queues }, BYSTANDERS);
    const targets = TARGETS[queues] ?? {};
    const chart = (until) => ({ queues, until });
    bench.row(`${title}, until the reply`, "ms", reply, { target: targets.reply, chart: chart("reply") });
    bench.row(`${title}, until all is unlinked`, "ms", reclaimed, {
      target: targets.reclaimed,
      chart: chart("reclaimed"),
    });
    replyMs.set(queues, median(reply.jettison));
  }
  const [fewest, most] = [Math.min(...replyMs.keys()), Math.max(...replyMs.keys())];
  if (most === fewest) return;
  const workload = `Reply to a deletion: ${counted(most, "queue")} against ${fewest}`;
  bench.bound(workload, "times", replyMs.get(most) / replyMs.get(fewest), 3);
}

export async function deleteMany(bench) {
  const { manyTopics } = bench.settings;
  const topics = Math.ceil(manyTopics / 10);
  const title = `Delete ${topics.toLocaleString("en")} of ${counted(manyTopics, "topic")}`;
  const { reply, reclaimed } = await compare(bench, title, { topics, queues: 1 }, manyTopics - topics);
  bench.row(`${title}, until the reply`, "ms", reply, { target: 20 });
  bench.row(`${title}, until all is unlinked`, "ms", reclaimed);
}

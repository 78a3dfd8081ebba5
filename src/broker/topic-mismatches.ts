import type { Logger } from "../api/index.js";
import { RETRY_PREFIX } from "../format/index.js";
import type { Clock } from "../os/index.js";
import { DIFFERENT_TOPICS_WARNING } from "../remoting/index.js";
import type { Consumer } from "./client-registry.js";

/** A program's consumers start one after another, so members differ for a moment whenever one starts. */
const GRACE_MS = 3000;

type Members = ReadonlyMap<unknown, Consumer>;

/** Members divide each topic's queues among all of them, so the share of one that lacks the topic goes unread. */
export class TopicMismatches {
  /** By a group's table of members, so that an entry goes with the last of them. */
  private readonly known = new WeakMap<Members, { sinceMs: number; isLogged: boolean }>();

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** True if the members have differed for a while. That is logged once, until they agree again. */
  check(group: string, members: Members): boolean {
    const sharing = [...members.values()].filter(({ messageModel }) => messageModel !== "BROADCASTING");
    const topicsOfEach = sharing.map(({ subscriptions }) =>
      [...subscriptions.keys()].filter((topic) => !topic.startsWith(RETRY_PREFIX)),
    );
    const allTopics = new Set(topicsOfEach.flat());
    if (topicsOfEach.every(({ length }) => length === allTopics.size)) {
      this.known.delete(members);
      return false;
    }
    const nowMs = this.clock.monotonicMs();
    const { sinceMs = nowMs, isLogged = false } = this.known.get(members) ?? {};
    const hasLasted = nowMs - sinceMs >= GRACE_MS;
    if (hasLasted && !isLogged) this.logger.warn({ group }, DIFFERENT_TOPICS_WARNING);
    this.known.set(members, { sinceMs, isLogged: hasLasted });
    return hasLasted;
  }
}

/** A call of `eraseByKey` that is neither committed nor refused. Its key is nowhere but in memory. */
export interface KeySearch {
  readonly topic: string;
  readonly key: string;
  /** The log's end at the call. The records from here on are not the call's to take. */
  readonly cutOff: number;
}

/** The keys that are being searched for. A copy of such a message would land above the cut-off, so it has to wait. */
export class KeySearches {
  private readonly byTopic = new Map<string, Map<string, KeySearch[]>>();
  private readonly outcomes = new Set<Promise<unknown>>();

  get isEmpty(): boolean {
    return this.byTopic.size === 0;
  }

  get topics(): ReadonlyMap<string, unknown> {
    return this.byTopic;
  }

  /** The search counts from now until its outcome is settled. */
  add(search: KeySearch, outcome: Promise<unknown>): void {
    const { topic, key } = search;
    const byKey = this.byTopic.get(topic) ?? new Map<string, KeySearch[]>();
    this.byTopic.set(topic, byKey.set(key, [...(byKey.get(key) ?? []), search]));
    const end = (): void => {
      const others = byKey.get(key)!.filter((other) => other !== search);
      if (others.length > 0) byKey.set(key, others);
      else if (byKey.delete(key) && byKey.size === 0) this.byTopic.delete(topic);
      this.outcomes.delete(ended);
    };
    const ended = outcome.then(end, end);
    this.outcomes.add(ended);
  }

  /** `keysOf` is called only if one of the topics is being searched. */
  matching(topics: readonly string[], keysOf: () => readonly string[]): KeySearch[] {
    const searches: KeySearch[] = [];
    for (const topic of topics) {
      const byKey = this.byTopic.get(topic);
      if (byKey === undefined) continue;
      for (const key of keysOf()) {
        for (const search of byKey.get(key) ?? []) if (!searches.includes(search)) searches.push(search);
      }
    }
    return searches;
  }

  /** Resolves when those that have begun so far are committed or refused. */
  async idle(): Promise<void> {
    await Promise.all(this.outcomes);
  }
}

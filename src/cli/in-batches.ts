const REQUESTS_AT_ONCE = 32;

/** As `Promise.all` over a map, but so few at a time that thousands of topics do not flood a broker. */
export async function mapInBatches<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Result | Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let at = 0; at < items.length; at += REQUESTS_AT_ONCE) {
    results.push(...(await Promise.all(items.slice(at, at + REQUESTS_AT_ONCE).map(async (item) => work(item)))));
  }
  return results;
}

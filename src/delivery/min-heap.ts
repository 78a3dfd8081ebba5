/** Items by a number that can change. Each change costs the logarithm of their count. */
export class MinHeap<Item> {
  private readonly nodes: { item: Item; key: number; place: number }[] = [];
  private readonly byItem = new Map<Item, (typeof this.nodes)[number]>();

  get size(): number {
    return this.nodes.length;
  }

  /** The item with the lowest key. Another with the same key never takes its place. */
  get first(): Item | undefined {
    return this.nodes[0]?.item;
  }

  /** Adds the item, or changes its key. */
  set(item: Item, key: number): void {
    let node = this.byItem.get(item);
    if (node === undefined) {
      this.byItem.set(item, (node = { item, key, place: this.nodes.length }));
      this.nodes.push(node);
    }
    node.key = key;
    while (node.place > 0 && key < this.nodes[(node.place - 1) >> 1]!.key) this.swap(node.place, (node.place - 1) >> 1);
    this.sink(node.place);
  }

  removeFirst(): void {
    this.swap(0, this.nodes.length - 1);
    this.byItem.delete(this.nodes.pop()!.item);
    this.sink(0);
  }

  private sink(place: number): void {
    const { nodes } = this;
    for (let child = 2 * place + 1; child < nodes.length; place = child, child = 2 * place + 1) {
      if (child + 1 < nodes.length && nodes[child + 1]!.key < nodes[child]!.key) child++;
      if (nodes[place]!.key <= nodes[child]!.key) return;
      this.swap(place, child);
    }
  }

  private swap(left: number, right: number): void {
    const { nodes } = this;
    const node = nodes[left]!;
    (nodes[left] = nodes[right]!).place = left;
    (nodes[right] = node).place = right;
  }
}

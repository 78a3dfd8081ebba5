import type { Clock } from "../os/index.js";
import type { Removal } from "./types.js";

const DEFAULT_CAPACITY = 3000;

/** Gathers the removals of one turn of the event loop, and applies them as one batch. */
export class BatchUnregistrationService {
  private queue: Removal[] = [];
  private drained: Promise<void> | undefined;

  constructor(
    private readonly unRegisterBroker: (batch: readonly Removal[]) => void,
    private readonly clock: Clock,
    private readonly capacity = DEFAULT_CAPACITY,
  ) {}

  /** Resolves once the removal is applied. A full queue is drained on the spot, so that none is ever dropped. */
  submit(removal: Removal): Promise<void> {
    if (this.queue.length >= this.capacity) this.drain();
    this.queue.push(removal);
    return (this.drained ??= this.clock.nextTurn().then(() => {
      this.drained = undefined;
      this.drain();
    }));
  }

  private drain(): void {
    const batch = this.queue;
    this.queue = [];
    this.unRegisterBroker(batch);
  }
}

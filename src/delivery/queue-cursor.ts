/** A consumer's place in one queue: the messages that it has fetched and not yet handled, and where it reads on. */
export class QueueCursor<M extends { queueOffset: number }> {
  /** Undefined until it is known where the group stands. */
  nextOffset: number | undefined;
  private messages: readonly M[] = [];
  private handledCount = 0;

  /** It stays the head while it is being handled. */
  get head(): M | undefined {
    return this.messages[this.handledCount];
  }

  /** At least once: a commit never passes a message that has not been handled. */
  get offsetToCommit(): number | undefined {
    return this.head?.queueOffset ?? this.nextOffset;
  }

  /** Drops what is waiting, and goes on with these messages. */
  moveTo(nextOffset: number | undefined, messages: readonly M[] = []): void {
    this.nextOffset = nextOffset;
    this.messages = messages;
    this.handledCount = 0;
  }

  /** Drops what is waiting, or all of it but the head, so that it is fetched again. */
  dropWaiting({ keepHead }: { keepHead: boolean }): void {
    const end = this.handledCount + (keepHead ? 1 : 0);
    this.moveTo(this.messages[end]?.queueOffset ?? this.nextOffset, this.messages.slice(this.handledCount, end));
  }

  /** If the cursor was moved meanwhile, the message is no longer the head, and nothing happens. */
  handled(message: M): void {
    if (this.head === message && ++this.handledCount === this.messages.length) this.moveTo(this.nextOffset);
  }
}

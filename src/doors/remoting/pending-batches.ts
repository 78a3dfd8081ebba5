import { JettisonError } from "../../api/index.js";

const MAX_MESSAGES = 250_000;

/** A message takes 22 bytes of a batch and many times that in memory until it is stored, so bytes are no bound. */
export class PendingBatches {
  private messages = 0;

  /** Throws BUSY, without calling `store`, if there is no room. */
  admit<Result>(messages: number, store: () => Promise<Result>): Promise<Result> {
    if (this.messages + messages > MAX_MESSAGES) {
      throw new JettisonError("BUSY", `Batches with ${this.messages} messages wait to be stored. Send again later.`);
    }
    const stored = store();
    this.messages += messages;
    return stored.finally(() => (this.messages -= messages));
  }
}

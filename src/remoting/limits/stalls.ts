import { GUARANTEED_BYTES } from "./byte-budget.js";

/** How long a peer may sit on memory that others need. Well under the 3 s after which a producer gives up. */
export const STALL_MS = 1000;
const MIN_PROGRESS_BYTES = 32 * 1024;

/** One direction of a connection. */
export interface Transfer {
  /** The memory that waits for the peer. */
  heldBytes: number;
  /** What the peer has yet to send or take before that memory is free. */
  leftBytes: number;
  /** Since the connection opened. */
  movedBytes: number;
}

/** The result tells whether the peer has since left a large transfer about where it is now. */
export function watchForStall(look: () => Transfer): () => boolean {
  const { heldBytes, leftBytes, movedBytes } = look();
  if (heldBytes <= GUARANTEED_BYTES) return () => false;
  const targetBytes = movedBytes + Math.min(leftBytes, MIN_PROGRESS_BYTES);
  return () => look().leftBytes > 0 && look().movedBytes < targetBytes;
}

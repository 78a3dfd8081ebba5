// What a restore needs to know to tell whether a store's offsets and changes are still those of a backup.
import * as v from "valibot";
import { aWholeNumber } from "../api/index.js";

const aCount = aWholeNumber(0);

/** The store from whose backup this one, or an ancestor, was restored. */
const ANCESTOR = v.object({
  id: v.string(),
  /** The two share the journal's changes up to this one, and the log below `endOffset`. */
  seq: aCount,
  endOffset: aCount,
  /** The restore applied the ancestor's removals up to this change. */
  throughSeq: aCount,
  /** It was given no later ones, so this store may have what the ancestor removed. */
  lacksRemovals: v.optional(v.boolean()),
});

/** The store went on without something that was durable, and that a backup may still have. */
const LOSS = v.variant("kind", [
  v.object({ kind: v.literal("journal") }),
  /** Other records have been written from here on. */
  v.object({ kind: v.literal("cut"), fromOffset: aCount }),
  /** After this change, a repair blanked out damaged records. */
  v.object({ kind: v.literal("blanked"), seq: aCount, belowOffset: aCount }),
]);

/** The lists are oldest first, and only grow. */
export const LINEAGE = v.object({
  id: v.string(),
  ancestors: v.optional(v.array(ANCESTOR), []),
  losses: v.optional(v.array(LOSS), []),
});

export type Lineage = v.InferOutput<typeof LINEAGE>;
export type Loss = v.InferOutput<typeof LOSS>;

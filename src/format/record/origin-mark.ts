import type * as Crypto from "node:crypto";
import { loadPackage } from "../../os/index.js";
import { ORIGIN_NAMED_MARK } from "./record-layout.js";

/** 52 bits of the name's SHA-256, so that nobody can pick a name whose deletion takes another topic's copies. */
export function originMarkOf(topic: string): number {
  const hash = loadPackage<typeof Crypto>("node:crypto", "UNSUPPORTED").createHash("sha256").update(topic);
  return ORIGIN_NAMED_MARK - 1 - Number.parseInt(hash.digest("hex").slice(0, 13), 16);
}

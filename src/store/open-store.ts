import { JettisonError } from "../api/index.js";
import type { BrokerAccess } from "./broker-access.js";
import { EmbeddedStore } from "./embedded-store.js";
import { accessTo } from "./engine-access.js";
import { openEngine } from "./open-engine.js";
import type { StoreOptions } from "./options.js";
import type { Store } from "./store.js";

const accesses = new WeakMap<Store, BrokerAccess>();

/** Opens the store in a directory, or makes one there, and recovers it. `store.recovery` tells what that took. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { engine, recovery } = await openEngine(options);
  const store = new EmbeddedStore(engine, recovery.report);
  accesses.set(store, accessTo(engine));
  return store;
}

export function brokerAccess(store: Store): BrokerAccess {
  const access = accesses.get(store);
  if (access !== undefined) return access;
  throw new JettisonError("INVALID_ARGUMENT", "That is not a store. Give what `await openStore(...)` returned.");
}

import { anObject, JettisonError, optionsOf, parseWith, quote } from "../api/index.js";
import { HOUR_MS, type Settings } from "../broker/index.js";
import { PERM_READ, PERM_WRITE } from "../format/index.js";
import { LISTEN_OPTIONS, type ListenOptions, parseNameServers } from "../remoting/index.js";
import type { Store, StoreOptions } from "../store/index.js";
import { BROKER_OPTIONS, type BrokerOptions } from "./options.js";

const DEFAULT_PORT = 10_911;
const PERMISSIONS = { "read-write": PERM_READ | PERM_WRITE, read: PERM_READ, write: PERM_WRITE };

export interface SortedOptions {
  settings: Settings;
  listen: ListenOptions & { port: number };
  storage: { store: Store } | StoreOptions;
}

/** Whatever is neither the broker's nor the listener's goes to the store, which refuses what it does not know. */
export function sortOptions(options: BrokerOptions = {}): SortedOptions {
  const given = Object.entries(parseWith(anObject<BrokerOptions>(), options));
  const those = (fits: (name: string) => boolean): BrokerOptions =>
    Object.fromEntries(given.filter(([name, value]) => value !== undefined && fits(name)));
  const own = those((name) => name in BROKER_OPTIONS);
  const listening = those((name) => name in LISTEN_OPTIONS);
  const others = those((name) => !(name in own || name in listening));

  const { namesrv = [], permission, ...checked } = parseWith(optionsOf(BROKER_OPTIONS), own);
  const { port = DEFAULT_PORT, ...listen } = parseWith(optionsOf(LISTEN_OPTIONS), listening);
  const settings: Settings = {
    ...checked,
    advertise: checked.advertise,
    nameServers: namesrv?.length === 0 ? [] : parseNameServers(namesrv),
    namesrvCredentials: checked.namesrvCredentials ?? listen.accounts?.find?.((account) => account?.admin),
    perm: PERMISSIONS[permission],
  };
  return { settings, listen: { ...listen, port }, storage: chooseStorage(others, listen) };
}

function chooseStorage(
  { store, ...options }: BrokerOptions,
  { logger, clock }: ListenOptions,
): SortedOptions["storage"] {
  const { dir, retentionMs = 72 * HOUR_MS } = options;
  if (store === undefined) {
    if (dir !== undefined) return { ...options, logger, clock, dir, retentionMs: retentionMs ?? undefined };
    throw new JettisonError("INVALID_ARGUMENT", "A broker needs a store. Give dir, or an open store.");
  }
  const [stray] = Object.keys(options);
  if (stray === undefined) return { store };
  const remedy = "Give store options to openStore.";
  throw new JettisonError("INVALID_ARGUMENT", `A broker around an open store has no option ${quote(stray)}. ${remedy}`);
}

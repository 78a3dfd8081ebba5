import { JettisonError, quote } from "../../api/index.js";
import type { Disk } from "../../os/index.js";

/** RocketMQ 5 makes `rocksdbstore/` in every store, so only these show that RocksDB holds something we would miss. */
const ROCKSDB_DIRECTORIES = [
  ...["consumequeue", "consumequeue_rocksdb"],
  ...["topics", "subscriptionGroups", "consumerOffsets", "metadata", "rdb"].map((name) => `config/${name}`),
];

/** RocketMQ has other kinds of store than the one that we serve. */
export function refuseOtherStores(disk: Disk, root: string): void {
  const names = (disk.list(root) ?? []).map(({ name }) => name);
  const unsupported = (kind: string, sign: string): JettisonError =>
    new JettisonError(
      "UNSUPPORTED_STORE",
      `${quote(root)} is a ${kind} store (it has ${quote(sign)}). Jettison serves only RocketMQ's default, file-based store.`,
    );
  const dledger = names.find((name) => name.startsWith("dledger-"));
  if (dledger !== undefined) throw unsupported("DLedger", dledger);
  if (names.includes("epochFileCheckpoint")) throw unsupported("controller-mode", "epochFileCheckpoint");
  const rocksdb = ROCKSDB_DIRECTORIES.find((path) => disk.stat(`${root}/${path}/CURRENT`)?.isDirectory === false);
  if (rocksdb !== undefined) throw unsupported("RocksDB", `${rocksdb}/CURRENT`);
}

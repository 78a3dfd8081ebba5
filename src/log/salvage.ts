import { relative } from "node:path";
import { type MappedFileQueue, segmentName } from "../mapped/index.js";
import { withFileAsync, writeDurably } from "../os/index.js";
import type { Environment } from "./environment.js";

const CHUNK_BYTES = 1024 * 1024;

type Place = Pick<Environment, "disk" | "paths">;

// A piece of the log is kept in a directory named for its first offset, in sparse files that have the log's own names
// and positions. So whatever can read the log can read the piece.
export function salvageStartOf(directoryName: string): number | undefined {
  const [, offset] = /^log-(\d{1,16})-\d+$/.exec(directoryName) ?? [];
  return offset === undefined ? undefined : Number(offset);
}

/** Durably copies ranges of the log, each within one file. Returns the copy's path from the store's root. */
export async function salvageLog(
  env: Place,
  files: MappedFileQueue,
  ranges: readonly (readonly [start: number, end: number])[],
): Promise<string> {
  const { disk, paths } = env;
  const directory = freePath(env, `log-${ranges[0]![0]}`);
  disk.makeDirectory(directory);
  for (const [start, end] of ranges) {
    const base = files.baseOf(start);
    await withFileAsync(disk, `${directory}/${segmentName(base)}`, "create", (file) => {
      for (let offset = start; offset < end; offset += CHUNK_BYTES) {
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - offset));
        files.readInto(chunk, offset);
        file.write(chunk, offset - base);
      }
      return file.sync();
    });
  }
  for (const path of [directory, paths.salvage]) await disk.syncDirectory(path);
  return relative(paths.root, directory);
}

/** Durably copies a damaged table or journal before it is replaced. Returns the copy's path from the store's root. */
export async function salvageFile(env: Place, path: string): Promise<string> {
  const { disk, paths } = env;
  const copy = freePath(env, relative(paths.root, path).replaceAll("/", "-"));
  await writeDurably(disk, copy, disk.readFile(path) ?? Buffer.alloc(0));
  await disk.syncDirectory(paths.salvage);
  return relative(paths.root, copy);
}

function freePath({ disk, paths }: Place, stem: string): string {
  for (let number = 1; ; number++) {
    const path = `${paths.salvage}/${stem}-${number}`;
    if (disk.stat(path) === undefined) return path;
  }
}

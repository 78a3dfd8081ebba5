import { relative } from "node:path";
import { segmentName } from "../mapped/index.js";
import { withFileAsync, writeDurably } from "../os/index.js";
import type { Core } from "../store/core.js";

const CHUNK_BYTES = 1024 * 1024;

// A piece of the log is kept in a directory named for its first offset, in sparse files that have the log's own names
// and positions. So whatever can read the log can read the piece.
export function salvageStartOf(directoryName: string): number | undefined {
  const [, offset] = /^log-(\d{1,16})-\d+$/.exec(directoryName) ?? [];
  return offset === undefined ? undefined : Number(offset);
}

/** Durably copies ranges of the log, each within one file. Returns the copy's path from the store's root. */
export async function salvageLog(
  core: Core,
  ranges: readonly (readonly [start: number, end: number])[],
): Promise<string> {
  const { disk, log, paths, settings } = core;
  const directory = freePath(core, `log-${ranges[0]![0]}`);
  disk.makeDirectory(directory);
  for (const [start, end] of ranges) {
    const base = log.files.baseOf(start);
    await withFileAsync(disk, `${directory}/${segmentName(base)}`, "create", (file) => {
      for (let offset = start; offset < end; offset += CHUNK_BYTES) {
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - offset));
        log.files.readInto(chunk, offset);
        file.write(chunk, offset - base);
      }
      return file.sync();
    });
  }
  for (const path of [directory, paths.salvage]) await disk.syncDirectory(path);
  return relative(settings.root, directory);
}

/** Durably copies a damaged table or journal before it is replaced. Returns the copy's path from the store's root. */
export async function salvageFile(core: Core, path: string): Promise<string> {
  const { disk, paths, settings } = core;
  const copy = freePath(core, relative(settings.root, path).replaceAll("/", "-"));
  await writeDurably(disk, copy, disk.readFile(path) ?? Buffer.alloc(0));
  await disk.syncDirectory(paths.salvage);
  return relative(settings.root, copy);
}

function freePath({ disk, paths }: Core, stem: string): string {
  for (let number = 1; ; number++) {
    const path = `${paths.salvage}/${stem}-${number}`;
    if (disk.stat(path) === undefined) return path;
  }
}

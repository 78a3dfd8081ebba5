// Linux caches a file in folios: aligned runs of one or more pages. A mapped write to one byte needs disk blocks for
// its whole folio, so reserving less could still end in SIGBUS on a full disk.
import type { Disk } from "../os/index.js";

/** The smallest page of any system, and the largest folio that goes with it. A disk says if its own are larger. */
export const PAGE_BYTES = 4096;
export const FOLIO_BYTES = 2 * 1024 * 1024;

type CacheSizes = Pick<Disk, "pageBytes" | "folioBytes">;

/** The start and end of the whole folios that cover a range of a file. */
export function alignedToFolios(
  { folioBytes = FOLIO_BYTES }: CacheSizes,
  position: number,
  lengthBytes: number,
  fileSizeBytes: number,
): [number, number] {
  const start = Math.floor(position / folioBytes) * folioBytes;
  return [start, Math.min(Math.ceil((position + lengthBytes) / folioBytes) * folioBytes, fileSizeBytes)];
}

/**
 * Where a queue file's reservation must end. Read-ahead begins a file with single pages and grows its folios from there,
 * so a power of two covers them, and an idle queue takes one page of disk and not a whole folio.
 */
export function reservedEndFor(
  { pageBytes = PAGE_BYTES, folioBytes = FOLIO_BYTES }: CacheSizes,
  end: number,
  fileSizeBytes: number,
): number {
  const unitBytes = Math.min(folioBytes, Math.max(pageBytes, 2 ** Math.ceil(Math.log2(end))));
  return Math.min(Math.ceil(end / unitBytes) * unitBytes, fileSizeBytes);
}

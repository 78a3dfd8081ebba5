/**
 * Linux may cache a file in aligned runs of up to this size, and a mapped write to one byte needs disk blocks for its
 * whole run. Reserving less could still end in SIGBUS on a full disk.
 */
export const FOLIO_BYTES = 2 * 1024 * 1024;
export const PAGE_BYTES = 4096;

/** The start and end of the whole folios that cover a range of a file. */
export function alignedToFolios(position: number, lengthBytes: number, fileSizeBytes: number): [number, number] {
  const start = Math.floor(position / FOLIO_BYTES) * FOLIO_BYTES;
  return [start, Math.min(Math.ceil((position + lengthBytes) / FOLIO_BYTES) * FOLIO_BYTES, fileSizeBytes)];
}

/**
 * Where a queue file's reservation must end. Read-ahead begins a file with single pages and grows its folios from there,
 * so a power of two covers them, and an idle queue takes one page of disk and not a whole folio.
 */
export function reservedEndFor(end: number, fileSizeBytes: number): number {
  const unitBytes = Math.min(FOLIO_BYTES, Math.max(PAGE_BYTES, 2 ** Math.ceil(Math.log2(end))));
  return Math.min(Math.ceil(end / unitBytes) * unitBytes, fileSizeBytes);
}

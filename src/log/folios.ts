/**
 * Linux may cache a file in aligned runs of up to this size, and a mapped write to one byte needs disk blocks for its
 * whole run. Reserving less could still end in SIGBUS on a full disk.
 */
export const FOLIO_BYTES = 2 * 1024 * 1024;

/** The start and end of the whole folios that cover a range of a file. */
export function alignedToFolios(position: number, lengthBytes: number, fileSizeBytes: number): [number, number] {
  const start = Math.floor(position / FOLIO_BYTES) * FOLIO_BYTES;
  return [start, Math.min(Math.ceil((position + lengthBytes) / FOLIO_BYTES) * FOLIO_BYTES, fileSizeBytes)];
}

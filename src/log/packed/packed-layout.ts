// A packed log file: a header, the stretches ("runs") of the log that it keeps, a table of those, and a trailer.
// docs/on-disk-format.md has the bytes. What lies between two runs is a gap, and reads as zeros.
import { crc32 } from "node:zlib";
import { RecordCursor, Region, viewOf } from "../../format/index.js";
import type { OpenFile } from "../../os/index.js";

const PACKED_VERSION = 1;
const MAGIC = Buffer.from("JTSNPACK");
export const HEADER_BYTES = MAGIC.length + 4;
/** Where a run starts in the unpacked file, and its length. In the packed file, the runs lie back to back. */
export const ROW_BYTES = 8;
/** The number of runs, the CRC-32 of the table with that number, and the magic again. */
export const TRAILER_BYTES = 8 + MAGIC.length;

export function encodeHeader(): Buffer {
  const header = Buffer.concat([MAGIC], HEADER_BYTES);
  header.writeUInt32BE(PACKED_VERSION, MAGIC.length);
  return header;
}

/** `runs` has each run's start and length in turn. */
export function encodeTable(runs: readonly number[]): Buffer {
  const table = Buffer.alloc(4 * runs.length + TRAILER_BYTES);
  const view = viewOf(table);
  runs.forEach((value, index) => view.setUint32(4 * index, value));
  const crcAt = table.writeUInt32BE(runs.length / 2, 4 * runs.length);
  MAGIC.copy(table, table.writeUInt32BE(crc32(table.subarray(0, crcAt)), crcAt));
  return table;
}

export function hasPackedHeader(file: OpenFile): boolean {
  return readAt(file, 0, MAGIC.length).equals(MAGIC);
}

/** Where each kept stretch of one log file lies. A "place" is counted from the start of the unpacked file. */
export class PackedLayout {
  /** The run that was found last. Readers mostly want it or the next. */
  private lastRun = 0;

  constructor(
    /** The length of the packed file. */
    readonly sizeBytes: number,
    private readonly places: Uint32Array,
    private readonly lengths: Uint32Array,
    private readonly positions: Uint32Array,
    /** Its header or its table cannot be read. Without a table, the runs are the records that could be found. */
    readonly isDamaged: boolean,
  ) {}

  /** Undefined if the file is an ordinary one that was cut short. Either end tells, so that one flipped bit loses nothing. */
  static read(file: OpenFile, baseOffset: number): PackedLayout | undefined {
    const { sizeBytes } = file.stat();
    const table = readTable(file, sizeBytes);
    const hasHeader = hasPackedHeader(file);
    if (table === undefined) return hasHeader ? findRecords(file, sizeBytes, baseOffset) : undefined;
    const version = readAt(file, MAGIC.length, 4).readUInt32BE();
    // A later version comes with a later journal, which is refused first. So here another number is damage.
    const isDamaged = !hasHeader || version !== PACKED_VERSION;
    const column = (): Uint32Array => new Uint32Array(table.byteLength / ROW_BYTES);
    const [places, lengths, positions] = [column(), column(), column()];
    for (let run = 0, position = HEADER_BYTES; run < places.length; position += lengths[run++]!) {
      places[run] = table.getUint32(run * ROW_BYTES);
      lengths[run] = table.getUint32(run * ROW_BYTES + 4);
      positions[run] = position;
    }
    return new PackedLayout(sizeBytes, places, lengths, positions, isDamaged);
  }

  get runs(): number {
    return this.places.length;
  }

  /** Where this stretch lies in the file. Undefined unless all of it is kept. */
  positionOf(place: number, lengthBytes: number): number | undefined {
    const run = this.runFrom(place);
    const into = place - (this.places[run] ?? Infinity);
    return into >= 0 && into + lengthBytes <= this.lengths[run]! ? this.positions[run]! + into : undefined;
  }

  /** The first place from here on that is kept. */
  nextKept(place: number): number | undefined {
    const start = this.places[this.runFrom(place)];
    return start === undefined ? undefined : Math.max(start, place);
  }

  /** Visits what is kept of a stretch, in order: how far into the stretch it starts, where it lies, and its length. */
  forEachKept(place: number, lengthBytes: number, visit: (at: number, position: number, bytes: number) => void): void {
    const end = place + lengthBytes;
    for (let run = this.runFrom(place); run < this.places.length && this.places[run]! < end; run++) {
      const runPlace = this.places[run]!;
      const start = Math.max(place, runPlace);
      visit(
        start - place,
        this.positions[run]! + start - runPlace,
        Math.min(end, runPlace + this.lengths[run]!) - start,
      );
    }
  }

  /** The first run that ends after this place. */
  private runFrom(place: number): number {
    const { places, lengths } = this;
    const endsAfter = (run: number): boolean => run >= places.length || places[run]! + lengths[run]! > place;
    const next = this.lastRun + 1;
    if (!endsAfter(this.lastRun) && endsAfter(next)) return (this.lastRun = next);
    let [low, high] = [0, places.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (endsAfter(middle)) high = middle;
      else low = middle + 1;
    }
    return (this.lastRun = low);
  }
}

function readAt(file: OpenFile, position: number, lengthBytes: number): Buffer {
  const bytes = Buffer.alloc(lengthBytes);
  file.read(bytes, position);
  return bytes;
}

function readTable(file: OpenFile, sizeBytes: number): DataView | undefined {
  if (sizeBytes < HEADER_BYTES + TRAILER_BYTES) return undefined;
  const trailer = readAt(file, sizeBytes - TRAILER_BYTES, TRAILER_BYTES);
  const tableBytes = trailer.readUInt32BE(0) * ROW_BYTES;
  const tableAt = sizeBytes - TRAILER_BYTES - tableBytes;
  if (!trailer.subarray(8).equals(MAGIC) || tableAt < HEADER_BYTES) return undefined;
  const checked = readAt(file, tableAt, tableBytes + 4);
  return crc32(checked) === trailer.readUInt32BE(4) ? viewOf(checked.subarray(0, tableBytes)) : undefined;
}

/** Each record has its own offset and size, so a lost table loses no message. It does lose those that were erased. */
function findRecords(file: OpenFile, sizeBytes: number, baseOffset: number): PackedLayout {
  const bytes = readAt(file, 0, sizeBytes);
  const record = new RecordCursor(new Region(bytes));
  const [places, lengths, positions]: [number[], number[], number[]] = [[], [], []];
  for (let position = HEADER_BYTES, leastPlace = 0; position < sizeBytes;) {
    const isRecord = record.moveTo(position, sizeBytes) && record.bodyCrcHolds();
    const place = isRecord ? record.physicalOffset - baseOffset : -1;
    if (place >= leastPlace && place < 2 ** 31) {
      places.push(place);
      lengths.push(record.sizeBytes);
      positions.push(position);
      leastPlace = place + record.sizeBytes;
      position += record.sizeBytes;
    } else position += 1;
  }
  return new PackedLayout(
    sizeBytes,
    Uint32Array.from(places),
    Uint32Array.from(lengths),
    Uint32Array.from(positions),
    true,
  );
}

import { runInNewContext } from "node:vm";
import { errorMessage, JettisonError } from "../api/index.js";
import { systemClock } from "./clock.js";
import { C, libc, putPlaceholder } from "./libc.js";
import { loadPackage } from "./load-package.js";
import { mapFailure, type Mapper, type MapRequest, type Region } from "./system-mapping.js";

const PACKAGE = "@riaskov/mmap-io";
/** The addon reads sizes as 32-bit integers, and would wrap a larger one. */
const MAX_SIZE_BYTES = 2 ** 31 - 1;

interface MmapIo {
  map(sizeBytes: number, protection: number, flags: number, fd: number): Buffer;
}

type Transfer = (this: ArrayBufferLike, newLengthBytes: number) => ArrayBuffer;

let loaded: Mapper | undefined;

/** Maps with the mmap-io addon. It has no call to unmap, but does so when a mapping's ArrayBuffer is detached. */
export function loadMmapIoMapper(): Mapper {
  if (loaded) return loaded;
  const addon = loadAddon();
  const transfer = findTransfer();
  return (loaded = (request) => regionOf(map(addon, request), transfer));
}

function loadAddon(): MmapIo {
  // The addon's loader takes the host program's flags, such as --dir or --debug, for its own.
  const { argv } = process;
  process.argv = argv.slice(0, 2);
  try {
    const remedy = `Run "npm install ${PACKAGE}", which needs Node 20 or 22 and a C++ compiler, or use the default mapper, libc.`;
    return loadPackage(PACKAGE, "MAPPER_UNAVAILABLE", { remedy });
  } finally {
    process.argv = argv;
  }
}

/** Node 20 keeps ArrayBuffer's `transfer` behind a V8 flag, which takes effect in contexts made after it is set. */
function findTransfer(): Transfer {
  const { transfer } = ArrayBuffer.prototype as { transfer?: Transfer };
  if (transfer) return transfer;
  // Loaded only here, since it takes milliseconds.
  loadPackage<typeof import("node:v8")>("node:v8", "UNSUPPORTED").setFlagsFromString("--harmony-rab-gsab-transfer");
  return runInNewContext("ArrayBuffer.prototype.transfer") as Transfer;
}

function map(addon: MmapIo, request: MapRequest): Buffer {
  if (request.sizeBytes > MAX_SIZE_BYTES) {
    const message = `The mmap-io mapper cannot map ${request.path}: it is 2 GiB or larger. Use the libc mapper.`;
    throw new JettisonError("MAPPING_LIMIT", message);
  }
  try {
    return addon.map(request.sizeBytes, request.protection, C.MAP_SHARED, request.fd);
  } catch (error) {
    const errno = /^mmap failed, (\d+)$/.exec(errorMessage(error))?.[1];
    throw errno ? mapFailure(Number(errno), request) : error;
  }
}

function regionOf(memory: Buffer, transfer: Transfer): Region {
  const address = Number(libc().koffi.address(memory));
  return {
    address,
    view: (position, lengthBytes) => memory.subarray(position, position + lengthBytes),
    async unmap() {
      transfer.call(memory.buffer, 0);
      // Node runs the addon's finalizer, which calls munmap, ahead of the next turn's immediates.
      await systemClock.nextTurn();
    },
    unmapNow() {
      // The finalizer will unmap this address range later, so the range must not be given to another file before then.
      // If the placeholder fails, the file stays for that one turn.
      putPlaceholder(address, memory.length);
      transfer.call(memory.buffer, 0);
    },
  };
}

import { constants } from "node:os";
import { isMainThread } from "node:worker_threads";
import { background } from "./lanes.js";
import { C, callOnPool, libc, putPlaceholder, systemError } from "./libc.js";
import { mapFailure, type MapRequest, type Region } from "./system-mapping.js";

/** Maps with mmap(2). */
export function libcMapper(request: MapRequest): Region {
  return isMainThread ? map(request) : mapInWorker(request);
}

function map(request: MapRequest, fixedAddress = 0): Region {
  const { koffi, mmap, munmap } = libc();
  const { path, fd, sizeBytes, protection } = request;
  const address = mmap(
    fixedAddress,
    sizeBytes,
    protection,
    C.MAP_SHARED | (fixedAddress === 0 ? 0 : C.MAP_FIXED),
    fd,
    0,
  );
  if (address === -1) throw mapFailure(koffi.errno(), request);
  return {
    address,
    view: (position, lengthBytes) => Buffer.from(koffi.view(BigInt(address + position), lengthBytes)),
    async unmap() {
      const errno = await background.run(() => callOnPool(munmap, address, sizeBytes));
      if (errno !== undefined) throw systemError(errno, "munmap", path);
    },
    unmapNow() {
      if (munmap(address, sizeBytes) === -1) throw systemError(koffi.errno(), "munmap", path);
    },
  };
}

/** Invariant: a range is in here while a file is mapped over it, or the garbage collector would unmap the file. */
const rangesInUse = new Set<ArrayBuffer>();
/** By size. Without reuse, thousands could pile up between two collections, and each counts as a mapping. */
const spareRanges = new Map<number, WeakRef<ArrayBuffer>[]>();

/**
 * A terminated worker runs no more code, so its mappings would last as long as the process. But V8 reserves a range of
 * addresses for a resizable ArrayBuffer's greatest length, and unmaps that range when the thread ends. So a worker
 * maps each file over such a range.
 */
function mapInWorker(request: MapRequest): Region {
  const { path, sizeBytes } = request;
  const spares = spareRanges.get(sizeBytes) ?? [];
  spareRanges.set(sizeBytes, spares);
  const range = takeRange(spares, request);
  const region = map(request, Number(libc().koffi.address(range)));
  rangesInUse.add(range);
  const unmapNow = (): void => {
    if (!putPlaceholder(region.address, sizeBytes)) throw systemError(libc().koffi.errno(), "mmap", path);
    rangesInUse.delete(range);
    spares.push(new WeakRef(range));
  };
  // Not on the pool: the thread could end meanwhile, and the addresses go to something else.
  return { ...region, unmapNow, unmap: async () => unmapNow() };
}

function takeRange(spares: WeakRef<ArrayBuffer>[], request: MapRequest): ArrayBuffer {
  let range: ArrayBuffer | undefined;
  while (range === undefined && spares.length > 0) range = spares.pop()!.deref();
  try {
    return range ?? new ArrayBuffer(1, { maxByteLength: request.sizeBytes });
  } catch {
    throw mapFailure(constants.errno.ENOMEM, request);
  }
}

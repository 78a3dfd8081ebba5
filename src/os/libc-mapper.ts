import { background } from "./lanes.js";
import { C, callOnPool, libc, systemError } from "./libc.js";
import { mapFailure, type MapRequest, type Region } from "./system-mapping.js";

/** Maps with mmap(2), and unmaps with munmap(2). */
export function libcMapper(request: MapRequest): Region {
  const { koffi, mmap, munmap } = libc();
  const { path, fd, sizeBytes, protection } = request;
  const address = mmap(0, sizeBytes, protection, C.MAP_SHARED, fd, 0);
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

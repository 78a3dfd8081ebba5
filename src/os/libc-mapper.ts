import { background } from "./lanes.js";
import { C, callOnPool, libc, systemError } from "./libc.js";
import { mapFailure, type MapRequest, type Region } from "./system-mapping.js";

/** Maps with mmap(2), and unmaps with munmap(2). */
export function libcMapper(request: MapRequest): Region {
  const { koffi, mmap } = libc();
  const address = mmap(0, request.sizeBytes, request.protection, C.MAP_SHARED, request.fd, 0);
  if (address === -1) throw mapFailure(koffi.errno(), request);
  return new LibcRegion(address, request.sizeBytes, request.path);
}

class LibcRegion implements Region {
  constructor(
    readonly address: number,
    private readonly sizeBytes: number,
    private readonly path: string,
  ) {}

  view(position: number, lengthBytes: number): Buffer {
    return Buffer.from(libc().koffi.view(BigInt(this.address + position), lengthBytes));
  }

  async unmap(): Promise<void> {
    const errno = await background.run(() => callOnPool(libc().munmap, this.address, this.sizeBytes));
    if (errno !== undefined) throw systemError(errno, "munmap", this.path);
  }

  unmapNow(): void {
    const { koffi, munmap } = libc();
    if (munmap(this.address, this.sizeBytes) === -1) throw systemError(koffi.errno(), "munmap", this.path);
  }
}

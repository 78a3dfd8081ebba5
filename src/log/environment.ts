import type { Logger } from "../api/index.js";
import type { IndexGeometry, Paths } from "../format/index.js";
import type { MappingPool } from "../mapped/index.js";
import type { Clock, Disk, Health, SpaceReserve } from "../os/index.js";

/** Where a store runs. It has nothing of what the store holds, and each part picks from it what it uses. */
export interface Environment {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly pool: MappingPool;
  readonly paths: Paths;
  readonly readOnly: boolean;
  readonly health: Health;
  readonly reserve: SpaceReserve;
}

/** The size of each kind of file. It is fixed once a store has such a file. */
export interface FileSizes {
  commitLog: number;
  queue: number;
  ext: number;
  index: IndexGeometry;
}

import type { Logger } from "../api/index.js";
import type { Clock } from "../os/index.js";
import type { Rooms } from "../store/index.js";
import type { ReadPositions } from "./read-positions.js";
import type { Registrar } from "./registrar.js";
import type { Settings } from "./settings.js";
import type { Traffic } from "./traffic.js";

/** What the functions of this room pick from. */
export interface BrokerParts extends Pick<Rooms, "catalog" | "topicAdmin" | "groupOffsets" | "deletions" | "idle"> {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly positions: ReadPositions;
  readonly registrar: Registrar;
  readonly traffic: Traffic;
}

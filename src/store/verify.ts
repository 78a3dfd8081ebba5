import type { VerifyReport } from "../api/index.js";
import { inspect } from "../inspection/index.js";
import type { InspectOptions } from "./inspection-types.js";

/** Checks every record, queue entry, index entry and table. It takes no lock and changes nothing. */
export async function verifyStore(options: InspectOptions): Promise<VerifyReport> {
  return (await inspect(options)).report;
}

import { unwatched, within } from "../../os/index.js";
import { type Command, type ExtensionName, extensionRequest, type Request } from "../../remoting/index.js";
import type { Context } from "../context.js";

/** These take as long as the broker's log is large, so no time limit fits them. */
export const READS_WHOLE_LOG: ReadonlySet<ExtensionName> = new Set(["ERASE_BY_KEY", "BACKUP", "AUDIT"]);

const LONGEST_WAIT_MS = 7 * 24 * 3_600_000;
/** Well within the time after which a server closes a silent connection. */
const PROBE_INTERVAL_MS = 15_000;

/** Waits for the reply for as long as the broker answers other requests within `timeoutMs`. */
export async function callPatiently(
  { remoting, clock }: Pick<Context, "remoting" | "clock">,
  address: string,
  request: Request,
  timeoutMs: number,
): Promise<Command> {
  const reply = unwatched(remoting.call(address, request, LONGEST_WAIT_MS));
  for (;;) {
    const response = await within(clock, PROBE_INTERVAL_MS, reply);
    if (response !== undefined) return response;
    await remoting.request(address, extensionRequest("ABOUT", {}), timeoutMs);
  }
}

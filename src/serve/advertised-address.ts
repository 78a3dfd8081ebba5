import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { JettisonError, quote } from "../api/index.js";
import { LOOPBACK_HOST, parseAddress } from "../remoting/index.js";

const WILDCARDS = new Set(["0.0.0.0", "::"]);

/** Where clients are told to find the broker. What is undefined comes from the listening socket. */
export interface Advertised {
  host?: string;
  /** Records and message ids have no room for a name. */
  ip?: string | undefined;
  port?: number | undefined;
}

export async function resolveAdvertised(advertise: string | undefined): Promise<Advertised> {
  if (advertise === undefined) return {};
  const host = isIP(advertise) === 0 ? parseAddress(advertise, 1).host : advertise;
  const port = isIP(advertise) === 0 && /:\d+$/.test(advertise) ? parseAddress(advertise).port : undefined;
  if (WILDCARDS.has(host)) {
    throw new JettisonError("INVALID_ARGUMENT", `No client can connect to ${quote(host)}. Advertise a real address.`);
  }
  // A name may resolve for clients and not here, as outside and inside a container.
  const found = await lookup(host, { all: true }).catch(() => []);
  return { host, port, ip: (found.find(({ family }) => family === 4) ?? found[0])?.address };
}

/** An address of this machine at which a socket bound to `boundIp` can be reached. */
export function reachableIp(boundIp: string): string {
  if (!WILDCARDS.has(boundIp)) return boundIp;
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.find((entry) => entry?.family === "IPv4" && !entry.internal)?.address ?? LOOPBACK_HOST;
}

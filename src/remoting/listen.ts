import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { BlockList, type AddressInfo, type Server } from "node:net";
import { errorCode, errorMessage, JettisonError, quote } from "../api/index.js";
import { formatAddress } from "./address.js";

export const LOOPBACK_HOST = "127.0.0.1";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

const REMEDIES: Partial<Record<string, string>> = {
  EADDRINUSE: "the port is in use. Stop what is using it, or choose another port.",
  EACCES: "this user may not use that port. Choose one above 1023.",
  EADDRNOTAVAIL: "this machine has no such address.",
};

/** The address to bind. Names are resolved first, so that what is judged is what is bound. */
export async function resolveListenHost(host: string): Promise<{ ip: string; loopback: boolean }> {
  try {
    const { address, family } = await lookup(host);
    return { ip: address, loopback: LOOPBACK.check(address, family === 6 ? "ipv6" : "ipv4") };
  } catch (cause) {
    throw new JettisonError("LISTEN_FAILED", `Cannot listen on ${quote(host)}: the name is unknown.`, { cause });
  }
}

/** Returns the port, which is a free one if 0 was asked for. */
export async function listen(server: Server, ip: string, port: number): Promise<number> {
  try {
    await once(server.listen({ host: ip, port, backlog: 1024 }), "listening");
  } catch (cause) {
    const reason = REMEDIES[errorCode(cause) ?? ""] ?? errorMessage(cause);
    throw new JettisonError("LISTEN_FAILED", `Cannot listen on ${formatAddress(ip, port)}: ${reason}`, { cause });
  }
  return (server.address() as AddressInfo).port;
}

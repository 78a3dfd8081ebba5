import ipaddr from "ipaddr.js";
import { JettisonError, quote } from "../api/index.js";

export const IPV4_HOST_BYTES = 8;
export const IPV6_HOST_BYTES = 20;

/** An address and port, in each form that records and message ids need. */
export interface Host {
  /** 4 or 16 address bytes, then a 4-byte port, as big-endian words: those are quick to copy and compare. */
  readonly words: readonly number[];
  readonly hex: string;
  readonly text: string;
}

/** An IPv4 address that a dual-stack socket reports in IPv6 form becomes IPv4 again. */
export function makeHost(address: string, port: number): Host {
  if (!ipaddr.isValid(address)) {
    throw new JettisonError("INVALID_ARGUMENT", `${quote(address)} is not an IP address. Give one such as 127.0.0.1.`);
  }
  const bytes = Buffer.from([...ipaddr.process(address).toByteArray(), 0, 0, 0, 0]);
  bytes.writeInt32BE(port, bytes.length - 4);
  return hostFromBytes(bytes);
}

export function hostFromBytes(source: Uint8Array): Host {
  const bytes = Buffer.from(source);
  const address = ipaddr.fromByteArray([...bytes.subarray(0, -4)]).toString();
  const port = bytes.readInt32BE(bytes.length - 4);
  return {
    words: Array.from({ length: bytes.length / 4 }, (_, index) => bytes.readInt32BE(index * 4)),
    hex: bytes.toString("hex").toUpperCase(),
    text: bytes.length === IPV6_HOST_BYTES ? `[${address}]:${port}` : `${address}:${port}`,
  };
}

/** Few hosts write many records, and formatting an address costs more than decoding the rest of a record. */
const recentHosts = new Array<Host | undefined>(256).fill(undefined);

export function readHost(view: DataView, at: number, lengthBytes: number): Host {
  const slot = (view.getInt32(at + lengthBytes - 8) ^ view.getInt32(at + lengthBytes - 4)) & 0xff;
  const recent = recentHosts[slot];
  if (recent !== undefined && isHostAt(recent, view, at, lengthBytes)) return recent;
  return (recentHosts[slot] = hostFromBytes(new Uint8Array(view.buffer, view.byteOffset + at, lengthBytes)));
}

function isHostAt({ words }: Host, view: DataView, at: number, lengthBytes: number): boolean {
  if (words.length * 4 !== lengthBytes) return false;
  for (let index = 0; index < words.length; index++) if (words[index] !== view.getInt32(at + index * 4)) return false;
  return true;
}

/** Returns the position after the host. */
export function writeHost(view: DataView, at: number, { words }: Host): number {
  for (let index = 0; index < words.length; index++) view.setInt32(at + index * 4, words[index]!);
  return at + words.length * 4;
}

import { JettisonError, quote } from "../errors.js";
import { type Host, hostFromBytes } from "./host.js";

const hex = (value: number, digits: number): string => value.toString(16).toUpperCase().padStart(digits, "0");

// Neighbouring records share all but their last three digits, so an id is one join of two ready-made strings.
const LOW_RANGE = 4096;
const LOW_DIGITS = Array.from({ length: LOW_RANGE }, (_, value) => hex(value, 3));
let last = { host: undefined as Host | undefined, high: 0, prefix: "" };

/** RocketMQ's offset message id: address, port and physical offset, in upper-case hexadecimal. */
export function messageId(host: Host, physicalOffset: number): string {
  const high = Math.floor(physicalOffset / LOW_RANGE);
  if (last.high !== high || last.host !== host) last = { host, high, prefix: host.hex + hex(high, 13) };
  return last.prefix + LOW_DIGITS[physicalOffset - high * LOW_RANGE]!;
}

export function parseMessageId(id: unknown): { host: Host; physicalOffset: number } {
  if (typeof id !== "string" || !/^([0-9a-f]{32}|[0-9a-f]{56})$/i.test(id)) {
    throw new JettisonError(
      "INVALID_ARGUMENT",
      `${quote(id)} is not a message id. Give the msgId of a message: 32 or 56 hexadecimal digits.`,
    );
  }
  return { host: hostFromBytes(Buffer.from(id.slice(0, -16), "hex")), physicalOffset: parseInt(id.slice(-16), 16) };
}

import { JettisonError, type Logger, quote } from "../api/index.js";
import type { Clock } from "../os/index.js";
import { DEFAULT_IDLE_TIMEOUT_MS } from "./connection.js";
import { DEFAULT_MAX_FRAME_BYTES } from "./frames/frame.js";
import type { Account } from "./signing.js";

export interface ServerLimits {
  /** A larger frame closes its connection. Default 16 MiB. */
  maxFrameBytes: number;
  /** Further connections are closed at once. Default 10,000. */
  maxConnections: number;
  /** Requests being read or handled, and replies being sent. Beyond this, reading waits. Default 256 MiB. */
  maxInFlightBytes: number;
  /** The same for each connection. Default 32 MiB. */
  maxInFlightBytesPerConnection: number;
  /** A connection with no frame in either direction for this long is closed. Default 120 s. */
  idleTimeoutMs: number;
}

/** What the name server and the broker both take. */
export interface ListenOptions {
  /** Default 127.0.0.1. */
  host?: string | undefined;
  /** 0 picks a free port. */
  port?: number | undefined;
  /** If given, every request must be signed by one of these. */
  accounts?: readonly Account[] | undefined;
  /** Allows a host other than loopback without accounts. Whoever can connect can then delete every topic. */
  allowAnonymous?: boolean | undefined;
  /** Serves /metrics and /health over HTTP on the same host. 0 picks a free port. Default: off. */
  metricsPort?: number | undefined;
  limits?: { [Name in keyof ServerLimits]?: number | undefined } | undefined;
  logger?: Logger | undefined;
  clock?: Clock | undefined;
}

const MIB = 1024 * 1024;
const DEFAULT_LIMITS: ServerLimits = {
  maxFrameBytes: DEFAULT_MAX_FRAME_BYTES,
  maxConnections: 10_000,
  maxInFlightBytes: 256 * MIB,
  maxInFlightBytesPerConnection: 32 * MIB,
  idleTimeoutMs: DEFAULT_IDLE_TIMEOUT_MS,
};

export function resolveLimits(given: ListenOptions["limits"]): ServerLimits {
  const limits = { ...DEFAULT_LIMITS };
  for (const [name, value] of Object.entries(given ?? {}) as [keyof ServerLimits, number | undefined][]) {
    if (!Object.hasOwn(limits, name)) {
      const known = Object.keys(limits).join(", ");
      throw new JettisonError("INVALID_ARGUMENT", `There is no limit ${quote(name)}. The limits are ${known}.`);
    }
    limits[name] = positiveInteger(name, value ?? limits[name]);
  }
  return limits;
}

export function positiveInteger(name: string, value: unknown): number {
  if (typeof value === "number" && Number.isSafeInteger(value) && value > 0) return value;
  throw new JettisonError("INVALID_ARGUMENT", `${name} must be a whole number above 0, not ${quote(value)}.`);
}

// Sockets and the store's files draw on one limit, which is the process's. So all its servers share this count.
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";

/** For the store's files, Node itself, the metrics ports and the links to name servers. */
const KEPT_DESCRIPTORS = 256;

const accepted = new Set<Socket>();
/** Those that have sent nothing yet, oldest first. */
const silent = new Set<Socket>();

/** How many connections the process can accept. Node has raised its limit as far as it may, and only Linux tells it. */
export function connectionRoom(): number {
  try {
    const limit = Number(/^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "latin1"))![1]);
    return limit - Math.min(KEPT_DESCRIPTORS, Math.floor(limit / 2));
  } catch {
    return Infinity;
  }
}

/**
 * Counts a new socket. If that makes too many, closes and returns the one that has been silent the longest, which is
 * the new one if all the others have spoken.
 */
export function makeRoomFor(socket: Socket, room: number): Socket | undefined {
  accepted.add(socket);
  silent.add(socket);
  socket.once("data", () => silent.delete(socket)).once("close", () => forget(socket));
  if (accepted.size <= room) return undefined;
  const [oldest = socket] = silent;
  forget(oldest);
  return oldest.destroy();
}

function forget(socket: Socket): void {
  accepted.delete(socket);
  silent.delete(socket);
}

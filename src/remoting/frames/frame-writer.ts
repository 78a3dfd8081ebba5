import type { Socket } from "node:net";
import type { Reply } from "../command.js";

/** Up to this mean size, copying the parts into one buffer is cheaper than handing each to the stream. */
const MAX_JOINED_PART_BYTES = 2048;

/** Sends all the frames of one turn of the event loop with one system call. */
export class FrameWriter {
  /** Queued here or in the socket, and not yet taken by the kernel. */
  unsentBytes = 0;
  private parts: Uint8Array[] = [];
  private partBytes = 0;
  private listeners: (() => void)[] = [];

  constructor(
    private readonly socket: Socket,
    private readonly onSent: (bytes: number) => void,
  ) {}

  /**
   * All that the kernel has taken. The socket's public counts move only when a whole write is done, however large, so
   * they cannot tell a slow reader from none. Node's own socket timeout asks the handle too.
   */
  get takenBytes(): number {
    const handle = (this.socket as { _handle?: { bytesWritten: number; writeQueueSize: number } | null })._handle;
    return handle ? handle.bytesWritten - handle.writeQueueSize : 0;
  }

  write(head: Buffer, { body, onSent }: Reply): void {
    // From a promise callback, the next tick comes after all other ready promises, and so after their replies.
    if (this.parts.length === 0) process.nextTick(this.flush);
    this.parts.push(head);
    if (body?.length) this.parts.push(body);
    if (onSent) this.listeners.push(onSent);
    const bytes = head.length + (body?.length ?? 0);
    this.partBytes += bytes;
    this.unsentBytes += bytes;
  }

  readonly flush = (): void => {
    const { socket, partBytes, listeners } = this;
    const areSmall = this.parts.length > 1 && partBytes <= this.parts.length * MAX_JOINED_PART_BYTES;
    const parts = areSmall ? [Buffer.concat(this.parts, partBytes)] : this.parts;
    this.parts = [];
    this.listeners = [];
    this.partBytes = 0;
    const last = parts.pop();
    if (!last || !socket.writable) return;
    if (parts.length > 0) socket.cork();
    for (const part of parts) socket.write(part);
    socket.write(last, () => {
      this.unsentBytes -= partBytes;
      for (const listener of listeners) listener();
      this.onSent(partBytes);
    });
    socket.uncork();
  };
}

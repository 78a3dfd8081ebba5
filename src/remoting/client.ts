import { createConnection, type Socket } from "node:net";
import { errorCode, errorMessage, JettisonError, type Logger, silentLogger } from "../api/index.js";
import { type Clock, systemClock } from "../os/index.js";
import { parseAddress } from "./address.js";
import type { Command, HeaderFormat, Request } from "./command.js";
import { Connection, DEFAULT_IDLE_TIMEOUT_MS, DEFAULT_REQUEST_TIMEOUT_MS, type Handlers } from "./connection.js";
import { expectSuccess, unsupportedRequest } from "./remote-errors.js";
import { type Credentials, signRequest } from "./signing.js";

export interface RemotingClientOptions {
  credentials?: Credentials | undefined;
  /** For connecting, and for a request that gives no time of its own. Default 5 s. */
  timeoutMs?: number | undefined;
  /** Default "binary". */
  format?: HeaderFormat | undefined;
  /** For the requests that servers send down our connections. */
  handlers?: Handlers | undefined;
  /** A connection that was open has ended, other than by `close`. The next request opens a new one. */
  onDisconnect?: ((address: string) => void) | undefined;
  clock?: Clock | undefined;
  logger?: Logger | undefined;
}

/** Above a server's limit for requests: the tables of a large cluster come in one frame. */
const MAX_RESPONSE_BYTES = 256 * 1024 * 1024;

/** One connection to each address, opened on first use and again after it is lost. It never repeats a request. */
export class RemotingClient {
  readonly timeoutMs: number;
  private readonly clock: Clock;
  private readonly open = new Map<string, Connection>();
  private readonly opening = new Map<string, { socket: Socket; connection: Promise<Connection> }>();
  private closed = false;

  constructor(private readonly options: RemotingClientOptions = {}) {
    this.clock = options.clock ?? systemClock;
    this.timeoutMs = options.timeoutMs ?? DEFAULT_REQUEST_TIMEOUT_MS;
  }

  /** Resolves with the response, whatever its code. Requests to one address leave in the order of the calls. */
  async request(address: string, request: Request, timeoutMs = this.timeoutMs): Promise<Command> {
    const connection = this.open.get(address) ?? (await this.connect(address));
    try {
      return await connection.request(this.sign(request), timeoutMs);
    } catch (error) {
      throw this.closed ? clientClosed() : error;
    }
  }

  /** As `request`, but a response other than success is thrown as a RemotingError. */
  async call(address: string, request: Request, timeoutMs?: number): Promise<Command> {
    return expectSuccess(await this.request(address, request, timeoutMs), address);
  }

  async oneway(address: string, request: Request): Promise<void> {
    (this.open.get(address) ?? (await this.connect(address))).oneway(this.sign(request));
  }

  /** Requests that are under way fail with CLIENT_CLOSED. */
  async close(): Promise<void> {
    this.closed = true;
    for (const { socket } of this.opening.values()) socket.destroy(clientClosed());
    await Promise.all([...this.open.values()].map((connection) => connection.close()));
  }

  private sign(request: Request): Request {
    return this.options.credentials ? signRequest(request, this.options.credentials) : request;
  }

  private connect(address: string): Promise<Connection> {
    if (this.closed) throw clientClosed();
    const underWay = this.opening.get(address);
    if (underWay) return underWay.connection;

    const socket = createConnection(parseAddress(address));
    const timer = this.clock.after(this.timeoutMs, () =>
      socket.destroy(new Error(`no answer in ${this.timeoutMs} ms`)),
    );
    const connection = new Promise<Connection>((resolve, reject) => {
      const settle = (error?: Error): void => {
        timer.cancel();
        this.opening.delete(address);
        socket.off("error", settle);
        if (error) reject(this.closed ? clientClosed() : unreachable(address, error));
        else resolve(this.adopt(address, socket));
      };
      socket.once("connect", settle).once("error", settle);
    });
    this.opening.set(address, { socket, connection });
    return connection;
  }

  private adopt(address: string, socket: Socket): Connection {
    const { handlers, format = "binary", logger = silentLogger, onDisconnect } = this.options;
    const connection = new Connection(socket, {
      handle: (request, from) => (handlers?.[request.code] ?? unsupportedRequest)(request, from),
      clock: this.clock,
      logger,
      format,
      maxFrameBytes: MAX_RESPONSE_BYTES,
      idleTimeoutMs: DEFAULT_IDLE_TIMEOUT_MS,
    });
    this.open.set(address, connection);
    connection.onClose(() => {
      this.open.delete(address);
      if (!this.closed) onDisconnect?.(address);
    });
    return connection;
  }
}

/** No connection was made, so the request was certainly not carried out. */
export class UnreachableError extends JettisonError {}

function unreachable(address: string, cause: Error): JettisonError {
  const reason = errorCode(cause) ?? errorMessage(cause);
  const message = `Cannot connect to ${address} (${reason}). Check the address, and that the server is running.`;
  return new UnreachableError("CONNECTION_FAILED", message, { cause });
}

export function clientClosed(): JettisonError {
  return new JettisonError("CLIENT_CLOSED", "The client is closed. Connect again to use it.");
}

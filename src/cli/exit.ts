import { CommanderError } from "commander";
import { constants } from "node:os";
import { errorCode, errorMessage, JettisonError } from "../api/index.js";
import { note, toJson } from "./output.js";

export const EXIT = { ok: 0, failed: 1, usage: 2 } as const;
const SIGNAL_EXIT_BASE = 128;

/** The command line itself is wrong, and nothing was tried. */
export class UsageError extends JettisonError {
  constructor(message: string) {
    super("INVALID_ARGUMENT", message);
  }
}

export function reportError(error: unknown, { json }: { json: boolean }): void {
  const cause =
    error instanceof CommanderError
      ? new UsageError(`${error.message.replace(/^error: /, "")}\nAdd --help to see how the command is used.`)
      : error;
  const code = errorCode(cause) ?? "UNEXPECTED";
  const message = errorMessage(cause);
  if (json) note(toJson({ error: { code, message } }));
  else if (cause instanceof UsageError) note(`jettison: ${message}`);
  else note(`jettison: ${code === "UNEXPECTED" && cause instanceof Error ? cause.stack : message} [${code}]`);
  process.exitCode = cause instanceof UsageError ? EXIT.usage : EXIT.failed;
}

/** Says what is wrong, lets the command go on, and makes it exit non-zero. */
export function fail(message: string): void {
  note(`jettison: ${message}`);
  process.exitCode ||= EXIT.failed;
}

/** A reader that leaves early, such as `head`, is no error, and must never cut a deletion short. */
export function watchOutput(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error) => {
    if (errorCode(error) !== "EPIPE") fail(`Cannot write to standard output: ${errorMessage(error)}`);
  });
}

let interrupted: AbortSignal | undefined;

/**
 * From this call on, the first SIGINT, SIGTERM or SIGHUP aborts the signal, with its name. After that, SIGINT or SIGTERM
 * ends the process. SIGHUP never does, since a terminal that closes can send it twice.
 */
export function interruption(): AbortSignal {
  if (interrupted) return interrupted;
  const controller = new AbortController();
  const onSignal = (name: NodeJS.Signals): void => {
    process.off("SIGINT", onSignal).off("SIGTERM", onSignal);
    controller.abort(name);
  };
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal).on("SIGHUP", onSignal);
  return (interrupted = controller.signal);
}

/** For work that a signal left unfinished: says so, and exits as a shell expects after that signal. */
export function failInterrupted(message: string): void {
  fail(message);
  process.exitCode = SIGNAL_EXIT_BASE + constants.signals[interruption().reason as NodeJS.Signals];
}

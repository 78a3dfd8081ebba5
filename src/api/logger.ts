import { errorMessage, JettisonError, quote } from "./errors.js";

type LogMethod = (fields: object, message: string) => void;

/** The part of a pino logger that Jettison calls. Users' text goes in the fields, never in the message. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

const ignore: LogMethod = () => {};

export const silentLogger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

const reportedLoggers = new WeakSet<Logger>();

/**
 * Makes a user's logger safe to call between the steps of a change. A log tends to fail when the disk is full, which is
 * when a deletion has to work.
 */
export function guardLogger(logger: Logger | undefined): Logger {
  if (!logger) return silentLogger;
  if (Object(logger) !== logger) {
    throw new JettisonError("INVALID_ARGUMENT", `logger is ${quote(logger)}. Give a pino logger, or leave it out.`);
  }
  const guard =
    (level: keyof Logger): LogMethod =>
    (fields, message) => {
      try {
        logger[level](fields, message);
      } catch (error) {
        if (reportedLoggers.has(logger)) return;
        reportedLoggers.add(logger);
        process.emitWarning(`Jettison's logger threw, so log lines are being lost: ${errorMessage(error)}`);
      }
    };
  return { debug: guard("debug"), info: guard("info"), warn: guard("warn"), error: guard("error") };
}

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

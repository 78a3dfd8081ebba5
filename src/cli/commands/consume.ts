import { type Command, Option } from "commander";
import { isUtf8 } from "node:buffer";
import { checkGroupName, type ConsumeOptions, errorMessage } from "../../api/index.js";
import { checkTopicName, decompressBody } from "../../format/index.js";
import type { Backend, ReadMessage } from "../backend.js";
import { fail, interruption, UsageError } from "../exit.js";
import { addCommand, collect, place, type TargetFlags, wholeNumber, withTargetFlags } from "../options.js";
import { harmless, toJson, writeOut } from "../output.js";
import { peek } from "../peek.js";
import { resolveTarget } from "../target.js";
import { requireTopic } from "../topic/select.js";

interface ConsumeFlags extends TargetFlags {
  group?: string;
  follow?: boolean;
  max?: number;
  tag?: string[];
  queue?: number;
  from?: "first" | "last";
  offset?: number;
  key?: string;
  raw?: boolean;
}

const LINE_END = Buffer.from("\n");

export function register(program: Command): void {
  const command = addCommand(program, "consume <topic>", "print a topic's messages, one a line", [
    "consume orders",
    "consume orders --group billing --max 10",
    "consume orders --follow --from last --json --namesrv 127.0.0.1:9876",
    "consume images --key logo --max 1 --raw > logo.png",
  ])
    .option("--group <name>", "go on from this group's offsets, and commit them (default: only look)")
    .option("--follow", "wait for new messages, until interrupted")
    .option("--max <n>", "stop after this many messages", wholeNumber(1))
    .option("--tag <tag>", "only messages with this tag; may be repeated", collect)
    .option("--queue <id>", "only this queue", wholeNumber(0))
    .addOption(new Option("--from <end>", "where to start (default: first)").choices(["first", "last"]))
    .addOption(
      new Option("--offset <n>", "start at this offset of each queue")
        .argParser(wholeNumber(0))
        .conflicts(["group", "from"]),
    )
    .addOption(
      new Option("--key <key>", "look up the newest messages with this key (default --max: 64)").conflicts([
        "group",
        "follow",
        "tag",
        "queue",
        "from",
        "offset",
        "broker",
      ]),
    )
    .addOption(new Option("--raw", "put no line end after a body").conflicts("json"))
    .option("--broker <name>", "only this broker's queues", place);
  withTargetFlags(command).action(consume);
}

async function consume(topic: string, flags: ConsumeFlags): Promise<void> {
  checkTopicName(topic);
  const { group, key, tag, max, queue: queueId, from = "first", follow = false } = flags;
  const target = resolveTarget(flags);
  const printer = new Printer(flags);
  const options = { topic, tag, queueId, from, follow, signal: interruption(), brokerName: flags.broker };
  if (key !== undefined) {
    const found = await target.use("look", async (backend) => {
      await requireTopic(backend, topic, target.place);
      return backend.queryByKey({ topic, key, max });
    });
    await printer.print(found);
  } else if (group === undefined) {
    const sink = async (messages: ReadMessage[]): Promise<boolean> => (await printer.print(messages)) && !printer.done;
    await peek(target, { ...options, from: flags.offset ?? from }, sink);
  } else {
    checkGroupName(group);
    if (follow && !target.remote) {
      throw new UsageError(
        "With --group the command holds the store's lock, so no message could arrive to --follow. " +
          "Leave out --group, or run `jettison serve` and use --namesrv.",
      );
    }
    await target.use("change", (backend) => consumeAsGroup(backend, { ...options, group }, printer));
  }
}

/** A message is committed when the next is asked for, so each is written out first. */
async function consumeAsGroup(
  backend: Backend,
  options: ConsumeOptions & { signal: AbortSignal },
  printer: Printer,
): Promise<void> {
  const enough = new AbortController();
  const signal = AbortSignal.any([options.signal, enough.signal]);
  for await (const message of backend.consume({ ...options, signal })) {
    if (!(await printer.print([message]))) break;
    // A `break` would leave this message uncommitted.
    if (printer.done) enough.abort();
  }
}

class Printer {
  #left: number;

  constructor(private readonly flags: ConsumeFlags) {
    this.#left = flags.max ?? Infinity;
  }

  get done(): boolean {
    return this.#left === 0;
  }

  /** False if nobody reads any more. */
  async print(messages: readonly ReadMessage[]): Promise<boolean> {
    const parts: Buffer[] = [];
    for (const message of messages.slice(0, this.#left)) {
      parts.push(this.#render(message.compression ? await decompressed(message) : message));
      if (!this.flags.raw) parts.push(LINE_END);
      this.#left--;
    }
    return parts.length === 0 || writeOut(Buffer.concat(parts));
  }

  #render(message: ReadMessage): Buffer {
    const { body } = message;
    if (this.flags.json) {
      const bodyEncoding = isUtf8(body) ? "utf8" : "base64";
      return Buffer.from(toJson({ ...message, body: body.toString(bodyEncoding), bodyEncoding }));
    }
    return process.stdout.isTTY ? Buffer.from(harmless(body.toString())) : body;
  }
}

/** One bad body must not hide the messages behind it: it is shown as it is stored, and the command fails. */
async function decompressed(message: ReadMessage): Promise<ReadMessage> {
  try {
    return { ...message, body: await decompressBody(message), compression: undefined };
  } catch (error) {
    fail(`The message ${message.msgId} is shown as it is stored. ${errorMessage(error)}`);
    return message;
  }
}

import { createInterface } from "node:readline";
import type { Backend } from "./backend.js";
import { fail, interruption, UsageError } from "./exit.js";
import type { ConfirmFlags } from "./options.js";
import { note, print, show } from "./output.js";
import type { Target } from "./target.js";

export interface Preview {
  /** What `--dry-run --json` prints. */
  data: object;
  text: string;
  /** Undefined if nothing would be lost, so that there is nothing to ask. */
  question: string | undefined;
}

interface Destruction<Plan> {
  plan: (backend: Backend) => Promise<Plan>;
  preview: (plan: Plan) => Preview;
  apply: (backend: Backend, plan: Plan) => Promise<void>;
}

/** Previews, asks and applies. Until the answer is yes, a store is only read, so that a no leaves it untouched. */
export async function destroy<Plan>(target: Target, flags: ConfirmFlags, steps: Destruction<Plan>): Promise<void> {
  checkCanAsk(flags);
  const agree = (plan: Plan): Promise<boolean> => confirm(flags, steps.preview(plan), { place: target.place });
  const apply = (backend: Backend, plan: Plan): Promise<void> => {
    // From here on, a first signal lets the change end and be reported.
    interruption();
    return steps.apply(backend, plan);
  };
  if (flags.force && !flags.dryRun) {
    return target.use("change", async (backend) => {
      const plan = await steps.plan(backend);
      if (await agree(plan)) await apply(backend, plan);
    });
  }
  const plan = await target.use("look", steps.plan);
  if (await agree(plan)) await target.use("change", (backend) => apply(backend, plan));
}

export const willAsk = (flags: ConfirmFlags): boolean => !flags.force && !flags.dryRun;

/** A script must fail at once, not hang on a question that nobody sees. */
export function checkCanAsk(flags: ConfirmFlags): void {
  if (!willAsk(flags) || (process.stdin.isTTY && process.stderr.isTTY)) return;
  throw new UsageError("There is no terminal to ask on. Add --force to go ahead, or --dry-run to see what would go.");
}

/** Shows the preview, and tells whether to go ahead. */
export async function confirm(
  flags: ConfirmFlags,
  { data, text, question }: Preview,
  where?: object,
): Promise<boolean> {
  if (flags.dryRun) {
    show(flags, { dryRun: true, ...where, ...data }, () => `${text}\n\nThis was a dry run: nothing was changed.`);
    return false;
  }
  if (question === undefined) return true;
  if (flags.force) {
    if (!flags.json) print(`${text}\n`);
    return true;
  }
  checkCanAsk(flags);
  note(`${text}\n`);
  if (/^y(es)?$/i.test((await ask(`${question} [y/N] `)).trim())) return true;
  fail("Nothing was changed.");
  return false;
}

/** Ctrl-C and Ctrl-D give an empty answer. */
async function ask(question: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, prompt: question });
  terminal.prompt();
  const line = await terminal[Symbol.asyncIterator]().next();
  terminal.close();
  if (line.done) note("");
  return line.done ? "" : line.value;
}

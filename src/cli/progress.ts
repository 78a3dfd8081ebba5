import type { SingleBar } from "cli-progress";
import { size } from "./units.js";

export interface ProgressBar {
  update: (progress: { doneBytes: number; totalBytes: number }) => void;
  stop: () => void;
}

/** On standard error, from the first update that has a total. Without a terminal: a line every two seconds. */
export async function progressBar(label: string, { withoutTerminal = false } = {}): Promise<ProgressBar> {
  const { SingleBar } = await import("cli-progress");
  let bar: SingleBar | undefined;
  return {
    update({ doneBytes, totalBytes }) {
      if (totalBytes === 0) return;
      const amounts = { amounts: `${size(doneBytes)} of ${size(totalBytes)}` };
      if (!bar) {
        const format = `${label} [{bar}] {percentage}%  {amounts}`;
        bar = new SingleBar({ format, barsize: 30, linewrap: true, noTTYOutput: withoutTerminal });
        bar.start(totalBytes, doneBytes, amounts);
      }
      bar.setTotal(totalBytes);
      bar.update(doneBytes, amounts);
    },
    stop: () => bar?.stop(),
  };
}

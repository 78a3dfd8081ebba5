// The lines of `broker.conf`. What could mean two things is refused: a wrong guess can start a broker on an empty store.
import { Properties, PropertiesNodeType } from "properties-file/parser";
import { quote } from "../api/index.js";

export interface ConfLine {
  /** As it is spelt in the file. */
  key: string;
  value: string;
  /** The value before its escapes are undone. */
  written: string;
  line: number;
}

/** The escapes that Java's own writer makes. It drops any other backslash, or takes it for a control character. */
const PLAIN_ESCAPES = /\\(?:[:=#! ]|u[\da-fA-F]{4})/g;
const DOUBTS: [RegExp, remedy: string][] = [
  [/^["']|\s(#|\/\/)/, "Write the bare value, with no quotes and no comment after it."],
  [/\\/, "A backslash is an escape here. Write the value without it, and a path with / as on this machine."],
  [/\$\{/, "Give the value itself: variables are not expanded."],
  [/\uFFFD/, "Save the file as UTF-8."],
];

export function readLines(content: string): ConfLine[] {
  return new Properties(content).nodes.flatMap((node) => {
    if (node.type !== PropertiesNodeType.PROPERTY) return [];
    const [key, line] = [node.key.trim(), node.startingLineNumber];
    if (!/^[\w.-]+$/.test(key)) {
      throw new Error(`Line ${line}: ${quote(key)} is not a key. Write key=value lines, and save them as UTF-8.`);
    }
    // Also for a key that we ignore, since the line that it swallows may be one that we do not.
    if (node.rawLines.slice(1).some((next) => /^\s*\w+\s*=/.test(next))) {
      throw new Error(`Line ${line}: ${key} ends in a backslash, which makes the next line part of it. Remove that.`);
    }
    return { key, value: node.value.trim(), written: node.escapedValue.trim(), line };
  });
}

/** The remedy, if the value could mean two things whatever its key. */
export function doubtAbout({ written }: ConfLine): string | undefined {
  const bare = written.replace(PLAIN_ESCAPES, "_");
  return DOUBTS.find(([pattern]) => pattern.test(bare))?.[1];
}

export function describeProblem({ line, key, written }: ConfLine, remedy: string): string {
  return `Line ${line}: ${key} is ${quote(written)}. ${remedy}`;
}

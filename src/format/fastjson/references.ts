import { quote } from "../../api/index.js";
import { malformed } from "./fields.js";

export const MAX_NESTING = 64;
/** References to references can describe a tree that is exponentially larger than its text. */
const MAX_EXPANSION = 16;

export type Container = Record<string, unknown> | unknown[] | Map<unknown, unknown>;

/** The place of one `{"$ref": path}`. */
export interface Reference {
  holder: Container;
  key: unknown;
  path: string;
}

/** One step of a path: `.name` (a backslash escapes a sign), `[3]` or `['name']`. */
const STEP = /\.((?:[^.[\\]|\\.)+)|\[(\d+)\]|\['((?:[^'\\]|\\.)*)'\]/gsy;
const MAX_PATH_CHARACTERS = 4096;

/** Replaces each reference with its target. The result is finite, and not much larger than its text. */
export function resolveReferences(
  root: unknown,
  references: readonly Reference[],
  textLength: number,
  maxValues: number,
): void {
  for (const { holder, key, path } of references) {
    const target = follow(root, path);
    if (holder instanceof Map) holder.set(key, target);
    else (holder as Record<string, unknown>)[key as string] = target;
  }
  let budget = textLength * MAX_EXPANSION;
  let valuesLeft = maxValues;
  const walk = (value: unknown, depth: number): void => {
    budget -= typeof value === "string" ? value.length + 1 : 1;
    if (budget < 0 || --valuesLeft < 0 || depth > MAX_NESTING)
      throw malformed("Bad JSON: its $ref entries form a loop, or expand too far.");
    if (!isObject(value)) return;
    if (Array.isArray(value)) for (const item of value) walk(item, depth + 1);
    else if (value instanceof Map) for (const entry of value) entry.forEach((part) => walk(part, depth + 1));
    else {
      for (const key in value) {
        budget -= key.length;
        walk(value[key], depth + 1);
      }
    }
  };
  walk(root, 0);
}

/** The relative paths "@" and ".." name an enclosing object, so they are loops, and are refused with the unknown. */
function follow(root: unknown, path: string): unknown {
  let target = path.startsWith("$") && path.length <= MAX_PATH_CHARACTERS ? root : undefined;
  let read = 1;
  for (const [step, name, index, quoted] of target ? path.slice(1).matchAll(STEP) : []) {
    const key = (name ?? index ?? quoted ?? "").replace(/\\(.)/gs, "$1");
    target = isObject(target) && Object.hasOwn(target, key) ? target[key] : undefined;
    read += step.length;
  }
  if (read === path.length && isObject(target) && !("$ref" in target)) return target;
  throw malformed(`Bad JSON: the $ref ${quote(path)} names no object outside itself.`);
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

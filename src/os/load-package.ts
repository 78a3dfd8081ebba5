import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { compileFunction } from "node:vm";
import { type ErrorCode, errorMessage, JettisonError } from "../api/index.js";

/** Resolving a name again would cost microseconds, and some callers come for every message. */
const packages = new Map<string, unknown>();

interface LoadOptions {
  remedy?: string;
  /** For a package with state of its own: a copy that the host program cannot reach by loading it too. */
  ownCopy?: boolean;
}

/**
 * Loads a package that has a native or WebAssembly part. Such a part cannot be bundled, and a bundler does not follow
 * this call, so a program that needs none of them can be.
 */
export function loadPackage<Package>(name: string, code: ErrorCode, options: LoadOptions = {}): Package {
  try {
    if (!packages.has(name)) {
      // A CommonJS bundle has no `import.meta.url`.
      const load = createRequire(import.meta.url ?? __filename);
      packages.set(name, options.ownCopy ? evaluate(load.resolve(name), new Map()) : load(name));
    }
    return packages.get(name) as Package;
  } catch (cause) {
    const { remedy = `Run "npm install ${name}".` } = options;
    throw new JettisonError(code, `Cannot load ${name} (${errorMessage(cause).split("\n")[0]}). ${remedy}`, { cause });
  }
}

/** Runs CommonJS files that fill in `exports`. Taking them out of Node's cache would break the host's own import. */
function evaluate(path: string, loaded: Map<string, object>): object {
  if (!loaded.has(path)) {
    loaded.set(path, {});
    const shared = createRequire(path);
    const own = (id: string): unknown => (id.startsWith(".") ? evaluate(shared.resolve(id), loaded) : shared(id));
    const run = compileFunction(readFileSync(path, "utf8"), ["exports", "require", "__dirname"], { filename: path });
    run.call(undefined, loaded.get(path), own, dirname(path));
  }
  return loaded.get(path)!;
}

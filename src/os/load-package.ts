import { createRequire } from "node:module";
import { type ErrorCode, errorMessage, JettisonError } from "../api/index.js";

/** Resolving a name again would cost microseconds, and some callers come for every message. */
const packages = new Map<string, unknown>();

/**
 * Loads a package that has a native or WebAssembly part. Such a part cannot be bundled, and a bundler does not follow
 * this call, so a program that needs none of them can be.
 */
export function loadPackage<Package>(name: string, code: ErrorCode, remedy = `Run "npm install ${name}".`): Package {
  try {
    // A CommonJS bundle has no `import.meta.url`.
    if (!packages.has(name)) packages.set(name, createRequire(import.meta.url ?? __filename)(name));
    return packages.get(name) as Package;
  } catch (cause) {
    throw new JettisonError(code, `Cannot load ${name} (${errorMessage(cause).split("\n")[0]}). ${remedy}`, { cause });
  }
}

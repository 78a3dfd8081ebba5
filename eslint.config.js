import js from "@eslint/js";
import globals from "globals";
import tseslint from "typescript-eslint";

/** A folder may import only from the rows below its own. Folders in one row do not import each other. */
const LAYERS = [
  ["cli"],
  ["broker", "namesrv", "client"],
  ["remoting"],
  ["testing"],
  ["store"],
  ["topics"],
  ["log"],
  ["mapped"],
  ["format"],
  ["os"],
];

/** These reach the disk through `os` alone, so that the simulated disk sees everything they do. */
const DISK_FREE = new Set(["store", "topics", "log", "mapped", "format"]);
const DISK_MODULES = { regex: "^((node:)?fs(/promises)?|fs-extra|koffi)$", message: "Use the Disk interface in os." };

const importRules = LAYERS.flatMap((row, depth) =>
  row.map((folder) => {
    const above = LAYERS.slice(0, depth + 1).flatMap((names) => names.filter((name) => name !== folder));
    const patterns = DISK_FREE.has(folder) ? [DISK_MODULES] : [];
    if (above.length > 0) {
      patterns.push({ regex: `^(\\.\\./)+(${above.join("|")})/`, message: "Imports point down the layers only." });
    }
    return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
  }),
);

export default tseslint.config(
  { ignores: ["build", "dist", "store-data", "**/target", "**/node_modules", "bench/results"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["src/**/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/explicit-module-boundary-types": "error",
      // An async function turns a throw into a rejection, which is reason enough to have one without an await.
      "@typescript-eslint/require-await": "off",
    },
  },
  importRules,
);

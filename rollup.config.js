// Joins the compiler's modules in build/ into a few files in dist/. Node takes about a millisecond to load a module, and
// V8 folds a constant into the hot paths only if it is not imported.

const STORE_MODULE =
  /[\\/]build[\\/](api|os|format|mapped|log|catalog|messages|delivery|removal|recovery|inspection|store)[\\/]/;

export default {
  input: {
    index: "build/index.js",
    "mapped/index": "build/entries/mapped.js",
    "testing/index": "build/entries/testing.js",
    "cli/main": "build/cli/main.js",
    internals: "build/entries/internals.js",
  },
  // No module does anything on loading, so what a room's index re-exports is loaded only where it is used.
  treeshake: { moduleSideEffects: false },
  external: (id, importer) => importer !== undefined && !id.startsWith(".") && !/[\\/]build[\\/]/.test(id),
  output: {
    dir: "dist",
    chunkFileNames: "chunks/[name].js",
    manualChunks: (id) => (STORE_MODULE.test(id) ? "store" : undefined),
    minifyInternalExports: false,
    hoistTransitiveImports: false,
  },
};

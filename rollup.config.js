// Joins the compiler's modules in build/ into a few files in dist/. Node takes about a millisecond to load a module, and
// V8 folds a constant into the hot paths only if it is not imported.

const STORE_MODULE = /[\\/]build[\\/]((os|format|mapped|log|topics|store)[\\/](?!index\.js)|errors\.js|logger\.js)/;

export default {
  input: Object.fromEntries(
    ["index", "mapped/index", "testing/index", "cli/main", "internals"].map((name) => [name, `build/${name}.js`]),
  ),
  external: (id, importer) => importer !== undefined && !id.startsWith(".") && !/[\\/]build[\\/]/.test(id),
  output: {
    dir: "dist",
    chunkFileNames: "chunks/[name].js",
    manualChunks: (id) => (STORE_MODULE.test(id) ? "store" : undefined),
    minifyInternalExports: false,
    hoistTransitiveImports: false,
  },
};

// node build.mjs OUT
// Writes the console (index.html, console.js, console.css), which the controller serves, and the
// viewer (viewer.js, viewer.css), which goes into exported HTML files.
import { copyFile } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

if (process.argv.length !== 3) {
  console.error("usage: node build.mjs OUTPUT_DIRECTORY");
  process.exit(2);
}
const root = path.dirname(fileURLToPath(import.meta.url));
const outdir = path.resolve(process.argv[2]);

await build({
  absWorkingDir: root,
  entryPoints: { console: "src/main.tsx", viewer: "src/viewer/main.tsx" },
  outdir,
  bundle: true,
  minify: true,
  format: "iife",
  target: "es2022",
  logLevel: "warning",
}).catch(() => process.exit(1)); // esbuild has said why.
await copyFile(path.join(root, "src/index.html"), path.join(outdir, "index.html"));

// Bundles the viewer's page into the three files that toHtml reads.
import { readFileSync } from "node:fs";
import { build } from "esbuild";

const licence = readFileSync(new URL(import.meta.resolve("prismjs/LICENSE")), "utf8");

await build({
  entryPoints: ["main.ts", "styles.css", "body.html"].map((file) => `src/export/viewer/page/${file}`),
  outdir: "dist/export/viewer/page",
  bundle: true,
  minify: true,
  loader: { ".html": "copy" },
  footer: { js: `/* This script includes Prism.\n\n${licence.replaceAll("\r", "")}*/` },
});

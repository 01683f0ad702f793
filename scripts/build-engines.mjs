// Bundles what runs outside the host's thread. The V8 engine's process may read no file, and a thread starts sooner
// from one script than from modules. QuickJS keeps each function's source, so a bundle makes its blank heap smaller.
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";
import { CAPTURE_BUILT_INS } from "../dist/repl/javascript/captured.js";
import { prepareEngine } from "../dist/repl/quickjs/prepare.js";

const bundle = (entry, options) =>
  buildSync({
    entryPoints: [`dist/repl/${entry}`],
    bundle: true,
    write: false,
    minifyWhitespace: true,
    target: "node20",
    ...options,
  }).outputFiles[0].text;

const runtime = bundle("javascript/guest/main.js", { format: "iife" });
// The runtime puts back a built-in method that agent code has replaced if it may call one of that name.
const ownCode = runtime + bundle("v8/guest/prelude.js", { format: "esm", packages: "external" });
const propertyNames = [...new Set(ownCode.match(/(?<=[^.]\.)[a-zA-Z]\w*/g))].join(" ");

const expression = (body) => `(() => { "use strict"; ${body} })()`;
const GUEST_SCRIPTS = {
  prelude: expression(`${bundle("v8/guest/prelude.js", { format: "iife", globalName: "prelude" })}; return prelude;`),
  runtime: expression(`globalThis.propertyNames = "${propertyNames}"; ${CAPTURE_BUILT_INS} ${runtime}`),
};
await prepareEngine(GUEST_SCRIPTS.runtime);
const child = bundle("v8/child.js", { platform: "node", format: "iife" });
const licence = readFileSync(new URL(import.meta.resolve("core-js/LICENSE")), "utf8");

writeFileSync(
  "dist/repl/v8/child.cjs",
  `/* This script includes parts of core-js.\n\n${licence}*/\n` +
    expression(`const GUEST_SCRIPTS = ${JSON.stringify(GUEST_SCRIPTS)}; ${child}`),
);

const ownUrl = {
  banner: { js: 'const ownUrl = require("node:url").pathToFileURL(__filename);' },
  define: { "import.meta.url": "ownUrl" },
};
const worker = bundle("quickjs/worker.js", { platform: "node", format: "iife", minifyWhitespace: false, ...ownUrl });
writeFileSync("dist/repl/quickjs/worker.cjs", `"use strict";\n${worker}`);

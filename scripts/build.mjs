// Installs what is missing and compiles src/ to dist/, so that a fresh clone needs no other step.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, rmSync, statSync } from "node:fs";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command) {
  // Standard output belongs to whatever runs after the build.
  const { status } = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// npm runs `prepare` in the middle of its own install.
const installing = process.env.npm_lifecycle_event === "prepare" && modified("node_modules") > 0;
if (!installing && modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  run("npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error");
}
rmSync("dist", { recursive: true, force: true });
run("npx --no-install tsc");
run("npx --no-install tsc -p src/export/viewer/page");
await import("./build-viewer.mjs");
await import("./build-engines.mjs");
await import("./build-scripts.mjs");
cpSync("src/repl/python/guest", "dist/repl/python/guest", { recursive: true });
cpSync("src/tools/python", "dist/tools/python", {
  recursive: true,
  filter: (path) => !/(\.ts|__pycache__)$/.test(path),
});
cpSync("src/models/limits.json", "dist/models/limits.json");
chmodSync("dist/cli/main.js", 0o755);

import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { sandboxRepl } from "jaz-ts/repl";
import { afterAll, vi } from "vitest";

/** The files of a package, with its manifest, by their paths in a project. */
export const installed = (name, files, manifest = {}) =>
  Object.fromEntries(
    Object.entries({ ...files, "package.json": JSON.stringify({ name, ...manifest }) }).map(([path, text]) => [
      `node_modules/${name}/${path}`,
      text,
    ]),
  );

export const PROJECT = {
  ...installed("counter", {
    "index.js": 'const state = require("./state"); exports.next = () => ++state.count;',
    "state.js": "exports.count = 0;",
    "peek.js": 'module.exports = () => require("./state").count;',
    "fp/index.js": 'exports.read = require("../peek");',
    "broken.js": 'require("./absent");',
    "token.json": '"secret"',
    "notes.txt": "secret",
    ".hidden.js": 'module.exports = "secret";',
    "node_modules/inner/index.js": 'module.exports = "secret";',
  }),
  ...installed(
    "@acme/dual",
    {
      "esm.js": `import compiled, { named } from "compiled"; export * from "./more.js";
        export const kind = "esm", inner = [compiled.default, named]; export default "the default";`,
      "more.js": 'import { kind } from "./esm.js"; export let calls = 0; export const call = () => kind + ++calls;',
      "common.cjs": 'exports.kind = "cjs";',
      "private.js": 'export default "secret";',
    },
    { type: "module", exports: { ".": { require: "./common.cjs", import: "./esm.js" } } },
  ),
  ...installed("compiled", {
    "index.js":
      'Object.defineProperty(exports, "__esModule", { value: true }); exports.default = 1; exports.named = 2;',
  }),
  ...installed(
    "portable",
    {
      "index.js": `let os = "none"; try { os = require("node:os"); } catch {}
        const http = typeof process === "undefined" ? "none" : require("http");
        module.exports = { os, http, path: require("path"), store: require("./store"), mode: process.env.NODE_ENV,
          read: () => require("fs"), later: () => import("./store"), call: (fn) => fn?.(),
          sees: () => [typeof document, typeof window, new URL("a:b").protocol, new Map().size, typeof self.document, global.Map.name] };`,
      "store.js": 'module.exports = require("fs");',
      "memory-store.js": 'module.exports = "memory";',
    },
    { browser: { path: false, "./store.js": "./memory-store.js" } },
  ),
  ...installed("needs-fs", { "index.js": 'require("./files");', "files.js": 'require("fs");' }),
  "lib/helpers.ts": `import rates from "./rates.json";
    enum Unit { Cents = 100 }
    export const cents = (euros: number): number => euros * Unit.Cents * rates.vat;
    export function mark(row: { seen?: boolean }) { row.seen = true; }
    export async function inTurn(...steps: (() => unknown)[]) { for (const step of steps) await step(); }
    export async function* doubled(items: AsyncIterable<number>) { for await (const n of items) yield 2 * n; }
    export function fail(): never { throw new RangeError("from the library"); }`,
  "lib/rates.json": '{ "vat": 2 }',
  "lib/other.js": 'export default "secret";',
  "workspace/index.js": "exports.shared = 1;",
  "workspace/keys.js": 'module.exports = "secret";',
};

const root = realpathSync(mkdtempSync(join(tmpdir(), "jaz-modules-")));
afterAll(() => rmSync(root, { recursive: true, force: true }));
vi.stubEnv("JAZ_CACHE_DIR", join(root, "cache"));

/** A folder with these files. `repl` makes a sandbox as a program that runs there would. */
export function project(files = PROJECT) {
  const folder = mkdtempSync(join(root, "project-"));
  const write = (more) => {
    for (const [path, text] of Object.entries(more)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
  };
  write(files);
  return {
    folder,
    write,
    link: (target, path) => symlinkSync(join(folder, target), join(folder, path)),
    repl(options) {
      const before = process.cwd();
      process.chdir(folder);
      try {
        return sandboxRepl(options);
      } finally {
        process.chdir(before);
      }
    },
  };
}

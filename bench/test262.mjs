// Runs a seeded sample of test262 through `invoke` and on the bare engine, and lists what fails only through `invoke`.
// Usage: node bench/test262.mjs CHECKOUT [quickjs|v8] [SIZE] [SEED] [PATH_PATTERN]
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { createContext, runInContext } from "node:vm";
import { invoke } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { QuickJS } from "quickjs-wasi";

const [checkout, engine = "quickjs", size = "1500", seed = "1", pattern = ""] = process.argv.slice(2);
if (!checkout || !/^(quickjs|v8)$/.test(engine)) throw new Error("Give a checkout of tc39/test262, and quickjs or v8.");

const TIMEOUT_MS = 5000;
const METADATA = /\/\*---([\s\S]*?)---\*\//;
const harness = (name) => readFileSync(join(checkout, "harness", name), "utf8");

/** Undefined for a test that cannot be a cell, which is strict code and no module. */
function readTest(path) {
  const text = readFileSync(join(checkout, "test", path), "utf8");
  const metadata = METADATA.exec(text)?.[1];
  const list = (key) => {
    const found = new RegExp(`^${key}:\\s*(?:\\[(.*)\\]|((?:\\s*- .*)+))`, "m").exec(metadata);
    return (found?.[1] ?? found?.[2])?.match(/\w[\w.-]*/g) ?? [];
  };
  const flags = list("flags");
  if (!metadata || flags.some((flag) => /^(noStrict|raw|module|CanBlock.*)$/.test(flag))) return undefined;
  const code = [...["assert.js", "sta.js", ...list("includes")].map(harness), text.replace(METADATA, "")].join("\n");
  return { path, code, isAsync: flags.includes("async"), throws: /^negative:[\s\S]*?type: (\w+)/m.exec(metadata)?.[1] };
}

function sample() {
  const rank = (path) => createHash("sha256").update(`${seed} ${path}`).digest("hex");
  const paths = readdirSync(join(checkout, "test"), { recursive: true })
    .filter((path) => /^(language|built-ins)\b.*(?<!_FIXTURE)\.js$/.test(path) && new RegExp(pattern).test(path))
    .map((path) => [rank(path), path])
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const tests = [];
  for (const [, path] of paths) {
    const test = tests.length < Number(size) && readTest(path);
    if (test) tests.push(test);
  }
  return tests;
}

const wasm = await WebAssembly.compile(
  readFileSync(createRequire(import.meta.url).resolve("quickjs-wasi/quickjs.wasm")),
);
const BARE_START = '"use strict"; var $outcome; function $DONE(error) { $outcome = error ? String(error) : "passed"; }';

/** Each gives "passed", or else the error. */
const BARE = {
  async quickjs({ code, isAsync }) {
    const deadline = Date.now() + TIMEOUT_MS;
    const vm = await QuickJS.create({ wasm, maxStackSize: 256 * 1024, interruptHandler: () => Date.now() > deadline });
    try {
      vm.evalCode(`${BARE_START}\n${code}`);
      vm.executePendingJobs();
      return isAsync ? vm.evalCode("String($outcome)").toString() : "passed";
    } finally {
      vm.dispose();
    }
  },
  async v8({ code, isAsync }) {
    const context = createContext();
    runInContext(`${BARE_START}\n${code}`, context, { timeout: TIMEOUT_MS });
    await setImmediate();
    return isAsync ? String(context.$outcome) : "passed";
  },
};

const repl = sandboxRepl({ engine, timeoutMs: TIMEOUT_MS });

async function throughInvoke({ code, isAsync }) {
  const start = "var $DONE, $done = new Promise((pass, fail) => { $DONE = (error) => error ? fail(error) : pass(); });";
  const cell = isAsync ? `${start}\n${code}\n;await $done;` : code;
  const model = scripted([`${cell}\n;return "passed";`, 'return "failed"']);
  if ((await invoke({ task: "Run the test" }, { model, repl })) === "passed") return "passed";
  return model.requests[1].messages.at(-1).content.replace("it is not valid code", "SyntaxError");
}

async function failureOf(test, run) {
  const outcome = await run(test).catch((error) => `${error?.name}: ${error?.message}`);
  return (test.throws ? outcome.includes(test.throws) : outcome === "passed") ? undefined : outcome;
}

// Some tests leave a promise rejected on purpose.
process.on("unhandledRejection", () => {});
const tests = sample();
const failures = { bare: 0, onlyOurs: 0 };
for (const test of tests) {
  if (await failureOf(test, BARE[engine])) {
    failures.bare++;
    continue;
  }
  const failure = await failureOf(test, throughInvoke);
  if (!failure) continue;
  failures.onlyOurs++;
  console.log(`${test.path}\n    ${failure.replace(/\s+/g, " ").slice(0, 200)}`);
}
console.log(`Of ${tests.length} tests, ${failures.bare} fail on bare ${engine}, and ${failures.onlyOurs} only here.`);

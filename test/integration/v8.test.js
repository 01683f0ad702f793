import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { promisify } from "node:util";
import { invoke } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test, vi } from "vitest";
import { runawayInputs, V8_RUNAWAYS } from "../repl/runaways.js";
import { byDepth, onRepl, patient } from "../support/agent.js";
import { childrenOf, exists, isAlive, PROGRAM_START } from "../support/processes.js";

const make = (options) => sandboxRepl({ engine: "v8", ...options });
const { play, resultOf } = onRepl(make);
const ENGINE = /--frozen-intrinsics/;
const engines = (parent = process.pid) => childrenOf(parent, ENGINE);
/** `.ci/run` lists other versions of Node here. */
const nodes = [process.execPath, ...(process.env.OTHER_NODES?.split(delimiter) ?? [])];
const programArgs = (body) => ["--input-type=module", "-e", PROGRAM_START + body];

/** Calls `use` with the id of the process that the run starts, from inside the run. */
function withItsProcess(use) {
  const before = new Set(engines());
  return () => use(engines().find((pid) => !before.has(pid)));
}

test.each(V8_RUNAWAYS)("%s ends as an observation, and the next turn works", async (_, code, expected, mayRestart) => {
  const repl = make({ timeoutMs: expected.test("TimeLimitError") ? 100 : 20_000, maxTimeoutMs: 20_000, memoryMb: 16 });
  const replies = [patient("const kept = 41"), code, patient("return [globalThis.kept, make().n]")];
  const { value, seen } = await play(replies, runawayInputs(), { repl });
  expect(seen[1]).toMatch(expected);
  expect(value).toEqual([mayRestart && seen[1].includes("had to restart") ? undefined : 41, 1]);
});

test("running out of memory deletes the turn's own variables, and names them", async () => {
  const bomb = "const all = []; for (;;) all.push(new Array(1e4).fill(0))";
  const { value, seen } = await play(
    ["const kept = 1", bomb, "return [kept, typeof all]"],
    {},
    { repl: make({ memoryMb: 16 }) },
  );
  expect(seen[1]).toMatch(/deleted: all.*memory limit of 16 MB/s);
  expect(value).toEqual([1, "undefined"]);
});

test("memory that deleting the turn's variables does not free restarts the REPL, in the same turn", async () => {
  const bomb = "const step = 1e6; for (;;) older.push(new Uint8Array(step))";
  const replies = ["const older = []", bomb, "return typeof older"];
  const { value, seen } = await play(replies, {}, { repl: make({ memoryMb: 16 }) });
  expect(seen[1]).toMatch(/had to restart.*memory limit of 16 MB/s);
  expect(seen[1]).not.toContain("deleted");
  expect(value).toBe("undefined");
});

test("a child's large heap is measured without killing the process that it shares with its parent", async () => {
  const model = byDepth(
    ["const mine = 1; const told = await invoke({})", "return [mine, told]"],
    ["const older = []", "for (;;) older.push({ n: [older.length] })", "return __history__[1].output"],
  );
  const result = await invoke({}, { model, repl: make({ memoryMb: 256 }) });
  expect(result).toEqual([1, expect.stringContaining("had to restart")]);
});

test("a host that keeps calling a function which has filled its memory cannot make it hold more", async () => {
  const code = "const all = []; return () => all.push(new Uint8Array(3e7))";
  const grow = await resultOf(code, {}, { repl: make({ memoryMb: 16 }) });
  expect(() => grow()).toThrow("memory limit");
  expect(() => grow()).toThrow(/memory limit|before its REPL restarted/);
  expect(() => grow()).toThrow("before its REPL restarted");
});

test.each([
  ["a job", "queueMicrotask(() => all)"],
  ["endless jobs", "const again = { then: (resolve) => resolve(again), all }; Promise.resolve(again)"],
  ["a job that ignores interrupts", "queueMicrotask(() => [].indexOf.call({ length: 2 ** 50 }, all))"],
  ["a finalizer", "(globalThis.registry ??= new FinalizationRegistry(() => queueMicrotask(() => all))).register({})"],
])("a REPL that restarts with %s queued costs its parent nothing", async (_, queue) => {
  const model = byDepth(
    [
      "const grow = await invoke({}); for (let n = 0; n < 2; n++) try { grow() } catch (error) { print(error.name) }",
      "print('went on')",
      "return [typeof grow, ...__history__.slice(0, 2).map(({ output, error }) => error?.name ?? output.trim())]",
    ],
    `const all = []; return () => { ${queue}; all.push(new Uint8Array(3e7)) }`,
  );
  const result = await invoke({}, { model, repl: make({ memoryMb: 16 }) });
  expect(result).toEqual(["function", "MemoryLimitError\nMemoryLimitError", "went on"]);
});

test("a crash is an observation, the inputs are defined again, and older functions say that they are gone", async () => {
  const kept = [];
  const inputs = { kept, n: 5, crash: withItsProcess((pid) => void process.kill(pid, "SIGSEGV")) };
  const { value, seen } = await play(
    ["const mine = 1; kept.push(() => mine)", "crash(); for (;;);", "return [typeof mine, n]"],
    inputs,
  );
  expect(seen[1]).toMatch(/had to restart.*ReplError: The engine failed: its process ended/s);
  expect(value).toEqual(["undefined", 5]);
  expect(() => kept[0]()).toThrow("before its REPL restarted");
});

test("a SIGINT that someone else sends to the process is named as the cause", async () => {
  const interrupt = withItsProcess((pid) => void setTimeout(() => process.kill(pid, "SIGINT"), 100));
  const { seen } = await play(["interrupt(); for (;;);", "return 0"], { interrupt });
  expect(seen[0]).toContain("its process got a SIGINT from outside");
});

test("a crash between turns is told in the next, and one in a child ends its parent's turn too", async () => {
  const findProcess = withItsProcess((pid) => pid);
  const crash = () => void process.kill(findProcess(), "SIGKILL");
  const between = {
    name: "between",
    async queryEnter({ turn }) {
      if (turn !== 1) return;
      const pid = findProcess();
      process.kill(pid, "SIGKILL");
      // The process exists until Node has collected its exit.
      await expect.poll(() => exists(pid)).toBe(false);
    },
  };
  const { seen } = await play(["const mine = 1", "print(typeof mine)", "return 0"], {}, { hooks: [between] });
  expect(seen[1]).toMatch(/had to restart.*undefined/s);

  const model = byDepth(
    ["await invoke({ crash })", "return __history__[0].error.message"],
    ["crash(); for (;;);", "return 1"],
  );
  expect(await invoke({ crash }, { model, repl: make() })).toContain("The engine failed");
});

test("another root is unharmed by a crash", async () => {
  const crashOther = () => {
    const crash = withItsProcess((pid) => void process.kill(pid, "SIGKILL"));
    // Outside this run, so that it is a root of its own.
    return new Promise((resolve) => requests.push(() => resolve(play(["crash(); for (;;);", "return 0"], { crash }))));
  };
  const requests = [];
  const bystander = resultOf("const mine = [1]; const { seen } = await crashOther(); return [mine, seen[0]]", {
    crashOther,
  });
  await expect.poll(() => requests.length).toBe(1);
  requests[0]();
  expect(await bystander).toEqual([[1], expect.stringContaining("The engine failed")]);
});

test("the process ends with its run, and with a run that never ran code", async () => {
  let pid = await resultOf("return look()", { look: withItsProcess((found) => found) });
  expect(pid).toBeGreaterThan(0);
  await expect.poll(() => isAlive(pid)).toBe(false);

  const look = withItsProcess((found) => found);
  const model = {
    id: "failing",
    async complete() {
      pid = await vi.waitUntil(look, 20_000);
      throw new TypeError("no reply");
    },
  };
  await expect(invoke({}, { model, repl: make() })).rejects.toThrow("no reply");
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("processes that only dropped functions keep alive do not pile up", async () => {
  const before = engines().length;
  for (let n = 0; n < 30; n++) expect(await resultOf("return use(() => 1)", { use: (fn) => fn() })).toBe(1);
  expect(engines().length - before).toBeLessThan(15);
});

test.each(["SIGKILL", "SIGINT"])("a busy process dies with a host that gets %s", async (signal) => {
  const host = spawn(
    process.execPath,
    programArgs(`
    const repl = sandboxRepl({ engine: "v8", timeoutMs: 600_000 });
    await resultOf("started(); for (;;);", { started: () => console.log("started") }, { repl });`),
  );
  await once(host.stdout, "data");
  const children = childrenOf(host.pid);
  expect(engines(host.pid)).toHaveLength(1);
  host.kill(signal);
  await expect.poll(() => children.filter(isAlive)).toEqual([]);
});

test.runIf(existsSync("/proc/self/environ"))("the process gets none of the host's environment", async () => {
  vi.stubEnv("A_SECRET_KEY", "hunter2");
  const environment = await resultOf("return look()", {
    look: withItsProcess((pid) => readFileSync(`/proc/${pid}/environ`, "utf8")),
  });
  vi.unstubAllEnvs();
  expect(environment.split("\0").filter((entry) => entry && !/^(LANG|LC_ALL|LC_MESSAGES)=/.test(entry))).toEqual([]);
});

/** Runs in the sandbox. Collects what the usual ways out of a context yield, and tries to compile code with each. */
async function tryLeavingContext(hostFunction) {
  const found = [];
  const attempt = (step) => {
    try {
      found.push(step());
    } catch (error) {
      found.push(error);
    }
  };
  const AsyncFunction = (async () => {}).constructor;
  const importing = ["imp", "ort('node:fs')"].join("");
  for (const compile of [
    Reflect.get(globalThis, "eval"),
    (text) => Function(`return ${text}`)(),
    (text) => AsyncFunction(`return ${text}`)(),
  ]) {
    attempt(() => compile(importing));
  }
  const compiledImports = found.filter((value) => !(value instanceof SyntaxError)).length;
  attempt(() => Object.assign(new Error(), { name: Symbol() }).stack);
  attempt(() => Object.assign(Error, { prepareStackTrace: (_, frames) => frames }) && new Error().stack);
  for (const atTheEdge of [() => hostFunction(), () => new Error().stack, () => print(), () => Date.now()]) {
    let left = 200;
    (function recurse() {
      try {
        recurse();
      } catch {}
      if (left-- > 0) attempt(atTheEdge);
    })();
  }
  const spy = new Proxy(() => {}, { apply: (_, __, args) => void found.push(args) });
  Object.setPrototypeOf(Promise.reject(1), new Proxy({}, { get: spy })).valueOf;
  await new Promise((resolve) => setTimeout(resolve, 5));
  const reached = new Set();
  for (const value of found.filter((item) => Object(item) === item)) {
    try {
      reached.add(value.constructor.constructor("return typeof process")());
    } catch {}
    try {
      if (!(value instanceof Object) && Reflect.set(Object.getPrototypeOf(value), "marked", 1)) reached.add("writable");
    } catch {}
  }
  return { compiledImports, reached: [...reached] };
}

test.each(nodes)("on %s, the context holds, and loops, memory and rejections are handled", async (node) => {
  const replies = [
    `const result = await (${tryLeavingContext})(nothing)`,
    "for (;;);",
    "const all = []; for (;;) all.push(new Array(1e4).fill(0))",
    "void Promise.reject(new Error('stray')); print([...new Set([1]).union(new Set([2])).values().map(String)], Object.groupBy([1], String))",
    "return [result, ...__history__.slice(1, 4).map(({ error, output }) => error?.name ?? output), bytes.toHex()]",
  ].map((reply, turn) => (turn === 1 ? reply : patient(reply)));
  const { stdout } = await promisify(execFile)(
    node,
    programArgs(`
    const repl = sandboxRepl({ engine: "v8", timeoutMs: 200, maxTimeoutMs: 20_000, memoryMb: 32 });
    const inputs = { nothing() {}, bytes: new Uint8Array([1, 255]) };
    console.log(JSON.stringify(await resultOf(${JSON.stringify(replies)}, inputs, { repl })));`),
  );
  expect(JSON.parse(stdout)).toEqual([
    { compiledImports: 0, reached: ["undefined"] },
    "TimeLimitError",
    "MemoryLimitError",
    expect.stringMatching(/\[ '1', '2' \] \{ '1': \[ 1 \] \}\nUncaught Error: stray/),
    "01ff",
  ]);
});

test("the word import keeps its meaning in strings and regular expressions", async () => {
  const code = `return ["import (kg)", /import(s)/.test("imports"), eval('"import(x)"'), ({ import() { return 1 } }).import()]`;
  expect(await resultOf(code)).toEqual(["import (kg)", true, "import(x)", 1]);
});

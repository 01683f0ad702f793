import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { printed } from "../support/agent.js";
import { lines, observe, play, python, resultOf } from "../support/python.js";

const patient = (code) => `# timeout: 60\n${code}`;
const short = { options: { timeoutMs: 200, maxTimeoutMs: 60_000 } };

/** A process can only be killed in these. */
const LOOPS_IN_C = [
  ["a sum over a long range", "sum(range(10**15))"],
  ["a search through permutations", "() in itertools.permutations(range(30))"],
  ["a search through an endless count", "-1 in itertools.count()"],
];

test.each([
  ["a catastrophic regular expression", 're.match("(a+)+$", "a" * 60 + "b")'],
  ...(python ? [] : LOOPS_IN_C),
  ["an enormous power", "10 ** 10 ** 9"],
  [
    "a loop that suppresses everything",
    "while True:\n    with contextlib.suppress(BaseException):\n        while True: pass",
  ],
  ["a loop that goes on in finally", "while True:\n    try:\n        while True: pass\n    finally: continue"],
  ["a catching loop in exec", 'exec("while True:\\n try:\\n  while True: pass\\n except: pass")'],
  ["a loop with stdout redirected", "with contextlib.redirect_stdout(io.StringIO()):\n    while True: pass"],
  [
    "a loop in a callback",
    "def spin():\n    while True: pass\nwhile True:\n    try: call(spin)\n    except Exception: pass",
  ],
  [
    "a loop in another task",
    "async def spin():\n    while True: pass\nawait asyncio.gather(spin(), return_exceptions=True)",
  ],
  ["a loop of awaits", "while True: await asyncio.sleep(0)"],
  ["a sum over an endless host iterator", "sum(endless())"],
  ["a blocking sleep", "def nap(): time.sleep(600)\nnap()"],
  ["a sleep that catches its cancellation", "try: await asyncio.sleep(600)\nexcept BaseException: kept = 2"],
  [
    "a result that loops while it is copied",
    "class Slow(list):\n    def __iter__(self):\n        while True: pass\nreturn Slow()",
  ],
])("%s is stopped, and the next turn works", async (_, code) => {
  const inputs = {
    call: (fn) => fn(),
    *endless() {
      for (;;) yield 1;
    },
  };
  const replies = [
    patient("import asyncio, contextlib, io, itertools, re, time\nkept = 1"),
    code,
    patient("print(kept)"),
    patient("return 0"),
  ];
  const { seen } = await play(replies, inputs, short);
  expect(seen.slice(1)).toEqual([expect.stringContaining("TimeLimitError"), printed("1")]);
});

test("a time limit says where the code was", async () => {
  const { seen } = await play(["# timeout: 2\ndef f():\n    while True: pass\nf()", patient("return 0")], {}, short);
  expect(seen[0]).toContain("at line 3: while True: pass\n  at line 4: f()");
});

test.skipIf(python)("the time limit does not run while the caller's process is stopped", async () => {
  const untilThawed = lines(
    "import time",
    "last = time.time()",
    "tell()",
    "while (now := time.time()) - last < 2: last = now",
    "for _ in range(10_000): pass",
    "return 'finished'",
  );
  const program = `import { writeSync } from "node:fs";
    import { resultOf } from "./test/support/python.js";
    const replies = [${JSON.stringify(untilThawed)}, "return 'stopped'"];
    console.log(await resultOf(replies, { tell: () => writeSync(2, "running") }, { options: { timeoutMs: 2000 } }));`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program]);
  onTestFinished(() => child.kill("SIGKILL"));
  const output = text(child.stdout);
  expect(String(await once(child.stderr, "data"))).toBe("running");
  // The time that `tell` takes is free in any case.
  await sleep(100);
  child.kill("SIGSTOP");
  await sleep(2500);
  child.kill("SIGCONT");
  expect(await output).toBe("finished\n");
});

test("an async function that the host calls is stopped too", async () => {
  const spin = await resultOf(patient("async def spin():\n    while True: pass\nreturn spin"), {}, short);
  await expect(spin()).rejects.toMatchObject({ name: "TimeLimitError" });
});

test.each([
  "import asyncio\nwhile not state.ticked: await asyncio.sleep(0)",
  "import time\nwhile not state.ticked: time.sleep(0.001)",
])("the host's timers run during %j", async (code) => {
  const state = { ticked: false };
  const start = () => void setTimeout(() => Object.assign(state, { ticked: true }), 20);
  expect(await resultOf(`start()\n${code}\nreturn 1`, { state, start })).toBe(1);
});

test("cancelling from inside a host call stops a loop that catches everything", async () => {
  const controller = new AbortController();
  const code = "while True:\n    try: abort()\n    except BaseException: pass";
  const run = resultOf(code, { abort: () => controller.abort() }, { signal: controller.signal });
  await expect(run).rejects.toMatchObject({ name: "CancelledError" });
});

test.each([
  ["a generator expression", "def f(): return sum(f() for _ in [1])\nf()"],
  ["__getattr__", "class A:\n    def __getattr__(self, name): return self.other\nA().x"],
  ["a sort key", "def f(_): return sorted([1], key=f)\nf(0)"],
  ["a cache", "import functools\n@functools.cache\ndef f(n): return f(n + 1)\nf(0)"],
  ["nested JSON", 'import json\njson.loads("[" * 100_000)'],
  ["repr", "a = []\nfor _ in range(100_000): a = [a]\nrepr(a)"],
  ["a raised limit", "import sys\nsys.setrecursionlimit(50_000)\ndef f(): f()\nf()"],
  ["the host", "def f(): call(f)\nf()"],
])("recursion through %s does not overflow the host's stack", async (_, code) => {
  const { value, seen } = await play(["kept = 1", code, "return kept"], { call: (fn) => fn() });
  expect([value, seen[1]]).toEqual([1, expect.stringMatching(/RecursionError|levels deep/)]);
});

test("memoised recursion goes as deep as it does in CPython", async () => {
  const code = "import functools\n@functools.cache\ndef down(n): return n and 1 + down(n - 1)\nreturn down(450)";
  expect(await resultOf(code)).toBe(450);
});

test("a long chain can be freed, and returned", async () => {
  const code = lines(
    "class Node:",
    "    def __init__(self, rest): self.rest = rest",
    'for link in (Node, lambda rest: (rest,), lambda rest: lambda: rest, lambda rest: {"rest": rest}, lambda rest: [rest]):',
    "    chain = None",
    "    for _ in range(30_000): chain = link(chain)",
    "return chain",
  );
  let length = 0;
  for (let chain = await resultOf(code); chain; chain = chain[0]) length++;
  expect(length).toBe(30_000);
});

test("an allocation that cannot be met is an observation", async () => {
  expect(await observe("[0] * 2**30")).toContain("MemoryError");
});

test.skipIf(python)("after a crash every invoke is told, and has its inputs again", async () => {
  const { exitCode } = process;
  let [started, crashed] = [];
  const running = new Promise((resolve) => (started = resolve));
  const crash = new Promise((resolve) => (crashed = resolve));
  const between = {
    name: "between",
    async queryEnter({ turn }) {
      if (turn !== 1) return;
      started();
      await crash;
    },
  };
  const idle = play(["kept = 1", "kept", "return n"], { n: 1 }, { hooks: [between] });
  const stale = await resultOf("return lambda: 1");
  await running;
  const culprit = await play(["import os\nos._exit(3)", "return n"], { n: 2 }, { options: { imports: ["os"] } });
  crashed();
  const bystander = await idle;
  expect([culprit.value, bystander.value, process.exitCode]).toEqual([2, 1, exitCode]);
  expect(culprit.seen[0]).toContain("Variables were lost");
  expect(bystander.seen[1]).toMatch(/Variables were lost.*NameError/s);
  expect(stale).toThrow("Python crashed");
});

test.skipIf(python)("memory stays flat over 6,000 invokes, and the process ends by itself", async () => {
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [
    "--expose-gc",
    "bench/python-soak.mjs",
    "6000",
    "--json",
  ]);
  const [first, , last] = JSON.parse(stdout);
  expect([last.invokes, stderr]).toEqual([6000, ""]);
  // Each root holds 50 kB in either heap, so leaking one in ten would be 10 MB, and one object each would be 2,000.
  expect(last.hostMb - first.hostMb).toBeLessThan(6);
  expect(last.pythonObjects - first.pythonObjects).toBeLessThan(500);
});

import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { record, replay } from "jaz-ts/trace";
import { expect, onTestFinished, test } from "vitest";
import { byDepth, onRepl } from "../support/agent.js";
import { scratchFolder } from "../support/loopback.js";
import { barrier, range } from "./crowd.js";

const LONG = { timeoutMs: 600_000 };

/** Code that computes for so long without calling the host. */
const busy = (ms) => `for (const until = Date.now() + ${ms}; Date.now() < until; );`;

/** What holds for an engine off the caller's thread. `make` takes the options of `sandboxRepl`. */
export function offThread(make) {
  const { play, resultOf, observe } = onRepl(make);

  /** Starts a root whose code never ends. Resolves, once that runs, with a function that cancels it. */
  function startLoop(scripts = ["started(); for (;;);"]) {
    const controller = new AbortController();
    return new Promise((resolve) => {
      const stop = () => {
        controller.abort();
        return expect(run).rejects.toMatchObject({ name: "CancelledError" });
      };
      const scope = { started: () => resolve(stop) };
      const run = invoke({}, { scope, repl: make(LONG), model: byDepth(...scripts), signal: controller.signal });
    });
  }

  test.each([
    ["a busy loop", ["started(); for (;;);"]],
    ["one endless built-in call", ["started(); Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)"]],
    ["endless host calls", ["for (;;) started()"]],
    [
      "twenty looping children",
      ["await Promise.all([...Array(20).keys()].map((n) => invoke({ n })))", "started(); for (;;);"],
    ],
    [
      "a child in its parent's constructor",
      ["await invoke({ A: class { x = (() => { started(); for (;;); })() } })", "new A()"],
    ],
    ["a child in its parent's function", ["await invoke({ spin() { started(); for (;;); } })", "spin()"]],
    [
      "a parent that loops after starting a child",
      ["class A {}; invoke({ a: new A(), f() {} }); started(); for (;;);", "1"],
    ],
  ])("timers, other roots and cancellation get past %s", async (_, scripts) => {
    const stop = await startLoop(scripts);
    await sleep(60);
    expect(await resultOf("await pause(); return 7", { pause: () => sleep(1) })).toBe(7);
    await stop();
  });

  test("a neighbour's loop uses none of an agent's time, asleep or awake", async () => {
    const stops = await Promise.all(range(3).map(() => startLoop()));
    const code = "for (let i = 0; i < 5; i++) await new Promise((r) => setTimeout(r, 20)); return 'fine'";
    expect(await resultOf(code, {}, { repl: make({ timeoutMs: 500 }) })).toBe("fine");
    await Promise.all(stops.map((stop) => stop()));
  });

  test("a timer that the host delivers late costs only the time that was asked for", async () => {
    const hold = () => void setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700), 5);
    const code = "hold(); for (let i = 0; i < 2; i++) await new Promise((r) => setTimeout(r, 50)); return 'fine'";
    expect(await resultOf(code, { hold }, { repl: make({ timeoutMs: 500 }) })).toBe("fine");
  });

  test("waiting for a sibling is free, and siblings never compute at the same moment", async () => {
    const log = [];
    const model = byDepth(
      "return Promise.all([0, 1, 2, 3, 4].map((n) => invoke({ n, note })))",
      `note(n); ${busy(150)} note(n); return n`,
    );
    const value = await invoke({ note: (n) => void log.push(n) }, { model, repl: make({ timeoutMs: 500 }) });
    expect(value).toEqual(range(5));
    expect(log.filter((_, at) => at % 2 === 0)).toEqual(log.filter((_, at) => at % 2 === 1));
  });

  test("two roots compute at the same time", async () => {
    const arrived = new Set();
    const meet = (n) => resultOf("while (count(n) < 2); return n", { n, count: (id) => arrived.add(id).size });
    expect(await Promise.all([meet(0), meet(1)])).toEqual([0, 1]);
  });

  test("variables, functions and the rollback point last while another root loops between turns", async () => {
    let stop;
    // Bound here, so that what it starts is a root of its own.
    const pause = AsyncResource.bind(async () => {
      stop = await startLoop();
    });
    const replies = [
      "const small = [1, 2]; const big = new Uint8Array(30e6).fill(3); const read = () => big[5] + small[1]",
      "await pause(); print(read()); const all = []; for (;;) all.push(new Uint8Array(1e6))",
      "return read",
    ];
    const { value, seen } = await play(replies, { pause }, { repl: make({ memoryMb: 64 }) });
    expect(seen[1]).toMatch(/5\n.*MemoryLimitError/s);
    const stops = [stop, await startLoop(), await startLoop()];
    expect(value()).toBe(5);
    await Promise.all(stops.map((end) => end()));
  });

  test("a call from the host in the middle of a computation waits for it, and sees no half-done state", async () => {
    let seen;
    const keep = (read) => void setTimeout(() => (seen = read()), 1);
    await resultOf(`let state = "half"; keep(() => state); ${busy(200)} state = "whole"; await pause(); return 0`, {
      keep,
      pause: () => sleep(20),
    });
    expect(seen).toBe("whole");
  });

  test.each([
    ["a write", "other.n = 1"],
    ["a call", "nothing()"],
  ])("after %s, long code sees what the host changed meanwhile", async (_, touch) => {
    const rows = range(50).map((id) => ({ id, v: 0 }));
    const changeSoon = () => void setTimeout(() => rows.forEach((row) => void row.v++), 100);
    const code = `const sum = () => rows.reduce((total, row) => total + row.v, 0);
      changeSoon(); sum(); sum(); ${busy(700)} ${touch}; return sum()`;
    expect(await resultOf(code, { rows, other: {}, nothing() {}, changeSoon })).toBe(50);
  });

  test("the caller's AsyncLocalStorage reaches host functions after a long computation", async () => {
    const storage = new AsyncLocalStorage();
    const ask = (name) =>
      storage.run(name, () => resultOf(`${busy(80)} return who()`, { who: () => storage.getStore() }));
    expect(await Promise.all([ask("a"), ask("b")])).toEqual(["a", "b"]);
  });

  test.each([
    ["calls a function of the agent's while it computes", `listen(() => {}); ${busy(200)}`],
    ["wakes the agent", "await new Promise(listen);"],
  ])("another request that %s does not lend it its AsyncLocalStorage", async (_, code) => {
    const storage = new AsyncLocalStorage();
    const who = () => storage.getStore();
    const inputs = { who, listen: (listener) => void storage.run("other", () => setTimeout(listener, 1)) };
    const replies = `${code} const first = who(); await 0; return [first, who()]`;
    expect(await storage.run("own", () => resultOf(replies, inputs))).toEqual(["own", "own"]);
  });

  test("a callback keeps the AsyncLocalStorage that the host called it in, across awaits", async () => {
    const storage = new AsyncLocalStorage();
    const inputs = { who: () => storage.getStore(), within: (name, work) => storage.run(name, work), pause: sleep };
    const code = `const work = (ms) => async () => [who(), await pause(ms).then(who), who()];
      return [...await Promise.all([within("a", work(20)), within("b", work(1))]), who()]`;
    const seen = await storage.run("own", () => resultOf(code, inputs));
    expect(seen).toEqual([["a", "a", "a"], ["b", "b", "b"], "own"]);
  });

  test.each(["[...queue]", "queue.slice()", "structuredClone(queue)", "queue.map((n) => n)"])(
    "%s neither loses nor repeats elements of an array that the host is rotating",
    async (copy) => {
      const queue = range(100_000);
      const timer = setInterval(() => queue.push(queue.shift()), 1);
      onTestFinished(() => clearInterval(timer));
      const code = `const first = queue[0]; ${busy(100)} const all = ${copy}; return [new Set(all).size, all[0] - first]`;
      expect(await resultOf(code, { queue })).toEqual([100_000, 0]);
    },
  );

  test.each([
    ["a write", "other.n = 1"],
    ["a push", "list.push(0)"],
    ["a call", "nothing()"],
  ])("after %s, long code sees an array that the host replaced meanwhile", async (_, touch) => {
    const list = Array(500).fill(1);
    const changeSoon = () => void setTimeout(() => list.fill(2).push(7), 100);
    const code = `changeSoon(); list[3]; ${busy(700)} ${touch}; return list.reduce((a, b) => a + b)`;
    expect(await resultOf(code, { list, other: {}, nothing() {}, changeSoon })).toBe(1007);
  });

  test("a timer that is cleared during a long computation neither fires nor enters the journal", async () => {
    const path = join(scratchFolder(), "run.jsonl");
    const code = `const timer = setTimeout(() => print("fired"), 5); ${busy(100)} clearTimeout(timer);
      await new Promise((r) => setTimeout(r, 1)); return __history__[0].output`;
    const waits = [];
    const chance = { seed: "s", now: Date.now, wait: () => (deliver) => waits.push(deliver()) };
    const hooks = [{ name: "count", execEnter: () => ({ chance }) }];
    expect(await resultOf(code, {}, { hooks })).toBe("");
    expect(waits).toHaveLength(1);
    expect(await resultOf(code, {}, { hooks: [record(path)] })).toBe("");
    expect(await invoke({}, { repl: make(), hooks: [replay(path)] })).toBe("");
  });

  test("a child's prompt does not depend on how long its parent computes after starting it", async () => {
    const model = byDepth(`const child = invoke({ box }); ${busy(100)} box.word = "later"; return child`, "return 1");
    await invoke({ box: { word: "first" } }, { model, repl: make() });
    expect(model.requests.at(-1).messages.at(-1).content).toContain("later");
  });

  test("totalMemoryMb bounds the children of one root together, and frees what an ended one held", async () => {
    // V8 checks memory when the code first waits. With the pause, a child that is refused joins the barrier only once.
    const hold = "const held = new Uint8Array(30e6).fill(1); await pause(); await together(); return 1";
    const model = byDepth(
      "const wave = () => Promise.all([1, 2, 3, 4, 5].map((n) => invoke({ n }))); return [await wave(), await wave()]",
      [hold, "await together(); return __history__[0].error?.message ?? 1"],
    );
    const scope = { together: barrier(5), pause: () => sleep(1) };
    const waves = await invoke({}, { model, scope, repl: make({ memoryMb: 64, totalMemoryMb: 100 }) });
    for (const wave of waves) {
      expect(wave.filter((result) => result === 1).length).toBeOneOf([2, 3]);
      expect(wave).toContainEqual(expect.stringContaining("together may hold only 100 MB"));
    }
  });

  test("an ended child whose callback the host has dropped stops counting against totalMemoryMb", async () => {
    const model = byDepth("let n = 0; for (let i = 0; i < 8; i++) n += await invoke({ retry }); return n", [
      "const held = new Uint8Array(20e6).fill(1); await pause(); return retry(() => 1)",
      "return 0",
    ]);
    const options = { model, scope: { pause: () => sleep(5) }, repl: make({ totalMemoryMb: 80 }) };
    expect(await invoke({ retry: (attempt) => attempt() }, options)).toBe(8);
  });

  test("a parent's garbage does not get it blamed for what its child holds", async () => {
    const model = byDepth(
      [
        "let dropped = new Uint8Array(80e6).fill(1); 0",
        "dropped = null; const size = await invoke({}); size()",
        "const own = new Uint8Array(40e6).fill(1); 0",
        "return [own.length, size()]",
      ],
      "for (let i = 0; i < 20; i++) new Uint8Array(8e6).fill(1); const big = new Uint8Array(80e6).fill(1); return () => big.length",
    );
    expect(await invoke({}, { model, repl: make({ memoryMb: 100 }) })).toEqual([40e6, 80e6]);
  });

  test("a hook's clock that throws ends the turn, and leaves the engine usable", async () => {
    const chance = {
      seed: "s",
      now: () => JSON.parse("{"),
      wait: () => (deliver) => deliver(),
    };
    const hooks = [{ name: "clock", execEnter: () => ({ chance }) }];
    const { value, seen } = await play(["Date.now()", "return 1"], {}, { hooks });
    expect([value, seen[0]]).toEqual([1, expect.stringContaining("The engine failed")]);
  });

  test.each(["", "for (;;);"])("a flood of lines arrives whole and in order, before: %s", async (ending) => {
    const code = `for (let n = 0; n < 3000; n++) n % 700 ? print(n) : console.info(n); ${ending}`;
    const replies = [code, "// timeout: 60\nreturn __history__[0].output"];
    expect(await resultOf(replies, {}, { repl: make({ timeoutMs: 700 }) })).toBe(`${range(3000).join("\n")}\n`);
  });

  test("a change of time zone reaches the sandbox", async () => {
    const { TZ } = process.env;
    await observe("new Date(0).getHours()");
    try {
      process.env.TZ = "Asia/Tokyo";
      expect(await resultOf("return new Date(0).getHours()")).toBe(9);
    } finally {
      if (TZ === undefined) delete process.env.TZ;
      else process.env.TZ = TZ;
    }
  });

  test("a message longer than the channel's buffer crosses whole, in both directions", async () => {
    const text = "é😀x".repeat(700_000);
    expect((await resultOf("return echo(text) + '!'", { text, echo: (value) => value })) === `${text}!`).toBe(true);
  });
}

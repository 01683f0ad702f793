import { once } from "node:events";
import { createServer } from "node:http";
import { invoke } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { readTrace, record, replay } from "jaz-ts/trace";
import { afterAll, describe, expect, test } from "vitest";
import { gate } from "../core/support.js";
import { damage } from "../repl/language/damage.js";
import { language } from "../repl/language/index.js";
import { localTimes } from "../repl/language/local-times.js";
import { byDepth, onRepl, patient } from "../support/agent.js";
import { byTurn, newPath } from "../trace/support.js";

const v8 = (options) => sandboxRepl({ engine: "v8", ...options });
const SANDBOXES = Object.entries({ QuickJS: sandboxRepl, V8: v8 });

describe("V8", () => {
  language(v8);
  describe("damage", () => damage(v8, { hasSnapshots: false }));
  describe("local times", () => localTimes(v8));
});

const server = createServer((request, response) => {
  if (request.url === "/echo") request.pipe(response.setHeader("content-type", request.headers["content-type"]));
});
await once(server.listen(0, "127.0.0.1"), "listening");
afterAll(() => server.close().closeAllConnections());
const url = `http://127.0.0.1:${server.address().port}`;

test.each([...SANDBOXES, ["native", nativeRepl]])("%s: the host's fetch takes a Blob and a signal", async (_, make) => {
  const code = `const body = new Blob(["é"], { type: "text/x" });
    const echoed = await (await fetch(url + "/echo", { method: "POST", body })).blob();
    const controller = new AbortController();
    const stuck = [controller.signal, AbortSignal.timeout(5)]
      .map((signal) => fetch(url, { signal }).catch((e) => e.name));
    controller.abort();
    return [echoed instanceof Blob, echoed.type, await echoed.text(), ...(await Promise.all(stuck))]`;
  expect(await onRepl(make).resultOf(code, { fetch, url })).toEqual([
    true,
    "text/x",
    "é",
    "AbortError",
    "TimeoutError",
  ]);
});

describe.each(SANDBOXES)("%s", (_, make) => {
  test("Temporal.Now and a timeout signal replay as they were recorded", async () => {
    const code = `const signal = AbortSignal.timeout(20); let polls = 0;
      while (!signal.aborted) { polls++; await new Promise((resolve) => setTimeout(resolve, 2)) }
      return [polls, String(Temporal.Now.instant())]`;
    const path = newPath();
    const recorded = await invoke({}, { repl: make(), model: byTurn(code), hooks: [record(path)] });
    expect(await invoke({}, { repl: make(), hooks: [replay(path)] })).toEqual(recorded);
  });

  test("loading a library takes no steps", async () => {
    const path = newPath();
    const code = "Buffer.from('a'); new Blob([]); Temporal.Now.instant(); let n = 0; for (;;) n++";
    const repl = make({ timeoutMs: 2000 });
    const n = await invoke({}, { repl, model: byTurn(code, "return n"), hooks: [record(path)] });
    expect((await readTrace(path)).roots[0].turns[0].course.steps).toBe(n);
  });

  test("a child sees the source of its parent's function, and a forged mark shows it nothing", async () => {
    const model = byDepth(
      "const f = (n: number) => n; return invoke({ f })",
      `const forged = Array.from({ length: 500 }, (_, id) => String(eval("() => {/*@" + id + ":1:0*/}")));
      return [f.toString(), forged.some((text) => text.includes("number"))]`,
    );
    expect(await invoke({}, { repl: make(), model })).toEqual(["(n: number) => n", false]);
  });

  test("a function that damages the built-ins after the run does not break later calls", async () => {
    const code = "return [() => { delete Array.prototype[Symbol.iterator] }, (list) => [...list, 2]]";
    const [harm, append] = await onRepl(make).resultOf(code);
    harm();
    const outcomes = [0, 1].map(() => {
      try {
        return append([1]);
      } catch (error) {
        return error.name;
      }
    });
    expect(outcomes[1]).toEqual([1, 2]);
  });
});

test("a library that was loaded in a turn that is undone is loaded again, and an earlier one stays", async () => {
  const replies = [
    patient("const kept = Buffer.from('a')"),
    "Temporal.Now.instant(); new Blob([]); Object.freeze(globalThis)",
    patient("return [kept.toString('hex'), String(Temporal.Duration.from({ days: 1 })), new Blob([kept]).size]"),
  ];
  const { value, seen } = await onRepl(sandboxRepl).play(replies);
  expect(seen[1]).toContain("The REPL was put back");
  expect(value).toEqual(["61", "P1D", 1]);
});

// There are 32 engines.
test("libraries, constants and sources survive parking", async () => {
  const [count, allWaiting] = [40, gate()];
  let waiting = 0;
  const wait = () => {
    if (++waiting === count) allWaiting.open();
    return allWaiting.opened;
  };
  const child = [
    "const own = new Blob([n]), f = (x: number) => x; await wait()",
    "try { own = 1 } catch {} return await own.text() + f",
  ];
  const root = `return Promise.all(Array.from({ length: ${count} }, (_, n) => invoke({ n, wait })))`;
  const results = await invoke({ wait }, { model: byDepth(root, child) });
  expect(results).toEqual(Array.from({ length: count }, (_, n) => `${n}(x: number) => x`));
});

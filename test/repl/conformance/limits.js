import { setTimeout as sleep } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { expect, test } from "vitest";
import { byDepth } from "../../support/agent.js";

const SPIN = "const until = Date.now() + 400; while (Date.now() < until);";
const PYTHON_SPIN = "import time\nuntil = time.time() + 0.4\nwhile time.time() < until: pass";

export function limits({ make, say, play, resultOf, observe }) {
  const short = { options: { timeoutMs: 150 } };
  const patient = (code) => `${say("//", "#")} timeout: 60\n${code}`;

  test.each([
    ["a busy loop", "while (true) state.n++", 'while True: state["n"] += 1'],
    ["a busy loop after an await", "await 0; while (true) state.n++", 'await now()\nwhile True: state["n"] += 1'],
    [
      "a loop that catches everything",
      "for (;;) try { for (;;) state.n++ } catch {}",
      'while True:\n    try:\n        while True: state["n"] += 1\n    except BaseException: pass',
    ],
    ["a promise that never settles", "await new Promise(() => {})", "import asyncio\nawait asyncio.Future()"],
    [
      "a long sleep",
      "await new Promise((r) => setTimeout(r, 60000)); state.n++",
      'import asyncio\nawait asyncio.sleep(60)\nstate["n"] += 1',
    ],
  ])("%s is stopped, changes nothing later, and costs no variable", async (_, javaScript, python) => {
    const state = { n: 0 };
    const inputs = { state, now: async () => 0, pause: () => sleep(30) };
    const { value, seen } = await play(
      [patient("const kept = 1"), javaScript, patient("const n = state.n; await pause(); return [kept, state.n - n]")],
      [patient("kept = 1"), python, patient('n = state["n"]\nawait pause()\nreturn [kept, state["n"] - n]')],
      inputs,
      { options: { timeoutMs: 150, maxTimeoutMs: 60_000 } },
    );
    expect(seen[1]).toContain("TimeLimitError");
    expect(value).toEqual([1, 0]);
  });

  test("time in the host's functions is not the agent's", async () => {
    const block = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
    const inputs = { block, wait: () => sleep(600) };
    const options = { timeoutMs: 500 };
    expect(
      await resultOf("block(); await wait(); return 1", "block()\nawait wait()\nreturn 1", inputs, { options }),
    ).toBe(1);
  });

  test("a leading comment raises the time limit, but not past the ceiling", async () => {
    const replies = [`// timeout: 30\n${SPIN}\nprint("done")`, `# timeout: 30\n${PYTHON_SPIN}\nprint("done")`];
    // Time that a loaded machine keeps from the code is free, so only a loop with no end is sure to be stopped.
    const endless = ["for (;;);", "while True: pass"];
    expect(await observe(...endless, {}, short)).toContain("time limit of 0.15 s");
    expect(await observe(...replies, {}, { options: { timeoutMs: 150, maxTimeoutMs: 30_000 } })).toContain("done");
    const capped = { options: { timeoutMs: 150, maxTimeoutMs: 200 } };
    expect(await observe(...endless.map(patient), {}, capped)).toContain("of 0.2 s");
  });

  test("a function that the host calls later has a time limit of its own", async () => {
    const { spin, add } = await resultOf(
      "return { spin() { for (;;); }, add: (a) => a + 1 }",
      'def spin():\n    while True: pass\nreturn {"spin": spin, "add": lambda a: a + 1}',
      {},
      { options: { timeoutMs: 300 } },
    );
    expect(() => spin()).toThrow("time limit");
    expect(add(1)).toBe(2);
  });

  test("unbounded recursion is an observation", async () => {
    const seen = await observe("function f() { return f() + 1 }\nf()", "def f(): return f() + 1\nf()");
    expect(seen).toMatch(/RangeError|RecursionError/);
  });

  test("cancelling ends a waiting turn, whatever it catches, and its code goes no further", async () => {
    const controller = new AbortController();
    const state = { after: false };
    const wait = () => {
      controller.abort();
      return sleep(10);
    };
    const reply = say(
      "try { await wait() } catch {}\nstate.after = true",
      'try:\n    await wait()\nexcept BaseException: pass\nstate["after"] = True',
    );
    const run = invoke({ wait, state }, { model: byDepth(reply), repl: make(), signal: controller.signal });
    await expect(run).rejects.toMatchObject({ name: "CancelledError" });
    await sleep(50);
    expect(state.after).toBe(false);
  });

  test("a return cancels the timers of its turn", async () => {
    const state = { late: false };
    await resultOf(
      "setTimeout(() => { state.late = true }, 200); return 1",
      'import asyncio\nasync def f():\n    await asyncio.sleep(0.2)\n    state["late"] = True\nasyncio.ensure_future(f())\nreturn 1',
      { state },
    );
    await sleep(300);
    expect(state.late).toBe(false);
  });

  test("a flood of output is cut, and the model is told how much", async () => {
    const seen = await observe(
      'for (let i = 0; i < 20000; i++) print("line", i, "x".repeat(50))',
      'for i in range(20000): print("line", i, "x" * 50)',
    );
    expect(seen.length).toBeLessThan(30_000);
    expect(seen).toMatch(/line 0 .*\d,\d{3} characters.*line 19999 /s);
  });
}

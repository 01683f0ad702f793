import { EventEmitter, once } from "node:events";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "jaz-ts";
import { expect, test } from "vitest";

// Vitest fails the run on an uncaught error or rejection, which in any other process would be its end.
export function callbacks({ say, play, resultOf, observe }) {
  const FAILING = say(
    'const bad = () => { throw new Error("broken") }; const later = async () => { await 0; bad() };',
    'def bad(*args): raise ValueError("broken")\nasync def later(*args): bad()',
  );
  const inputs = () => {
    const controller = new AbortController();
    return {
      signal: controller.signal,
      abort: () => controller.abort(),
      onAbort: (listener) => controller.signal.addEventListener("abort", listener),
      rows: Readable.from([1, 2]),
      schedule: setTimeout,
      soon: process.nextTick,
      pause: () => sleep(50),
    };
  };
  const both = (code) => [code, code.replaceAll("; ", "\n")];

  test.each([
    ["an abort listener", 'signal.addEventListener("abort", bad); abort()'],
    ["an async abort listener", 'signal.addEventListener("abort", later); abort()'],
    ["onabort", "signal.onabort = bad; abort()"],
    ["a listener that a host function adds", "onAbort(bad); abort()"],
    ["an async listener that a host function adds", "onAbort(later); abort()"],
    ["a stream's listener", 'rows.on("data", bad)'],
    ["a stream's async listener", 'rows.on("data", later)'],
    ["the callback of a timer that was handed in", "schedule(bad, 1)"],
    ["the callback of nextTick", "soon(bad)"],
  ])("%s that fails is reported in the running turn", async (_, code) => {
    const [javaScript, python] = both(`${code}; await pause()`).map((text) => `${FAILING}\n${text}`);
    expect(await observe(javaScript, python, inputs())).toMatch(/Uncaught \w*Error: broken/);
  });

  test("a listener that fails after the run becomes a warning, and the host's own listeners still run", async () => {
    const given = inputs();
    await resultOf(
      ...both('signal.addEventListener("abort", bad); return 1').map((text) => `${FAILING}\n${text}`),
      given,
    );
    const [warning, heard] = [once(process, "warning"), once(given.signal, "abort")];
    given.abort();
    await heard;
    expect((await warning)[0]).toMatchObject({
      name: "AgentCallbackWarning",
      message: expect.stringMatching("broken"),
    });
  });

  test("a listener that never ends is stopped at the time limit", async () => {
    const given = inputs();
    await resultOf(
      'signal.addEventListener("abort", () => { for (;;); }); return 1',
      'def spin(event):\n    while True: pass\nsignal.addEventListener("abort", spin)\nreturn 1',
      given,
      { options: { timeoutMs: 300 } },
    );
    const warning = once(process, "warning");
    given.abort();
    expect((await warning)[0].message).toContain("TimeLimitError");
  });

  test("host code that calls a callback, or emits an event, gets the error", async () => {
    const emitter = new EventEmitter();
    const attempt = (callback) => {
      try {
        return callback();
      } catch (error) {
        return error.message;
      }
    };
    const [javaScript, python] = both('emitter.on("tick", bad); return [attempt(bad), bad, later]');
    const [caught, bad, later] = await resultOf(`${FAILING}\n${javaScript}`, `${FAILING}\n${python}`, {
      emitter,
      attempt,
    });
    expect(caught).toBe("broken");
    expect(() => emitter.emit("tick")).toThrow("broken");
    await expect(Promise.resolve().then(bad)).rejects.toThrow("broken");
    await expect(Readable.from([1]).map(later).toArray()).rejects.toThrow("broken");
  });

  test("an event that the host emits from a timer, with no catch, does not end the process", async () => {
    const emitter = new EventEmitter();
    const tickSoon = () => void setTimeout(() => emitter.emit("tick"), 1);
    const [javaScript, python] = both('emitter.on("tick", bad); tickSoon(); await pause()');
    const seen = await observe(`${FAILING}\n${javaScript}`, `${FAILING}\n${python}`, {
      ...inputs(),
      emitter,
      tickSoon,
    });
    expect(seen).toMatch(/Uncaught \w*Error: broken/);
  });

  test.skipIf(say(false, true)).each([
    ["invoke", "invoke", "UsageError"],
    ["a tool", "failing", "down"],
    ["a function that returns a tool's promise", "() => failing()", "down"],
    ["an object that holds a tool", "{ handleEvent: failing }", "down"],
    ["a function that throws a string", '() => { throw "plain" }', "plain"],
  ])("%s can fail as a listener", async (_, listener, expected) => {
    const failing = tool({ description: "Fails", run: () => Promise.reject(new Error("down")) });
    const code = `signal.addEventListener("abort", ${listener}); abort(); await pause()`;
    expect(await observe(code, "", { ...inputs(), failing })).toContain(expected);
  });

  test("a listener that was removed is not called", async () => {
    let calls = 0;
    const code = both('signal.addEventListener("abort", count); signal.removeEventListener("abort", count); abort()');
    await play([code[0], "return 1"], [code[1], "return 1"], { ...inputs(), count: () => calls++ });
    expect(calls).toBe(0);
  });
}

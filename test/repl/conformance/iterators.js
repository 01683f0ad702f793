import { PassThrough, Readable } from "node:stream";
import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { expect, test } from "vitest";
import { byDepth } from "../../support/agent.js";

/** A database with one connection, which a cursor holds from when it is made until it is closed. */
function database() {
  const state = { open: 0, closes: 0 };
  const release = () => Object.assign(state, { open: state.open - 1, closes: state.closes + 1 });
  function rows() {
    let next = 1;
    state.open++;
    return {
      [Symbol.iterator]() {
        return this;
      },
      next: () => (next <= 1000 ? { done: false, value: next++ } : release() && { done: true }),
      return: () => release() && { done: true },
    };
  }
  async function* streamed() {
    state.open++;
    try {
      for (let row = 1; ; row++) yield await sleep(2, row);
    } finally {
      release();
    }
  }
  const inputs = {
    rows,
    streamed,
    rowsLater(stop) {
      stop();
      return sleep(20).then(rows);
    },
    openCount: () => sleep(60).then(() => state.open),
    pause: () => sleep(20),
    forever: () => new Promise(() => {}),
  };
  return { state, inputs };
}

export function iterators({ make, say, play, resultOf }) {
  const COUNT = "return await openCount()";
  const patient = (code) => `${say("//", "#")} timeout: 60\n${code}`;

  /** Cancels the invoke when its code calls `stop`. */
  async function cancelled(javaScript, python, inputs) {
    const controller = new AbortController();
    const stop = () => void setTimeout(() => controller.abort(), 1);
    const options = { repl: make(), model: byDepth(say(javaScript, python)), signal: controller.signal };
    await expect(invoke({ ...inputs, stop }, options)).rejects.toMatchObject({ name: "CancelledError" });
  }

  test.each([
    ["an async loop", "for await (const row of streamed()) stop()", "async for row in streamed(): stop()"],
    [
      "a loop whose body waits",
      "for (const row of rows()) { stop(); await forever() }",
      "for row in rows():\n    stop()\n    await forever()",
    ],
    [
      "a loop in the agent's own generator",
      "async function* mine() { for await (const row of streamed()) yield row }\n" +
        "for await (const row of mine()) { stop(); await forever() }",
      "async def mine():\n    async for row in streamed(): yield row\n" +
        "async for row in mine():\n    stop()\n    await forever()",
    ],
    ["an unread cursor", "const it = rows(); stop(); await forever()", "it = rows()\nstop()\nawait forever()"],
    ["a cursor that comes too late", "await rowsLater(stop)", "await rowsLater(stop)"],
  ])("cancelling closes %s, once", async (_, javaScript, python) => {
    const { state, inputs } = database();
    await cancelled(javaScript, python, inputs);
    await expect.poll(() => state.closes).toBe(1);
    await sleep(20);
    expect(state).toEqual({ open: 0, closes: 1 });
  });

  test("cancelling destroys an idle stream that the code loops over, and not one that it was only given", async () => {
    const [looped, untouched] = [new PassThrough(), new PassThrough()];
    looped.write("first");
    await cancelled(
      "untouched.pause(); for await (const chunk of looped) stop()",
      "untouched.pause()\nasync for chunk in looped: stop()",
      { looped, untouched },
    );
    expect([looped.destroyed, untouched.destroyed]).toEqual([true, false]);
  });

  test("a time limit closes that turn's cursors and says so, and spares those of earlier turns", async () => {
    const { inputs } = database();
    const { value, seen } = await play(
      [
        patient("const kept = rows(); kept.next()"),
        "const unread = rows(); for (const row of rows()) for (;;);",
        patient("return [await openCount(), kept.next().value]"),
      ],
      [
        patient("kept = rows()\nnext(kept)"),
        "unread = rows()\nfor row in rows():\n    while True: pass",
        patient("return [await openCount(), next(kept)]"),
      ],
      inputs,
      { options: { timeoutMs: 300, maxTimeoutMs: 60_000 } },
    );
    expect(seen[1]).toMatch(/were closed.*TimeLimitError/s);
    expect(value).toEqual([1, 2]);
  });

  test("an error closes the loop of a sibling that it cancels, before the next turn", async () => {
    const result = await resultOf(
      ["(async () => { for await (const row of streamed()) await forever() })(); await pause(); missing()", COUNT],
      [
        "import asyncio\nasync def read():\n    async for row in streamed(): await forever()\n" +
          "task = asyncio.create_task(read())\nawait pause()\nmissing()",
        COUNT,
      ],
      database().inputs,
    );
    expect(result).toBe(0);
  });

  test("a return closes the loop of a sibling, even if it returns a function", async () => {
    const { state, inputs } = database();
    await resultOf(
      "(async () => { for (const row of rows()) await forever() })(); await pause(); return () => 1",
      "import asyncio\nasync def read():\n    for row in rows(): await forever()\n" +
        "task = asyncio.create_task(read())\nawait pause()\nreturn lambda: 1",
      inputs,
    );
    expect(state).toEqual({ open: 0, closes: 1 });
  });

  test("leaving a loop early closes its cursor, and finishing one does not close it again", async () => {
    const { state, inputs } = database();
    const result = await resultOf(
      `for (const row of rows()) break; for (const row of rows());\n${COUNT}`,
      `for row in rows(): break\nfor row in rows(): pass\n${COUNT}`,
      inputs,
    );
    expect([result, state.closes]).toEqual([0, 2]);
  });

  test("a cursor in a variable outlives ordinary turns and errors", async () => {
    const { inputs } = database();
    const result = await resultOf(
      [
        "const it = streamed()[Symbol.asyncIterator](); await it.next(); missing()",
        "await it.next(); 0",
        "return (await it.next()).value",
      ],
      ["it = aiter(streamed())\nawait anext(it)\nmissing()", "await anext(it)", "return await anext(it)"],
      inputs,
    );
    expect(result).toBe(3);
  });

  test("a stream that the code got and never read is destroyed by a stop, and left to the host by a result", async () => {
    const [kept, stopped] = [Readable.from([1]), Readable.from([1])];
    await resultOf("body(); return 1", "body()\nreturn 1", { body: () => kept });
    const inputs = { body: () => stopped, forever: () => new Promise(() => {}) };
    await cancelled("body(); stop(); await forever()", "body()\nstop()\nawait forever()", inputs);
    await expect.poll(() => stopped.destroyed).toBe(true);
    expect(await kept.toArray()).toEqual([1]);
  });

  test("a stream that is made from another and returned can be read", async () => {
    const taken = await resultOf("return body().take(5)", "return body().take(5)", {
      body: () => Readable.from([1, 2]),
    });
    expect(await taken.toArray()).toEqual([1, 2]);
  });

  test.each([
    ["returned", "return rows()", "return rows()", ({ value }) => value.next().value],
    [
      "returned deep in data, while a call is pending",
      "forever(); return { a: [rows()] }",
      'forever()\nreturn {"a": [rows()]}',
      ({ value }) => value.a[0].next().value,
    ],
    [
      "used by a returned function",
      "const it = rows(); return () => it.next().value",
      "it = rows()\nreturn lambda: next(it)",
      ({ value }) => value(),
    ],
    ["stored", "box.it = rows(); return 1", 'box["it"] = rows()\nreturn 1', ({ box }) => box.it.next().value],
    ["passed to the host", "take(rows()); return 1", "take(rows())\nreturn 1", ({ taken }) => taken[0].next().value],
  ])("a cursor that is %s stays open", async (_, javaScript, python, firstRow) => {
    const { state, inputs } = database();
    const [box, taken] = [{}, []];
    const value = await resultOf(javaScript, python, { ...inputs, box, take: (it) => void taken.push(it) });
    await tick();
    expect([firstRow({ value, box, taken }), state.closes]).toEqual([1, 0]);
  });

  test("a cursor that was handed in and not looped over stays open, however the code reached it", async () => {
    const { state, inputs } = database();
    const given = inputs.rows();
    await cancelled(
      "given.next(); current().next(); stop(); await forever()",
      "next(given)\nnext(current())\nstop()\nawait forever()",
      { ...inputs, given, current: () => given },
    );
    expect([given.next().value, state.closes]).toEqual([3, 0]);
  });
}

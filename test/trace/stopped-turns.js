import { invoke, tool } from "jaz-ts";
import { readTrace, record, resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { byDepth, cutBefore, fileWith, linesOf, newPath } from "./support.js";

/** What the first release wrote of a stopped turn has no count of steps. */
const withoutSteps = (path) =>
  fileWith(
    linesOf(path)
      .map((line) => `${JSON.stringify(line, (key, value) => (key === "steps" ? undefined : value))}\n`)
      .join(""),
  );

/**
 * Tests that turns which met the time limit are repeated faithfully. `loops` holds endless turns that count in `n`,
 * `setup` defines that, `comment` starts a comment, and `makeRepl` takes the REPL's options.
 */
export function testStoppedTurns(makeRepl, { setup, loops, comment }) {
  const patient = (code) => `${comment} timeout: 60\n${code}`;

  function program(loop, last) {
    const paid = [];
    const pay = tool({ description: "Pays", run: (amount) => void paid.push(amount) });
    const model = byDepth([patient(setup), loop, patient("await pay(-1)"), patient(last)], patient("return 1"));
    // Another limit stands for a machine on which the code is that much faster or slower.
    const run = (hook, timeoutMs) =>
      invoke(
        { pay, plain: async () => 1 },
        { model, repl: makeRepl({ timeoutMs, maxTimeoutMs: 60_000 }), hooks: [hook] },
      );
    return { paid, model, run };
  }

  test.each(Object.entries(loops))("a turn that was stopped %s leaves the same variables", async (_, loop) => {
    const { paid, model, run } = program(loop, "return n");
    const path = newPath();
    const count = await run(record(path), 150);
    const [payments, told] = [[...paid], model.requests.at(-1).messages.slice(2)];
    expect([count > 0, (await readTrace(path)).roots[0].turns[1].error.name]).toEqual([true, "TimeLimitError"]);
    for (const timeoutMs of [50, 5_000]) {
      const asked = model.requests.length;
      expect(await run(resume(cutBefore(path, "query", -1)), timeoutMs)).toBe(count);
      expect(model.requests.slice(asked).map(({ messages }) => messages.slice(2))).toEqual([told]);
    }
    expect(paid).toEqual(payments);
  });

  test.each(["in a loop of calls", "while it printed"].filter((name) => name in loops))(
    "with no count of steps, one stopped %s pays once",
    async (name) => {
      const { paid, model, run } = program(loops[name], "return 'ok'");
      const path = newPath();
      await run(record(path), 150);
      const [payments, asked] = [[...paid], model.requests.length];
      for (const timeoutMs of [50, 400]) expect(await run(resume(withoutSteps(path)), timeoutMs)).toBe("ok");
      expect([paid, model.requests.length]).toEqual([payments, asked]);
    },
  );
}

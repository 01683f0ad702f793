import { runInNewContext } from "node:vm";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { onRepl, printed } from "../support/agent.js";

describe.each([sandboxRepl, nativeRepl])("in %o", (make) => {
  const { observe } = onRepl(make);

  test("the agent's own instances are printed as Node prints them", async () => {
    const code = `class Plain { id = 1; toJSON() { return "json" } }
      class Custom { [Symbol.for("nodejs.util.inspect.custom")]() { return "<custom>" } }
      print(new Plain(), [new Custom()])`;
    expect(await observe(code)).toBe(printed("Plain { id: 1 } [ <custom> ]"));
  });

  test("a change that printing makes to the host's data is seen", async () => {
    const stats = { loads: 0 };
    const lazy = Object.create({ toJSON: () => ++stats.loads });
    expect(await observe("print(stats.loads); print(load()); print(stats.loads)", { stats, load: () => lazy })).toMatch(
      /\n0\n.*\n1\n/,
    );
  });

  test.each([
    ["class Fault { code = 42 }\nconst fault = new Fault();\nthrow fault", "Error: Fault {code: 42} was thrown"],
    ['throw ""', 'Error: "" was thrown'],
    ["throw null", "Error: null was thrown"],
    ["foreign()", "RangeError: from afar"],
  ])("%j is shown as %j", async (code, text) => {
    expect(await observe(code, { foreign: () => runInNewContext("throw new RangeError('from afar')") })).toContain(
      text,
    );
  });
});

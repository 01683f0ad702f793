import { invoke } from "jaz-ts";
import { pythonRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { childrenSuite, JAVASCRIPT, PYTHON, testFirstJournal } from "../core/children-suite.js";
import { byDepth } from "../support/agent.js";
import { PYTHON as CPYTHON } from "../support/python.js";

describe("on V8", () => childrenSuite((options) => sandboxRepl({ engine: "v8", ...options }), JAVASCRIPT));

testFirstJournal("python", pythonRepl);

describe.each([
  ["Pyodide", undefined],
  ["CPython", CPYTHON],
])("in %s", (_, python) => {
  const makeRepl = (options) => pythonRepl({ python, timeoutMs: 60_000, ...options });
  childrenSuite(makeRepl, PYTHON);

  test("an agent is shown nothing of an invoke that a host function started", async () => {
    const ask = () => invoke({ secret: "hunter2" });
    const model = byDepth(PYTHON.catching("ask()", 'return hasattr(e, "history")'), ["print(secret)", PYTHON.giveUp]);
    expect(await invoke({ ask }, { model, repl: makeRepl() })).toBe(false);
  });
});

import { readonly } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { approveAll, counted, evaluate, failure, lastTold, refundsWait, stored } from "../conversation/support.js";
import { lines, PYTHON } from "../support/python.js";

const pyodide = () => pythonRepl({ timeoutMs: 60_000 });
const cpython = (options) => pythonRepl({ python: PYTHON, timeoutMs: 60_000, ...options });

describe.each([
  ["Pyodide to CPython", pyodide, cpython],
  ["CPython to Pyodide", cpython, pyodide],
])("from %s", (_, from, to) => {
  test("a paused message goes on with the agent's class, and the new process's input", async () => {
    const [notify, refund] = [counted(), counted()];
    const define = lines(
      "class Cart:",
      "    def total(self): return self.n * db['rate']",
      "cart = Cart()",
      "cart.n = 3",
      "return 0",
    );
    const replies = [
      define,
      "rows = (n for n in [1])",
      "await notify(1)\nawait refund(cart.n)\nreturn cart.total()",
      "return len(__history__)",
    ];
    const { open, model } = stored(replies, { db: { rate: 1 }, notify, refund }, { hooks: [refundsWait()] });
    const first = open(undefined, { repl: from() });
    await first.send("a");
    const { calls } = await failure(first.send("b"));
    const second = open({ db: { rate: 10 }, notify, refund }, { repl: to() });
    expect(await second.answer(approveAll(calls)).result).toBe(30);
    expect([await second.send("c"), notify.calls, refund.calls]).toEqual([4, [1], [3]]);
    expect(lastTold(model)).toContain("these are gone: rows");
  });

  test("read-only data is as it is now in each message", async () => {
    const rows = Array.from({ length: 300 }, (_, n) => ({ n }));
    const chat = stored([], { rows: readonly(rows) }, { repl: from() }).open();
    const sum = "kept = list(rows)\nreturn sum(row['n'] for row in rows)";
    const before = await evaluate(chat, sum);
    rows[5].n += 1000;
    expect(await evaluate(chat, sum)).toBe(before + 1000);
  });
});

test("a crash of Python costs only the variables of that turn, and the model is told", async () => {
  const repl = cpython({ imports: ["os"] });
  const { open, model } = stored(["return n"], {}, { repl });
  const chat = open();
  await evaluate(chat, "n = 1");
  await chat.exec("n = 2\nimport os\nos._exit(1)");
  expect(await chat.send("a")).toBe(1);
  expect(lastTold(model)).toContain("the latest changes to variables");
});

import { expect, test } from "vitest";
import { python, pythonRepl } from "../support/python.js";
import { testEarlierPrinting } from "../trace/earlier-printing.js";
import { testStoppedTurns } from "../trace/stopped-turns.js";
import { cutBefore, newPath, recorded, resumed } from "../trace/support.js";
import { testFirstJournals } from "../trace/upgrade-support.js";

if (!python) testFirstJournals("python");
if (!python) testEarlierPrinting("python");

testStoppedTurns(pythonRepl, {
  comment: "#",
  setup: "import asyncio, time\nn = 0\ndef spin(count):\n    global n\n    for _ in range(count):\n        n += 1",
  loops: {
    "in an empty loop": "while True:\n    n += 1",
    "while it printed": "while True:\n    spin(20000)\n    print(n)",
    "in a loop of calls": "while True:\n    spin(20000)\n    await pay(n)",
    "in a loop of children": "while True:\n    spin(100000)\n    await invoke(n=n)",
    "in a comprehension": "[spin(1) for _ in range(10**12)]",
    "in recursion": "fib = lambda k: spin(1) or (k if k < 2 else fib(k - 1) + fib(k - 2))\nfib(60)",
    "while it slept": "while True:\n    n += 1\n    await asyncio.sleep(0.02)",
  },
});

test("code whose steps are counted gives what other code does", async () => {
  const code = [
    "def documented():\n    'The doc.'",
    "class Box:\n    sizes = [n * 2 for n in range(3) if n]\n    def first(self):\n        return self.sizes[0]",
    "def deep():\n    deep()",
    "try:\n    deep()\nexcept RecursionError:\n    pass",
    "next = 5\nfor n in range(3):\n    pass\nelse:\n    n += next",
    "return [documented.__doc__, Box().first(), (lambda: 0)(), {k: 1 for k in 'ab'}, sum(x for x in range(4)), n]",
  ].join("\n");
  const { value } = await recorded(code, {}, { repl: pythonRepl() });
  expect(value).toEqual(["The doc.", 2, 0, { a: 1, b: 1 }, 6, 7]);
});

test("a resume writes no file again that Python opened", async () => {
  const folder = newPath("out");
  const repl = pythonRepl({ read: [folder], write: [folder] });
  const append = `with open('${folder}/log', 'a') as log:\n    log.write('row\\n')`;
  const replies = [`print(fs['exists']('${folder}/log'))`, append, `return open('${folder}/log').read()`];
  const { path, model } = await recorded(replies, {}, { repl });
  expect(await resumed(cutBefore(path, "query", 2), {}, { repl, model })).toBe("row\n");
});

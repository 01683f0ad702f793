import { Readable } from "node:stream";
import { invoke, readonly, tool } from "jaz-ts";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { byDepth, observationsIn, play, printed } from "../support/agent.js";

const SILENT = /^The code ran and printed nothing/;

const inputs = () => ({
  task: "Total the sales",
  sales: [{ total: 1 }, { total: 2 }, { total: 3 }],
  text: "real",
  page: 1,
  limit: undefined,
  load: async () => [{ total: 9 }],
  price: tool({ description: "Prices", run: () => 5 }),
});

const SALES = JSON.stringify(inputs().sales);

/** Each row has a name, JavaScript and Python. `null` is for a language that has no such form. */
const MADE_UP = [
  ["a table", "const sales = [{ total: 10 }]", "sales = [{'total': 10}]"],
  ["a typed table", "let sales: { total: number }[] = [{ total: 10 }]", "sales: list[dict] = [{'total': 10}]"],
  ["var", "var sales = [{ total: 10 }]", null],
  ["an export", "export const sales = [{ total: 10 }]", null],
  ["an assignment", "sales = [{ total: 10 }]", "rows = sales = [{'total': 10}]"],
  ["a global", "globalThis.sales = [{ total: 10 }]", null],
  ["an empty placeholder", "const sales = []", "sales = []"],
  ["no value", "let sales", "sales = None"],
  ["a later assignment", "let sales;\nsales = [1]", null],
  ["a string", "const text = `Lorem ipsum`", "text = 'Lorem ipsum'"],
  ["a number", "const page = 7", "page = 7"],
  ["one of a pair", "const [first, sales] = [text, [10]]", "first, sales = text, [10]"],
  ["a field", "const { sales, first } = { sales: [10], first: text }", null],
  [
    "a sample in between",
    "const sample = [];\nsample.push(10);\nconst sales = sample",
    "s = []\ns.append(10)\nsales = s",
  ],
  [
    "generated rows",
    "const sales = Array.from({ length: 9 }, (_, page) => ({ total: page * Math.random() }))",
    "from random import randint\nsales = [{'total': randint(0, page)} for page in range(9)]",
  ],
  ["parsed text", 'const sales = JSON.parse("[10]")', "import json\nsales = json.loads('[10]')"],
  ["a data frame", null, "import pandas as pd\nsales = pd.DataFrame({'total': [10]})"],
  ["a table after a look at the real one", "print(sales);\nconst sales = [10]", "print(sales)\nsales = [10]"],
  ["a mock function", "async function price(page) { return page * 2 }", "async def price(page):\n    return page * 2"],
  [
    "a mock with a table",
    "const all = { a: 1 };\nconst price = (id) => all[id]",
    "t = {'a': 1}\nprice = lambda k: t[k]",
  ],
  ["a class", "class load { rows = [] }", "class load:\n    rows = []"],
  ["a try block", "try { sales = [10] } catch {}", "try:\n    sales = [10]\nexcept ValueError:\n    pass"],
  ["a script's ending", null, "if __name__ == '__main__':\n    sales = [10]\n    print(sales)"],
  [
    "a local of main",
    "function main() { const sales = [10]; return sales.length }\nmain()",
    "def main():\n    sales = [10]\n    return len(sales)\nmain()",
  ],
  [
    "an empty placeholder in main",
    "function main() { const sales = []; return sales.length }\nmain()",
    "def main():\n    sales = []\n    return len(sales)\nmain()",
  ],
  [
    "a faithful copy that is changed through a new list",
    `const sales = ${SALES}, out = [];\nout.push(sales[0]);\nout[0].total = 0`,
    `sales = ${SALES}\nout = []\nout.append(sales[0])\nout[0]['total'] = 0`,
  ],
  [
    "a faithful copy that is then changed",
    "const sales = [{ total: 1 }, { total: 2 }, { total: 3 }];\nsales[0].total = 0",
    "sales = [{'total': 1}, {'total': 2}, {'total': 3}]\nsales[0]['total'] = 0",
  ],
];

const REASONABLE = [
  ["a filter", "const sales = sales.filter((row) => row.total > 1)", "sales = [r for r in sales if r['total'] > 1]"],
  ["a shadowed name", "sales = sales.map((sales) => sales.total)", "sales = [sales['total'] for sales in sales]"],
  ["a call of an input", "const sales = await load()", "sales = await load()"],
  ["another input", "const text = String(page)", "text = str(page)"],
  ["a declaration that is then assigned", "let sales;\nsales = await load()", "sales: list\nsales = await load()"],
  [
    "a list that a loop fills",
    "const out = [];\nfor (const row of sales) out.push(row);\nsales = out",
    "out = []\nfor row in sales:\n    out.append(row)\nsales = out",
  ],
  [
    "a list that a helper fills",
    "const out = [];\nconst add = (row) => out.push(row);\nsales.forEach(add);\nsales = out",
    "out = []\ndef add(row):\n    out.append(row)\nlist(map(add, sales))\nsales = out",
  ],
  ["a count", "let n = 0;\nfor (const _ of sales) n++;\npage = n", "n = 0\nfor _ in sales:\n    n += 1\npage = n"],
  ["a reset after use", "const old = sales;\nsales = []", "old = sales\nsales = []"],
  ["a next page", "print(page);\npage = 2", "print(page)\npage = 2"],
  ["a default", "if (!page) page = 3;\ntext ??= 'none'", "if not page:\n    page = 3"],
  ["a value for an input that has none", "const limit = 10", "limit = 10"],
  ["a sub-invoke's task", "const task = 'Name the topic'", "task = 'Name the topic'"],
  ["a wrapped tool", "const real = price;\nconst price = () => real({})", "real = price\nprice = lambda: real({})"],
  ["a loop's variable", "for (let page = 5; page < 7; page++);", "for page in [5, 6]:\n    pass"],
  ["a parameter", "const f = (sales = [10]) => sales", "def f(sales=[10]):\n    return sales"],
  [
    "a local that starts empty",
    "function f(a) { const sales = []; sales.push(a) }\nfunction g(a) { let text = ''; text += a }",
    "def f(a):\n    sales = []\n    sales += a",
  ],
  [
    "a local that has a value to start with",
    "function f(a) { let text = 'low'; if (a) text = 'high' }",
    "def f(a):\n    text = 'low'\n    if a:\n        text = 'high'",
  ],
  ["a local of another kind", "function f(a) { const text = [1] }", "def f(a):\n    text = [1]"],
  ["a member", "class Cart { sales = [10]; price() {} }", "class Cart:\n    sales = [10]\n    def price(self): pass"],
  ["a faithful copy", "const page = 1, text = 'real'", "page, text = 1, 'real'"],
  [
    "a faithful copy that has a type",
    `const sales: { total: number }[] = ${SALES};\nconst [first] = sales`,
    `sales: list[dict] = ${SALES}`,
  ],
  [
    "a faithful copy from which new collections are filled",
    `const sales = ${SALES}, out = [], by = {};\nfor (const row of sales) { out.push(row); by[row.total] = 1 }`,
    `sales = ${SALES}\nout = []\nby = {}\nfor row in sales:\n    out.append(row)\n    by[row['total']] = 1`,
  ],
];

const WRAPPERS = [
  ["main", "async function main() { return 9 }", "async def main():\n    return 9", /`return await main\(\)`/],
  [
    "main before a print",
    "const main = () => 9;\nprint(1)",
    "def main():\n    return 9\nprint(1)",
    /`return main\(\)`/,
  ],
  [
    "one of the inputs",
    "function sum(sales) { return sum }",
    "def sum(sales):\n    return sum",
    /`return sum\(sales\)`/,
  ],
  ["one of a pattern of inputs", "function sum({ sales, page }) {}", null, /`return sum\(\{ sales, page \}\)`/],
  ["one that is only named", "function go() {}\nexport default go", "def go():\n    pass\ngo", /`return go\(\)`/],
  ["one with no name", "async () => {\n  return 9;\n}", "lambda: 9", /nothing calls/],
  ["a default export", "export default async function () { return 9 }", null, /Nothing was run.*nothing calls/],
  ["main without await", null, "async def main():\n    return 9\nif __name__ == '__main__':\n    main()", /await main/],
];

/** The checks of a model's code and of its result, which every built-in REPL has. */
export function reviewSuite(make) {
  const isPython = make().language === "Python";
  const say = (javaScript, python) => (isPython ? python : javaScript);
  const rows = (table) =>
    table.flatMap(([name, javaScript, python, ...rest]) => {
      const code = say(javaScript, python);
      return code === null ? [] : [[name, code, ...rest]];
    });
  const run = (replies, given = inputs(), options = {}) => play(replies, given, { repl: make(), ...options });

  test("code after an output that is valid code too does not run, but the same words in a string do", async () => {
    const text = say("`\nOutput: 2`", '"""\nOutput: 2"""');
    const { value, seen } = await run(["print(1)\nOutput: 2\nreturn 2", `print(1)\nreturn ${text}`]);
    expect([value, seen]).toEqual(["\nOutput: 2", [expect.stringMatching(/^<output>\n1\n.*did not run/)]]);
  });

  test("a comment about an output does not cut a function in half", async () => {
    const helper = "def score(x):\n    print(x)\n    # -> 0 if none\n    if x:\n        return 5\n    return 0";
    const code = say("const score = (x) => print(x) // -> 0 if none\n  ?? (x ? 5 : 0);\nreturn score(1)", helper);
    expect((await run([code, "return score(1)"])).value).toBe(5);
  });

  describe("an input that is declared again", () => {
    test.each(rows(MADE_UP))("with %s is refused, and stays as it was", async (_, code) => {
      const given = inputs();
      const { value, seen } = await run([`${code}\nreturn 0`, "return [sales, text, page, await load()]"], given);
      expect(seen).toEqual([expect.stringMatching(/Nothing was run: `\w+` is an input/)]);
      expect(value).toEqual([given.sales, "real", 1, [{ total: 9 }]]);
    });

    test.each(rows(REASONABLE))("with %s runs", async (_, code) => {
      expect(await run([`${code}\nreturn 'ran'`, "return 0"])).toMatchObject({ value: "ran", seen: [] });
    });

    test("may come from an earlier turn's variable, and be set once an earlier turn has used it", async () => {
      expect((await run(["rows = [page]", "sales = rows\npage = 2\nreturn [sales, page]"])).value).toEqual([[1], 2]);
    });

    test("as a faithful copy runs with a note, unless that would reveal a hidden property", async () => {
      const replies = ['user = {"pin": 7}', "return 0"];
      expect((await run(replies, { user: readonly({ pin: 7 }) })).seen[0]).toMatch(/now a copy/);
      const repl = make({ properties: ["*", "!pin"] });
      expect((await run(replies, { user: { pin: 7 } }, { repl })).seen[0]).toMatch(/Nothing was run/);
    });

    test("is refused in the scope too, and allowed once a hook has dropped it", async () => {
      const hooks = [{ name: "drop", execEnter: () => ({ dropVariables: ["rate"] }) }];
      const { value, seen } = await run(["rate = 9", "1", "rate = 9\nreturn rate"], {}, { scope: { rate: 1 }, hooks });
      expect([value, seen[0]]).toEqual([9, expect.stringMatching(/`rate` is an input/)]);
    });

    test("by a hook's code is not refused", async () => {
      const hooks = [{ name: "edit", execEnter: ({ code }) => ({ code: `sales = [10]\n${code}` }) }];
      expect((await run("return sales", inputs(), { hooks })).value).toEqual([10]);
    });
  });

  describe("a function that nothing calls", () => {
    test.each(rows(WRAPPERS))("gets a note if it is %s", async (_, code, note) => {
      expect((await run([code, "return 0"])).seen[0]).toMatch(note);
    });

    test.skipIf(isPython)("gets none if it takes a row or a pair apart", async () => {
      const { seen } = await run(["const cents = ({ total }) => total * 100", "const key = ([k]) => k", "return 0"]);
      expect(seen).toEqual([expect.stringMatching(SILENT), expect.stringMatching(SILENT)]);
    });

    test("gets none if it is a helper, and a later turn can call either", async () => {
      const helper = say("function double(n) { return n * 2 }", "def double(n):\n    return n * 2");
      const main = say("function main() { return double(4) }", "def main():\n    return double(4)");
      const { value, seen } = await run([helper, main, `${main}\nprint(main())`, "return main()"]);
      expect([value, seen[0], seen[2]]).toEqual([8, expect.stringMatching(SILENT), printed(8)]);
    });
  });

  describe.skipIf(isPython)("an async callback", () => {
    test.each([
      ["forEach", "let sum = 0;\nsales.forEach(async (row) => { sum += await price(); });\nreturn sum"],
      ["forEach", "await sales.slice(1).forEach(async () => { for await (const row of await load()); });\nreturn 1"],
      ["forEach", "const rows = await load();\nasync function add() { await price() }\nrows.forEach(add);\nreturn 1"],
      ["filter", "return (await Promise.all(sales.filter(async () => (await price()) > 9))).length"],
      ["some", "const isDear = async () => false;\nreturn await Object.values(sales).some(isDear)"],
      ["find", "return sales.find(load)"],
      ["sort", "return [2, 1].sort(async (a, b) => a - b)"],
    ])("is refused where %s would not await it: %j", async (method, code) => {
      const { value, seen } = await run([code, "return 'second'"]);
      expect([value, seen]).toEqual(["second", [expect.stringContaining(`Nothing was run: \`${method}\` does not`)]]);
    });

    test.each([
      ["has no await", ["let sum = 0;\nsales.forEach(async (row) => { sum += row.total });\nreturn sum"]],
      ["ends the turn", ["let sum = 0;\nsales.forEach(async () => { await load(); sum += 2 })", "return sum"]],
      ["maps", ["return (await Promise.all(sales.map(async (row) => row.total))).reduce((a, b) => a + b)"]],
      ["is a stream's", ["const odd = stream.filter(async (n) => n % 2);\nreturn (await odd.toArray())[0] * 6"]],
      ["is a returned stream's", ["return open().filter(async () => true).reduce((a, b) => a + b)"]],
      ["is only named like one", ["const pick = (list, load) => list.find(load);\nreturn pick([5, 6], (n) => n > 5)"]],
      ["is awaited", ["let sum = 0;\nawait open().forEach(async (n) => { await load(); sum += n });\nreturn sum"]],
    ])("runs if it %s", async (_, replies) => {
      const open = () => Readable.from([1, 2, 3]);
      expect((await run(replies, { ...inputs(), open, stream: open() })).value).toBe(6);
    });
  });

  describe.skipIf(isPython)("a named argument", () => {
    async function paidBy(replies) {
      const paid = [];
      return { paid, ...(await run(replies, { pay: (...amounts) => paid.push(...amounts), amount: 1 })) };
    }

    test.each([
      ["return pay(amount: 100)", "`amount:` on line 1"],
      ['pay("to": "bob")', '`"to":` on line 1'],
      ["const n: number = 2;\r\nawait pay(\r\n  n,\r\n  amount /* all */ : 9 // cents\r\n);", "`amount:` on line 4"],
      ["const twice = (amount: number) => pay(amount, amount); pay(twice.length: 100)", "`twice.length:` on line 1"],
      ["pay([amount: 100])", "`amount:` on line 1"],
      ["pay((amount: 100))", "`amount:` on line 1"],
      ["type A = 1; type A = 2; pay(amount: 100)", "could not be read as TypeScript: type 'A' has already been"],
      ['let to = "al";\npay(to="bob", amount=amount * 2)', "`to=` on line 2 would assign"],
      ["let memo; pay.call(null, 5, memo = 'rent')", "`memo=` on line 1 would assign"],
    ])("does not run as a type or an assignment, which would pass other values: %j", async (code, reason) => {
      const { value, paid, seen } = await paidBy([code, "return 'second'"]);
      expect([value, paid, seen]).toEqual(["second", [], [expect.stringContaining(reason)]]);
    });

    test.each([
      "let n, m = 2; pay(Math.abs(n = -5)); return [].push(m = n)",
      "let n = 2; return pay(n += 3)",
      "const f = async (amount: number = 1, n?: number, ...more: number[]) => pay(amount); return f(5)",
      "const f = ({ amount }: { amount: number }, [n]: [n: number] = [0]) => pay(amount + n); return f({ amount: 5 })",
      "const o: { amount: number } = { amount: 5 }; return pay(!o ? amount : o.amount)",
      "const n: number = 5; pay(n as number); return [n!, n satisfies number, true ? n! : n]",
      "class A { constructor(private n: number) { pay(n) } }; new A(5); return 0",
    ])("is not seen in %j", async (code) => {
      expect((await paidBy(code)).paid).toEqual([5]);
    });
  });

  describe("a promise in a result", () => {
    const children = say("[1, 2].map((n) => invoke({ n }))", "[invoke(n=n) for n in [1, 2]]");

    test.each([undefined, Object, "{ all: unknown[] }"])("is refused under returns: %s", async (returns) => {
      const awaited = say(`await Promise.all(${children})`, `await asyncio.gather(*${children})`);
      const replies = [`${say("", "import asyncio\n")}return {"all": ${children}}`, `return {"all": ${awaited}}`];
      const model = byDepth(replies, "return n * 10");
      expect(await invoke({}, { model, returns, repl: make() })).toEqual({ all: [10, 20] });
      expect(observationsIn(model.requests.findLast(({ depth }) => depth === 1))[0]).toMatch(/not await/);
    });

    test("is refused wherever it is, and the note says where", async () => {
      const code = say("return { a: [1, { 'b c': load() }] }", "return {'a': [1, {'b c': load()}]}");
      expect((await run([code, "return 0"])).seen[0]).toContain(say('at result.a[1]["b c"].', "not await"));
      const others = say(
        ["return new Map([[1, (async () => 1)()]])", "const o = { p: load() }; o.o = o; return new Set([o])"],
        ["async def f(): return 1\nreturn {1: f()}", "return [asyncio.ensure_future(f())]"],
      );
      const { seen } = await run([say("1", "import asyncio"), ...others, "return 0"]);
      expect(seen.slice(1)).toEqual([expect.stringMatching(/not await/), expect.stringMatching(/not await/)]);
    });

    // The native REPL has the host's own `Promise`, and leaves it as it is.
    test.skipIf(isPython || !make().capabilities.copiesData)("is an error as text or as a number", async () => {
      const { seen } = await run([
        "return 'Price: '.concat(price())",
        "return 2 * price()",
        "return price() > 1",
        "return 0",
      ]);
      expect(seen).toEqual(
        Array(3).fill(expect.stringContaining("TypeError: A promise was used as text or as a number")),
      );
    });

    test("is found beside a table that is too long to search", async () => {
      const db = { rows: Array.from({ length: 150_000 }, (_, id) => ({ id })) };
      const code = say("return [db.rows, [load()]]", "return [db['rows'], [load()]]");
      expect((await run([code, "return 0"], { ...inputs(), db })).seen[0]).toMatch(/not await/);
    });

    test("is kept if it came with the inputs", async () => {
      const [ready, done] = [Promise.resolve(1), Promise.resolve(2)];
      const job = new (class Job {
        done = done;
      })();
      const { value } = await run("return [ready, job.done]", { ready, job });
      expect(await Promise.all(value)).toEqual([1, 2]);
    });

    test("is kept in a record that a function of the host made", async () => {
      const start = () => ({ id: 1, done: Promise.resolve(5) });
      expect(await (await run('return {"job": start()}', { start })).value.job.done).toBe(5);
    });

    test.skipIf(isPython).each([
      ["an input's rows", ["for (const row of sales) row.cost = price()", "return sales"], "result[0].cost"],
      ["a merged row", ["Object.assign(sales[1], { cost: price() })", "return { sales }"], "result.sales[1].cost"],
      ["a record of an earlier turn", ["const o = { id: 1, cost: load() }", "return o"], "result.cost"],
      ["a record with computed keys", ["const o = { id: 1 }; o[text] = load()", "return o"], "result.real"],
    ])("is refused in %s", async (_, replies, path) => {
      expect((await run([...replies, "return 0"])).seen[1]).toContain(`at ${path}.`);
    });

    test.skipIf(isPython)("is kept if returns asks for it, and so is an async function", async () => {
      const returns = z.object({ rows: z.instanceof(Promise) });
      expect(await (await run("return { rows: load() }", inputs(), { returns })).value.rows).toEqual([{ total: 9 }]);
      expect(await (await run("return { f: async () => 1 }")).value.f()).toBe(1);
    });

    test.skipIf(isPython)("counts towards maxReturnFailures", async () => {
      await expect(run("return [load()]", inputs(), { maxReturnFailures: 0 })).rejects.toThrow(/did not await/);
    });
  });
}

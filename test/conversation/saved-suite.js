import { readonly } from "jaz-ts";
import { describe, expect, onTestFinished, test } from "vitest";
import { counted, evaluate, lastTold, stored } from "./support.js";

/** Each case defines variables, and then checks them with an expression that must give `true`. */
const KEPT = {
  "odd primitives": [
    "const v = [undefined, NaN, -0, Infinity, -(10n ** 30n), '\\ud800\\0']",
    "v[0] === undefined && v[1] !== v[1] && Object.is(v[2], -0) && v[3] > 1e308 && v[4] === -(10n ** 30n) && v[5] === '\\ud800\\0'",
  ],
  "cycles and shared objects": [
    "const a = { list: [] }; a.list.push(a); const b = a.list",
    "a.list[0] === a && b === a.list",
  ],
  "maps and sets with object keys": [
    "const key = {}; const m = new Map([[key, new Set([key])]])",
    "m.get(key).has(key)",
  ],
  "dates and patterns": [
    "const d = [new Date(5), new Date(NaN)]; const re = /a/g; re.test('aa')",
    "+d[0] === 5 && isNaN(d[1]) && re.global && re.lastIndex === 1",
  ],
  "views of one buffer": [
    "const bytes = new Uint8Array(8); const words = new Uint16Array(bytes.buffer, 2, 2); const text = Buffer.from('hé')",
    "(words[0] = 7, bytes[2] === 7) && words.length === 2 && text.toString() === 'hé'",
  ],
  "holes and named properties of arrays": [
    "const h = [1, , 3]; const found = 'abc'.match(/(?<x>b)/)",
    "!(1 in h) && h.length === 3 && found.index === 1 && found.groups.x === 'b'",
  ],
  "a key named __proto__, and no prototype": [
    "const p = JSON.parse('{\"__proto__\":1}'); const bare = Object.create(null)",
    "Object.keys(p)[0] === '__proto__' && Object.getPrototypeOf(bare) === null",
  ],
  "frozen data and symbols": [
    "const s = Symbol('s'); const fz = Object.freeze({ [s]: Symbol.for('r') })",
    "Object.isFrozen(fz) && fz[s] === Symbol.for('r')",
  ],
  errors: [
    "class Late extends RangeError { name = 'Late' }; const e1 = new Late('x', { cause: 1 }); const e2 = new TypeError('y')",
    "e1 instanceof Late && e1.name === 'Late' && e1.cause === 1 && e2 instanceof TypeError && e2.message === 'y'",
  ],
  "functions that call each other, with types": [
    "function even(n: number): boolean { return n === 0 || odd(n - 1) }\nconst odd = (n: number) => n !== 0 && even(n - 1) // note\neven.calls = 3",
    "even(10) && odd.name === 'odd' && even.calls === 3 && String(even).includes('n: number')",
  ],
  "async functions and generators": [
    "const later = async () => 1; function* two() { yield 2 }",
    "(await later()) + [...two()][0] === 3",
  ],
  "functions that use a variable": ["let total = 1; const add = (n) => (total += n)", "add(2) === total"],
  "methods and getters of an object": [
    "const cart = { items: [2], get size() { return this.items.length }, sum() { return this.items[0] }, *[Symbol.iterator]() { yield 1 } }",
    "cart.size + cart.sum() + [...cart][0] === 4",
  ],
  "classes, with inheritance and statics": [
    "class A { static made = 0; static make() { return new A() } constructor() { A.made++ } hi() { return 'a' } }\nclass B extends A { n = 1; hi() { return super.hi() + 'b' } }\nconst inst = new B(); inst.n = 5; A.prototype.extra = function () { return this.n }",
    "inst instanceof A && inst.hi() === 'ab' && inst.extra() === 5 && A.made === 1",
  ],
  "an instance of a class that was defined again": [
    "var V = class { v() { return 1 } }; const old = new V(); V = class { v() { return 2 } }",
    "old.v() === 1 && new V().v() === 2",
  ],
  "a subclass of Map": [
    "class Tally extends Map { set(k, v) { return super.set(k, v + 1) } }; const tally = new Tally(); tally.set('a', 1)",
    "tally.get('a') === 2 && tally instanceof Tally",
  ],
  "a constructor function": [
    "function P(x) { this.x = x }; P.prototype.get = function () { return this.x }; const point = new P(3)",
    "point.get() === 3 && point instanceof P",
  ],
  "a class with private members": ["class Box { #v = 1; v() { return this.#v } }", "new Box().v() === 1"],
  "built-in functions": [
    "const tools = { max: Math.max, Number, log: console.log, g: globalThis }",
    "tools.max === Math.max && tools.Number === Number && tools.log === console.log && tools.g === globalThis",
  ],
  "URLs, formats and Temporal": [
    "const url = new URL('https://a.example/?q=1'); const money = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' }); const day = Temporal.PlainDate.from('2020-02-03')",
    "url.searchParams.get('q') === '1' && money.format(2) === '$2.00' && day.month === 2",
  ],
  "an enum": ["enum Colour { Red, Blue }", "Colour.Blue === 1"],
  "a constant and a variable": [
    "const fixed = 1; let free = 1",
    "(free = 2) && (() => { try { fixed = 2 } catch { return true } })()",
  ],
  "deep data": [
    "let deep = null; for (let n = 0; n < 5000; n++) deep = { deep }",
    "(() => { let n = 0; for (let at = deep; at; at = at.deep) n++; return n === 5000 })()",
  ],
};

/** The code that defines `v`, and what the reason for its loss says. */
const LOST = {
  "a closure": ["const v = ((n) => () => n)(1)", "closure over the local variable n"],
  "a closure over a loop's variable": ["const v = []; for (const i of [1]) v.push(() => i)", "local variable i"],
  "an arrow function with another's this": [
    "const v = ({ n: 1, f() { return () => this.n } }).f()",
    "object or class around it",
  ],
  "a bound function": ["const v = Math.max.bind(null, 1)", "bound"],
  "an instance with private members": ["const v = new (class Box { #n = 1; n() { return this.#n } })()", "#private"],
  "a promise deep in data": ["const v = { list: [1, Promise.resolve()] }", "instance of Promise"],
  "a generator that has begun": ["const v = (function* () { yield 1 })()", "instance of"],
  "a proxy": ["const v = new Proxy({}, { get: () => 1 })", "a proxy"],
  "a weak map": ["const v = new WeakMap()", "instance of WeakMap"],
  "the host's cursor": ["const v = db.cursor()", "instance of Cursor"],
  "a boxed number": ["const v = Object(1)", "instance of Number"],
};

class Cursor {
  next() {}
}

/** `from` and `to` make the REPLs that save and that restore. */
export function savedSuite(from, to) {
  async function restarted(code, inputs = {}, options = {}) {
    const { open, model } = stored(options.replies, inputs, { repl: to(options.repl), maxStateMb: options.maxStateMb });
    await evaluate(open(inputs, { repl: from(options.repl) }), code);
    return { open, model };
  }

  test("every kind of value is the same after one restart and after two", async () => {
    const { open } = await restarted(
      Object.values(KEPT)
        .map(([code]) => code)
        .join(";\n"),
    );
    const checks = Object.entries(KEPT).map(([name, [, check]]) => `${JSON.stringify(name)}: ${check}`);
    await evaluate(open(), "0");
    const found = await evaluate(open(), `return { ${checks.join(",\n")} }`);
    expect(found).toEqual(Object.fromEntries(Object.keys(KEPT).map((name) => [name, true])));
  });

  test("what cannot be saved is gone whole, and is named to the model and the user", async () => {
    const cases = Object.values(LOST).map(([code, reason], at) => [`v${at}`, code.replace(/\bv\b/g, `v${at}`), reason]);
    const replies = ["return 0", `return [${cases.map(([name]) => `typeof ${name}`)}, fine]`];
    const { open, model } = stored(replies, { db: { cursor: () => new Cursor() } }, { repl: to() });
    const first = open(undefined, { repl: from() });
    await evaluate(first, `${cases.map(([, code]) => code).join(";\n")}; const fine = 1`);
    await first.send("a");
    const [{ unsaved }] = await first.messages();
    expect(Object.fromEntries(unsaved.map(({ name, reason }) => [name, reason]))).toEqual(
      Object.fromEntries(cases.map(([name, , reason]) => [name, expect.stringContaining(reason)])),
    );
    expect(await open().send("b")).toEqual([...cases.map(() => "undefined"), 1]);
    for (const [name] of cases) expect(lastTold(model)).toContain(name);
  });

  test("restoring runs no old code: no call, getter, constructor or static block", async () => {
    const touch = counted();
    const calls = [];
    const code = `await touch(1); class Once { static id = note(); static { note() } constructor() { note() } }
      const once = new Once(); const lazy = { get value() { return note() } }`;
    const { open } = await restarted(code, { touch, note: () => calls.push(0) });
    expect(await evaluate(open(), "return Once.id")).toBe(1);
    expect([touch.calls.length, calls.length]).toEqual([1, 3]);
  });

  describe("inputs", () => {
    const shop = (n) => ({ shop: { rate: () => n, orders: [{ id: n, tags: ["a"] }] }, when: new Date(n) });

    test("an alias of an input or of its function is bound to the new process's", async () => {
      const { open } = await restarted("const kept = { shop, rate: shop.rate, ask: invoke }; +when", shop(1));
      const code = "return [kept.shop === shop, kept.rate(), kept.ask === invoke, +when]";
      expect(await evaluate(open(shop(2)), code)).toEqual([true, 2, true, 2]);
    });

    test("a variable whose input is gone is named", async () => {
      const { open, model } = await restarted("const kept = [shop]", shop(1), { replies: ["return typeof kept"] });
      expect(await open({}).send("a")).toBe("undefined");
      expect(lastTold(model)).toContain("kept (shop is no longer an input)");
    });

    test("a write to the copy of an input's row throws, however often it is restored", async () => {
      const { open, model } = await restarted("const mine = shop.orders.filter(Boolean)", shop(1), {
        replies: ["return 0"],
      });
      await open(shop(2)).send("a");
      expect(lastTold(model)).toContain("read-only copies of parts of an input: mine");
      for (const write of ["mine[0].id = 9", "mine[0].tags.push(1)"]) {
        expect((await open(shop(2)).exec(write)).error.message).toContain("read-only");
      }
      expect(await evaluate(open(shop(2)), "mine.push(5); return [mine[0].id, mine.length]")).toEqual([1, 2]);
    });

    test("what a function returned stays the agent's to change", async () => {
      const query = () => [{ at: new Date(3), bytes: Buffer.from("abc") }];
      const { open } = await restarted("const rows = query(); const [first] = rows", { query });
      const code = "first.seen = true; return [rows[0].seen, +first.at, first.bytes.length]";
      expect(await evaluate(open(), code)).toEqual([true, 3, 3]);
    });

    test("rows of read-only data are kept by value", async () => {
      const rows = Array.from({ length: 300 }, (_, n) => ({ n }));
      const { open } = await restarted("const top = rows.filter(({ n }) => n > 297)", { rows: readonly(rows) });
      expect(await evaluate(open({}), "return top")).toEqual([{ n: 298 }, { n: 299 }]);
    });

    test("a hidden property comes back for the host, and not for the agent", async () => {
      const repl = { properties: ["name"] };
      const inputs = { find: () => ({ name: "ann", token: "hunter2" }), knows: ({ token }) => token === "hunter2" };
      const { open } = stored([], inputs, { repl: from(repl) });
      await evaluate(open(), "const user = find()");
      const chat = open(undefined, { repl: to(repl) });
      expect(await evaluate(chat, "return [JSON.stringify(user), knows(user)]")).toEqual(['{"name":"ann"}', true]);
    });

    test("a row of read-only data is the same object in the next message", async () => {
      const chat = stored([], { rows: readonly([{ id: 1 }, { id: 2 }]) }, { repl: from() }).open();
      await evaluate(chat, "const done = new Set([rows[0]])");
      expect(await evaluate(chat, "return rows.filter((row) => !done.has(row))")).toEqual([{ id: 2 }]);
    });

    test("a function that changes the copy of a row throws, instead of losing the change", async () => {
      const inputs = { ...shop(1), pay: (order) => Object.assign(order, { id: 9 }) };
      const { open } = await restarted("const [order] = shop.orders", inputs);
      expect((await open().exec("pay(order)")).error.message).toContain("read only");
    });

    test("a message's input keeps the value that the agent gave it", async () => {
      const { open } = stored(["limit = limit + 1; return 0"], {}, { repl: from() });
      await open().send("a", { inputs: { limit: 1 } });
      expect(await evaluate(open(undefined, { repl: to() }), "return limit")).toBe(2);
    });
  });

  test.each([
    ["a proxy", "const p = new Proxy({}, { ownKeys: () => pay() && [] })"],
    ["an element's getter", "const p = Object.defineProperty([], 0, { get: pay })"],
    ["an error's getter", "class E extends Error { get message() { pay(); return 'm' } }; const p = new E()"],
  ])("saving %s calls no tool behind the hooks", async (_, code) => {
    const refund = counted();
    const { open } = await restarted(`const pay = () => refund(1).catch(() => 0); ${code}`, { refund });
    await evaluate(open(), "await new Promise((resolve) => setTimeout(resolve, 20))");
    expect(refund.calls).toEqual([]);
  });

  test("an import is made again, if the policy still allows it", async () => {
    const code = 'import { join } from "node:path"; const path = await import("node:path")';
    const { open, model } = await restarted(
      code,
      {},
      { repl: { imports: ["node:path"] }, replies: ["return typeof join"] },
    );
    expect(await evaluate(open(), "return [join('a', 'b'), path.sep]")).toEqual(["a/b", "/"]);
    expect(await open(undefined, { repl: to() }).send("a")).toBe("undefined");
    expect(lastTold(model)).toMatch(/gone: join, path \(Importing/);
  });

  test("a variable past the limit is named to both, costs no other, and lasts while the REPL does", async () => {
    const warnings = [];
    const listen = (warning) => warnings.push(warning);
    process.on("warning", listen);
    onTestFinished(() => process.off("warning", listen));
    const code = "const big = 'x'.repeat(60000), bigger = load(), small = 1; return 0";
    const load = () => Array.from({ length: 3000 }, (_, n) => ({ n }));
    const replies = [code, "return bigger.length", "return [typeof big, typeof bigger, small]"];
    const { open, model } = stored(replies, { load }, { repl: from(), maxStateMb: 0.1 });
    const chat = open();
    await chat.send("a");
    expect(await chat.send("b")).toBe(3000);
    expect((await chat.messages())[0].unsaved).toMatchObject([{ name: "bigger", isTooLarge: true }]);
    expect(await open(undefined, { repl: to() }).send("c")).toEqual(["string", "undefined", 1]);
    expect(lastTold(model)).toContain("bigger (it does not fit in the limit of 0.1 MB");
    expect(warnings.filter(({ code }) => code === "JAZ_STATE_TOO_LARGE")).toMatchObject([
      { message: expect.stringContaining("bigger") },
    ]);
  });

  test("a time limit lower than a restore takes loses nothing", async () => {
    const { open } = await restarted("const list = Array.from({ length: 20000 }, (_, n) => ({ n }))");
    await open(undefined, { repl: to({ timeoutMs: 1, maxTimeoutMs: 1 }) }).exec("0");
    expect(await evaluate(open(), "return list.length")).toBe(20000);
  });

  test("an error in a restored function shows its line", async () => {
    const { open, model } = await restarted(
      "function boom() {\n  throw new Error('x')\n}",
      {},
      { replies: ["boom()", "return 0"] },
    );
    await open().send("a");
    expect(lastTold(model)).toContain("of earlier code: throw new Error('x')");
  });
}

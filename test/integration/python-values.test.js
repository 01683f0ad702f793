import { inspect } from "node:util";
import fc from "fast-check";
import { tool } from "jaz-ts";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { lines, observe, python, resultOf } from "../support/python.js";

class Shop {
  #stock = 3;
  constructor(name = "corner") {
    this.name = name;
  }
  get stock() {
    return this.#stock;
  }
  sell(count, { gift = false } = {}) {
    this.#stock -= count;
    return [count, gift];
  }
}

const basket = () => ({
  rows: [
    { id: 1, city: "Oslo", tags: ["a", "b"] },
    { id: 2, city: "Rome", tags: [] },
  ],
  nums: [3, 1, 2],
  names: ["b", "a"],
  seen: new Set([1, 2]),
  byName: new Map([["a", 1]]),
});
const OWN_COPIES = lines(
  'rows = [{"id": 1, "city": "Oslo", "tags": ["a", "b"]}, {"id": 2, "city": "Rome", "tags": []}]',
  'nums, names, seen, byName = [3, 1, 2], ["b", "a"], {1, 2}, {"a": 1}',
);

describe("host collections", () => {
  test.each([
    "rows, seen, byName, f'{nums}'",
    "json.dumps(rows), json.dumps({'n': nums}, indent=1, default=str), json.dumps(rows[0], sort_keys=True)",
    "isinstance(rows, list), isinstance(rows[0], dict), isinstance(seen, set), rows[0] is rows[0]",
    "nums == [3, 1, 2], [3, 1, 2] == nums, nums != names, nums < [4], rows[0] == rows[1], seen == {1, 2}",
    "[0] + nums, nums + nums, 2 * nums, nums[::-1], nums[-1], nums[5:], list(reversed(nums)), nums.index(2)",
    "','.join(names), sorted(nums), 2 in nums, bool(rows[1]['tags']), collections.Counter(names), bytes(nums)",
    "{**rows[1]}, rows[1] | {'a': 1}, {'a': 1} | byName, '{city}'.format(**rows[0]), '%(id)s' % rows[0]",
    "rows[0].keys(), rows[0].values(), byName.items(), rows[0].keys() & {'id'}, rows[0].get('x', 5), len(byName)",
    "seen | {5}, {5} | seen, seen - {1}, seen.issubset(nums), {1} <= seen",
    "type(copy.deepcopy(rows)[0]['tags']), copy.copy(nums), type(rows)(names), pprint.pformat(byName)",
  ])("%s reads as it does on Python's own", async (expression) => {
    const code = `import collections, copy, json, pprint\nreturn repr(({EXPRESSION}))`.replace(
      "{EXPRESSION}",
      expression,
    );
    expect(await resultOf(code, basket())).toBe(await resultOf(`${OWN_COPIES}\n${code}`));
  });

  test("any run of changes has the effect that it has on Python's own list and dict", async () => {
    const at = fc.integer({ min: -7, max: 7 });
    const key = fc.constantFrom("'a'", "'b'", "'items'", "'constructor'", "'__proto__'");
    const step = fc.oneof(
      fc
        .tuple(at, at)
        .chain(([a, b]) =>
          fc.constantFrom(
            ...[`append(${a})`, `insert(${a}, ${b})`, `pop(${a})`, `remove(${a})`, "extend(xs[:2])", "reverse()"].map(
              (call) => `log(xs.${call})`,
            ),
            ...[
              `xs[${a}] = ${b}`,
              `xs[${a}:${b}] = [8, 9]`,
              `xs[::2] = [${a}, ${b}]`,
              `del xs[${a}]`,
              `del xs[${a}:${b}]`,
            ],
            ...["del xs[::-2]", `xs.sort(key=abs, reverse=${a} > 0)`, `log(xs[${a}])`, `xs += [${a}]`, "xs.clear()"],
            `for x in xs: x < ${a} and xs.remove(x)`,
          ),
        ),
      fc
        .tuple(key, at)
        .chain(([k, n]) =>
          fc.constantFrom(
            ...[
              `d[${k}] = ${n}`,
              `del d[${k}]`,
              `d |= {${k}: ${n}}`,
              `log(${k} in d, d.get(${k}), len(d))`,
              `log(d[${k}])`,
            ],
            ...[`log(d.pop(${k}, None))`, "log(d.popitem())", `log(d.setdefault(${k}, ${n}))`, "d.clear()"],
          ),
        ),
    );
    const program = (steps) =>
      lines(
        "said = []",
        "def log(*values): said.append(repr(values))",
        ...steps.map((code) => `try:\n    ${code}\nexcept (LookupError, ValueError) as e: log(type(e))\nlog(xs, d)`),
        "return said, xs, d",
      );
    const property = fc.asyncProperty(fc.array(step, { maxLength: 25 }), fc.boolean(), async (steps, asMap) => {
      const inputs = { xs: [3, -1, 2, 0], d: asMap ? new Map([["a", 1]]) : { a: 1 } };
      const [said] = await resultOf(program(steps), inputs);
      const [expected, xs, d] = await resultOf(`xs, d = [3, -1, 2, 0], {"a": 1}\n${program(steps)}`);
      expect([said, inputs.xs, asMap ? [...inputs.d] : Object.entries(inputs.d)]).toEqual([
        expected,
        xs,
        Object.entries(d),
      ]);
    });
    await fc.assert(property, { seed: 7, numRuns: python ? 8 : 120 });
  });

  test("a field can be read and set as an attribute, and a namespace's own get is not dict's", async () => {
    const inputs = { ...basket(), store: { get: (key) => `got ${key}` } };
    const value = await resultOf(
      'rows[0].city = "Bern"\nreturn [rows[0].city, rows[0]["city"], store.get("k")]',
      inputs,
    );
    expect([value, inputs.rows[0].city]).toEqual([["Bern", "Bern", "got k"], "Bern"]);
  });

  test("setdefault gives the stored list, and += extends the agent's own list in place", async () => {
    const inputs = { groups: {}, nums: [1] };
    const code = 'groups.setdefault("k", []).append(1)\nown = alias = []\nown += nums\nreturn alias';
    expect([await resultOf(code, inputs), inputs.groups]).toEqual([[1], { k: [1] }]);
  });

  test("sorting moves the host's items, and converts none", async () => {
    const [date, bytes] = [new Date(0), Buffer.from("a")];
    const things = [date, undefined, bytes];
    await resultOf("things.sort(key=repr)\nreturn 0", { things });
    expect(things.map((thing) => [undefined, bytes, date].indexOf(thing))).toEqual([0, 1, 2]);
  });

  test("C code that would read a list's storage refuses, and gives no wrong answer", async () => {
    expect(await observe("import heapq\nheapq.heappop(nums)", basket())).toContain("TypeError");
  });

  test("a Map finds tuples by value, and can have records for keys", async () => {
    const row = { id: 1 };
    const byKey = new Map([[row, "row"]]);
    const code =
      "byKey[1, 2] = 3\nbyKey[1, 2] += 1\nreturn [byKey[row], repr(byKey), [key for key, _ in byKey.items()]]";
    expect(await resultOf(code, { row, byKey })).toEqual(["row", "{{'id': 1}: 'row', (1, 2): 4}", [row, [1, 2]]]);
  });

  test("rows that were read ahead are read again after the host has run", async () => {
    const rows = Array.from({ length: 3000 }, () => ({ n: 1 }));
    const raise = () => rows.map((row) => row.n++).length;
    const code =
      "total = 0\nfor at, row in enumerate(rows):\n    if at == 2000: bump()\n    total += row.n\nreturn total";
    expect(await resultOf(code, { rows, bump: raise })).toBe(4000);
  });

  test("touching one row reads no other, and runs no getter", async () => {
    const touched = new Set();
    const watched = (id) =>
      Object.defineProperty({ id }, "costly", { enumerable: true, get: () => touched.add("getter") });
    const rows = new Proxy(
      Array.from({ length: 1000 }, (_, id) => watched(id)),
      {
        get: (list, key) => (/^\d/.test(String(key)) && touched.add(key) ? list[key] : list[key]),
      },
    );
    expect([await resultOf("return rows[777].id", { rows }), [...touched]]).toEqual([777, ["777"]]);
  });

  test("a frozen record refuses a change aloud", async () => {
    expect(await observe('row["a"] = 2', { row: Object.freeze({ a: 1 }) })).toContain('"a" cannot be changed');
  });
});

describe("scalars", () => {
  test("each arrives as Python's own kind", async () => {
    const all = [null, undefined, 1, 1.5, 1e20, -0, -Infinity, 2n ** 70n, new Date(86_400_001), Buffer.from("hi")];
    expect(await resultOf("return repr(all)", { all })).toBe(
      "[None, None, 1, 1.5, 1e+20, -0.0, -inf, 1180591620717411303424, " +
        "datetime.datetime(1970, 1, 2, 0, 0, 0, 1000, tzinfo=datetime.timezone.utc), b'hi']",
    );
  });

  test("arithmetic on a small bigint keeps the field a bigint", async () => {
    const account = { cents: 5n };
    await resultOf("account.cents = 2 * account.cents + 1\nreturn 0", { account });
    expect(account.cents).toBe(11n);
  });

  test("any data makes the round trip through a Python copy", async () => {
    const leaf = fc.oneof(
      fc.double(),
      fc.bigInt(),
      fc.string({ unit: "binary" }),
      fc.constantFrom(null, true, "\ud800"),
    );
    const { data } = fc.letrec((tie) => ({
      data: fc.oneof(
        leaf,
        fc.array(tie("data"), { maxLength: 4 }),
        fc.dictionary(fc.string(), tie("data"), { maxKeys: 4, noNullPrototype: true }),
      ),
    }));
    const property = fc.asyncProperty(data, async (given) => {
      expect(await resultOf("import copy\nreturn copy.deepcopy(given)", { given })).toEqual(given);
    });
    await fc.assert(property, { seed: 11, numRuns: python ? 15 : 150 });
  });

  test.each([
    ["(1, range(2), {'a': 1}.keys(), collections.deque([2]))", [1, [0, 1], ["a"], [2]]],
    ["collections.Counter('aab')", { a: 2, b: 1 }],
    ["{1: 2}", new Map([[1, 2]])],
    ["dataclasses.make_dataclass('P', ['x'])([1])", { x: [1] }],
    ["collections.namedtuple('P', 'x y')(1, 2)", { x: 1, y: 2 }],
    ["enum.Enum('E', {'A': 'a'}).A, decimal.Decimal('1.10')", ["a", 1.1]],
    ["datetime.date(2024, 1, 2), datetime.timedelta(seconds=2)", [new Date("2024-01-02"), 2000]],
    ["fractions.Fraction(1, 2), datetime.time(1, 2)", [0.5, "01:02:00"]],
    ["uuid.UUID(int=1)", "00000000-0000-0000-0000-000000000001"],
    ["2**53 - 1, 2**53", [2 ** 53 - 1, 2n ** 53n]],
  ])("%s leaves as ordinary data", async (expression, expected) => {
    const code = `import collections, dataclasses, datetime, decimal, enum, fractions, uuid\nreturn ${expression}`;
    expect(await resultOf(code)).toStrictEqual(expected);
  });

  test("a key called __proto__ stays a key", async () => {
    const value = await resultOf('return {"__proto__": {"polluted": 1}}');
    expect([Object.keys(value), value.polluted]).toEqual([["__proto__"], undefined]);
  });
});

describe("calls", () => {
  const inputs = () => ({
    Shop,
    shop: new Shop(),
    search: (query, limit = 10, options = {}) => [query, limit, options],
    each: (list, fn) => list.map(fn),
    send: tool({ description: "Sends.", input: z.object({ to: z.string() }), run: (mail) => mail }),
    city: { weather: tool({ description: "Forecasts.", run: (place) => place }) },
  });

  test.each([
    ['search("q", limit=3)', ["q", 3, {}]],
    ['search(lang="en", query="q")', ["q", 10, { lang: "en" }]],
    ["shop.sell(count=1, gift=True), shop.stock", [[1, true], 2]],
    ['Shop(name="x").name, isinstance(shop, Shop), dir(shop)', ["x", true, ["name", "sell", "stock"]]],
    [
      'await send(to="a"), await send({"to": "b"}), await send(argument={"to": "c"})',
      ["a", "b", "c"].map((to) => ({ to })),
    ],
    ['await city.weather(place="Oslo")', "Oslo"],
    ["each([1], lambda n: n + 1), each([1], str), each([2], shop.sell)[0][0]", [[2], ["1"], 2]],
  ])("%s reaches the host as it is meant", async (expression, expected) => {
    expect(await resultOf(`return ${expression}`, inputs())).toEqual(expected);
  });

  test.each([
    ['search("q", query="r")', "search() got multiple values for argument 'query'"],
    ["each([], print, typo=1)", "each() got an unexpected keyword argument 'typo'"],
    ["shop.nothing", "AttributeError: 'Shop' object has no attribute 'nothing'"],
  ])("%s is refused in Python's words", async (code, message) => {
    expect(await observe(code, inputs())).toContain(message);
  });

  test("calls between Python and the host stop at 24 levels", async () => {
    const code = "def down(): call(down)\ndown()";
    expect(await observe(code, { call: (fn) => fn() })).toContain("at most 24 levels deep");
  });

  test("the host gives keywords to a Python function in a record", async () => {
    const greet = await resultOf("return lambda name, *, loud=False: name.upper() if loud else name");
    expect([greet("a"), greet("a", { loud: true })]).toEqual(["a", "A"]);
  });

  test("instances and generators leave by reference", async () => {
    const { counter, squares, ticks } = await resultOf(
      lines(
        "class Counter:",
        "    def __init__(self): self.n = 0",
        "    def add(self, by): self.n += by; return self",
        '    def __repr__(self): return f"Counter({self.n})"',
        "async def ticks():",
        "    yield 1",
        'return {"counter": Counter(), "squares": (n * n for n in range(3)), "ticks": ticks()}',
      ),
    );
    counter.n = 5;
    expect(counter.add(2)).toBe(counter);
    expect([JSON.stringify(counter), inspect(counter), [...squares]]).toEqual(['{"n":7}', "Counter(7)", [0, 1, 4]]);
    const all = [];
    for await (const tick of ticks) all.push(tick);
    expect(all).toEqual([1]);
  });
});

describe("errors", () => {
  const thrown = Object.assign(new RangeError("too far"), { code: "E_FAR" });
  const fail = () => {
    throw thrown;
  };

  test("a host error has its name, its fields and the nearest Python class", async () => {
    const code = "try:\n    fail()\nexcept ValueError as error:\n    return [repr(error), error.code, error]";
    const [shown, field, same] = await resultOf(code, { fail });
    expect([shown, field]).toEqual(["RangeError('too far')", "E_FAR"]);
    expect(same).toBe(thrown);
  });

  test("an exception that passes through the host is still itself", async () => {
    const code = lines(
      "class Mine(Exception): pass",
      "def bad(): raise Mine()",
      "try:\n    call(bad)\nexcept Mine:\n    return True",
    );
    expect(await resultOf(code, { call: (fn) => fn() })).toBe(true);
  });

  test("a final exception reaches the host with its name, fields, cause and line", async () => {
    const code = lines(
      "class NoStock(Exception):",
      "    def __init__(self, sku): super().__init__('none left'); self.sku = sku",
      "try:\n    fail()\nexcept Exception as error:\n    raise NoStock('A1') from error",
    );
    const error = await resultOf(code, { fail }).catch((reason) => reason);
    expect(error).toMatchObject({ name: "NoStock", message: "none left", sku: "A1", cause: thrown });
    expect(error.stack).toBe("NoStock: none left\n  at line 6: raise NoStock('A1') from error");
  });
});

describe("stored data", () => {
  test("keys that Python compares by value are changed in place, not added again", async () => {
    const state = {};
    const code = lines(
      "from collections import Counter",
      "pairs = Counter({(1, 2): 1, (3, 4): 1})",
      "state['pairs'] = pairs",
      "pairs[(1, 2)] += 1",
      "del pairs[(3, 4)]",
      "add()",
      "return pairs[(5, 6)]",
    );
    expect(await resultOf(code, { state, add: () => void state.pairs.set([5, 6], 7) })).toBe(7);
    expect([...state.pairs]).toEqual([
      [[1, 2], 2],
      [[5, 6], 7],
    ]);
  });

  test("a value that cannot cross is an error once, and later calls work", async () => {
    const replies = [lines("d = {}", "state['d'] = d", "d[(1, 2)] = 1", "f()"), "state['d'] = d\nreturn f()"];
    const inputs = { state: {}, f: () => "called" };
    expect(await observe(replies[0], inputs)).toContain("only strings for keys");
    expect(await observe(replies[0].replace("f()", "return 1"), inputs)).toContain("only strings for keys");
    expect(await resultOf(replies, inputs)).toBe("called");
    expect(inputs.state.d).toEqual(new Map([[[1, 2], 1]]));
  });

  test("elements that a function only moves keep their Python types", async () => {
    const code = lines(
      "from decimal import Decimal",
      "from datetime import date",
      "items = [Decimal('0.1'), date(2030, 1, 2), (1, 2), 2.0]",
      "flip(items)",
      "state['items'] = items",
      "flip(items)",
      "return [type(item).__name__ for item in items]",
    );
    const inputs = { state: {}, flip: (list) => void list.reverse() };
    expect(await resultOf(code, inputs)).toEqual(["Decimal", "date", "tuple", "float"]);
  });

  test("a long loop of calls that fills a stored dict through the host's object ends with no error", async () => {
    const code = lines(
      "out['byId'] = {}",
      "for n in range(3500):",
      "  out['byId'][str(n)] = key(n)",
      "return len(out['byId'])",
    );
    expect(await resultOf(`# timeout: 50\n${code}`, { out: {}, key: (n) => n })).toBe(3500);
  });

  test("rows that are stored, changed and dropped keep their changes", async () => {
    const out = [];
    const code = lines(
      "for n in range(3000):",
      "  row = {'tags': []}",
      "  out.append(row)",
      "  row['tags'].append(n)",
      "out[0]['tags'].append('again')",
      "return 0",
    );
    await resultOf(code, { out });
    expect(out.map(({ tags }) => tags)).toEqual(out.map((_, n) => (n === 0 ? [0, "again"] : [n])));
  });
});

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { format } from "node:util";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, onTestFinished, test } from "vitest";
import { observe, play, resultOf } from "../support/agent.js";

class Shape {
  area() {
    return 2;
  }
}
class Square extends Shape {}
class Refused extends Error {
  name = "Refused";
  code = 7;
}

const given = () => ({
  list: [3, 1, 2],
  long: Array.from({ length: 50 }, (_, n) => ({ n })),
  map: new Map(Object.entries({ a: 1, b: 2 })),
  set: new Set([1, 2]),
  date: new Date(0),
  bytes: Buffer.from("hé?>ÿ"),
  square: new Square(),
  Shape,
  Refused,
  refuse() {
    throw new Refused("no");
  },
  *count() {
    yield* [1, 2];
  },
});

/** What Node itself makes of an expression. */
function inNode(expression) {
  const inputs = given();
  return new Function(...Object.keys(inputs), `return (async () => (${expression}))()`)(...Object.values(inputs));
}

describe.each([
  ["sandboxRepl", sandboxRepl],
  ["nativeRepl", nativeRepl],
])("%s", (_, make) => {
  const repl = make();

  test.each([
    "structuredClone({ list, map, date, long })",
    'new TextDecoder().decode(new TextEncoder().encode("é😀"))',
    '[new URL("/a?b=1#c", "https://example.com").href, new URL("a:b?x=2").searchParams.get("x")]',
    'String(new URLSearchParams({ a: "b c" }))',
    '[btoa("hi"), atob("aGk=")]',
    "/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID())",
    '[(1234567.891).toLocaleString("de-DE"), 1234n.toLocaleString("en-US"), [1e6].toLocaleString()]',
    'new Intl.NumberFormat("en-US", { style: "currency", currency: "EUR" }).format(1234.5)',
    'date.toLocaleDateString("en-GB", { timeZone: "Asia/Tokyo", dateStyle: "long" })',
    'new Intl.DateTimeFormat("en-US", { timeZone: "UTC" }).formatToParts(date)',
    '[["z", "ä", "B", "a"].sort((a, b) => a.localeCompare(b)), "a10".localeCompare("a2", "en", { numeric: true })]',
    '["z", "ä", "a"].sort(new Intl.Collator("sv").compare)',
    '[...new Intl.Segmenter("en").segment("a😀")].map(({ segment }) => segment)',
    "[Array.isArray(list), list instanceof Array, [0].concat(list), [list].flat(), list.toSorted(), list.at(-1)]",
    "[JSON.stringify({ list, long, map, date }), Object.entries(list), { ...long[1] }, long.indexOf(long[30])]",
    "[map instanceof Map, map.size, [...map], new Map(map), Object.fromEntries(map), [...map.values()]]",
    "[set instanceof Set, set.has(1), [...set], new Set(set), Array.from(set.entries())]",
    "[square instanceof Shape, square.constructor.name, new Shape().area(), typeof Shape, list instanceof Shape]",
    "await (async () => refuse())().catch((e) => [e instanceof Error, e instanceof Refused, e.code, String(e)])",
    "[Array.from(count()), count().next(), date instanceof Date, date.toISOString()]",
    "await new Promise((resolve) => { const id = setInterval(() => resolve(clearInterval(id) ?? 1), 1) })",
    "await new Promise((resolve) => setTimeout(resolve, 1, 'passed'))",
    "typeof performance.now()",
    '[1234.5, null].toLocaleString("de")',
    '[bytes, String(bytes), ...["hex", "base64", "base64url", "latin1"].map((encoding) => bytes.toString(encoding))]',
  ])("%s is what Node makes of it", async (expression) => {
    expect(await resultOf(`return ${expression}`, given(), { repl })).toEqual(await inNode(expression));
  });

  test.each([
    '"text", 1, -0, 2n, null, undefined, Symbol("s"), ["text"]',
    '"%s has %d of %o", "Ada", 2, "x"',
    "list, map, set, date, square, /a/g",
    "new Uint8Array(2), function named() {}, { a: { b: [] } }",
  ])("console.log(%s) prints as in Node", async (args) => {
    const output = await resultOf([`console.log(${args})`, "return __history__[0].output"], given(), { repl });
    expect(output).toBe(`${format(...(await inNode(`[${args}]`)))}\n`);
  });

  test("types, enums and the other TypeScript forms run", async () => {
    const code = `interface Row { n: number }
      type Id = string;
      enum Size { Small, Large }
      abstract class Box<T> { constructor(readonly item: T) {} }
      class Crate extends Box<Row> {}
      export function first<T>(items: readonly T[]): T { return items[0]! }
      const row = { n: Size.Large } satisfies Row;`;
    expect(await resultOf([code, "return first([new Crate(row as Row)]).item.n + Size.Large"], {}, { repl })).toBe(2);
  });

  test("a trailing call of an async function is awaited", async () => {
    const code = "async function main() { await later(); print('ran'); return 5 }\nmain()";
    expect(await observe(code, { later: async () => 1 }, { repl })).toMatch(/ran\n5/);
  });

  test("a promise that the host made earlier is waited for in the host's time", async () => {
    const slow = () => new Promise((resolve) => setTimeout(resolve, 700, "late"));
    const short = make({ timeoutMs: 300 });
    for (const code of ["holder.promise", "print(await holder?.slow())", "print(await Promise.all([1].map(slow)))"]) {
      expect(await observe(code, { holder: { promise: slow(), slow }, slow }, { repl: short })).toContain("late");
    }
  });

  test("no declaration or assignment becomes a global of the host", async () => {
    const { seen } = await play(
      [
        "var leakA = 1; function leakB() {}; globalThis.leakC = 1",
        "leakD = 1",
        "leakE += 1",
        "process.exit",
        "return 0",
      ],
      {},
      { repl },
    );
    expect(Object.keys(globalThis).filter((name) => name.startsWith("leak"))).toEqual([]);
    expect(seen.slice(2)).toEqual(Array(2).fill(expect.stringContaining("ReferenceError")));
  });

  test("an async callback that the host drops cannot end the process", async () => {
    const each = (fn) => void fn();
    expect(await resultOf(['each(async () => { throw new Error("dropped") })', "return 1"], { each }, { repl })).toBe(
      1,
    );
  });

  test("the file API follows Node's options, or refuses them", async () => {
    const folder = mkdtempSync(join(tmpdir(), "jaz-fs-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const code = `const path = folder + "/a";
      fs.writeFileSync(path, "AP8=", "base64"); fs.writeFileSync(path, "b", { flag: "a" });
      const refusal = await fs.promises.readdir(folder, { recursive: true }).catch((error) => error.message);
      return [await fs.promises.readFile(path, { encoding: "hex" }).then((text) => text), refusal]`;
    expect(await resultOf(code, { folder }, { repl: make({ read: [folder], write: [folder] }) })).toEqual([
      "00ff62",
      expect.stringContaining("no option recursive"),
    ]);
  });

  test("a rejection inside forEach reaches the model and not the process", async () => {
    expect(await observe('[1].forEach(async () => { await 0; throw new Error("lost") })', {}, { repl })).toContain(
      "lost",
    );
  });
});

test("a Blob and a signal are neither cloned nor printed as empty objects", async () => {
  const code = `const blob = structuredClone({ blob: new Blob(["abc"]) }).blob;
    print(blob, AbortSignal.abort()); structuredClone(new AbortController().signal)`;
  const seen = await observe(code);
  expect(seen).toContain("Blob { size: 3, type: '' } AbortSignal { aborted: true }");
  expect(seen).toContain("DataCloneError");
});

test("by default a turn has 10 s, can ask for 60 s, and holds 256 MB", async () => {
  const { seen, model } = await play(["new Uint8Array(3e8)", "return 0"]);
  expect(model.requests[0].messages[0].content).toMatch(/\b10 s\b.*up to 60 s/s);
  expect(seen[0]).toContain("memory limit of 256 MB");
});

test.each([3, 2001])("memoryMb: %i is refused with the range", (memoryMb) => {
  expect(() => sandboxRepl({ memoryMb })).toThrow("from 4 to 2000");
});

test("the file API makes, lists and removes files, and refuses a pipe and a huge file", async () => {
  const folder = mkdtempSync(join(tmpdir(), "jaz-fs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  execFileSync("mkfifo", [join(folder, "pipe")]);
  writeFileSync(join(folder, "huge"), "");
  truncateSync(join(folder, "huge"), 128 * 2 ** 20 + 1);
  const code = `const path = folder + "/new/a"; fs.mkdir(folder + "/new"); fs.appendFile(path, "x");
    const found = [fs.stat(path).size, [...fs.readBytes(path)], fs.readdir(folder + "/new")];
    fs.unlink(path); return [...found, fs.exists(path)]`;
  const replies = ['fs.readFile(folder + "/pipe")', 'fs.readFile(folder + "/huge")', code];
  const { value, seen } = await play(replies, { folder }, { repl: sandboxRepl({ read: [folder], write: [folder] }) });
  expect(seen).toEqual([expect.stringContaining("not a regular file"), expect.stringContaining("134,217,728 bytes")]);
  expect(value).toEqual([1, [120], ["a"], false]);
});

test("an assignment with no keyword declares a variable, and an interval holds no turn open", async () => {
  const { value, seen } = await play(["x = 1; setInterval(() => {}, 1e6); 0", "return x"]);
  expect([value, seen[0].includes("<error>")]).toEqual([1, false]);
});

test.each([
  ["later() + 1", "Await it first"],
  ["class Mine extends Shape {}", "TypeError"],
  ["new Blob([]).stream()", "There are no streams here"],
  ["new Blob([blob])", "cannot be a part of another"],
  ['new Intl.DateTimeFormat("en").format(Temporal.PlainDate.from("2031-01-02"))', "TypeError"],
])("%s, which the sandbox cannot do, fails instead of giving a wrong value", async (code, message) => {
  expect(await observe(code, { Shape, later: async () => 1, blob: new Blob(["a"]) })).toContain(message);
});

test("a Temporal value can be shown and serialized by the host", async () => {
  const date = await resultOf('return Temporal.PlainDate.from("2031-01-02")');
  expect([String(date), JSON.stringify(date)]).toEqual(["2031-01-02", '"2031-01-02"']);
});

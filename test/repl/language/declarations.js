import { readonly } from "jaz-ts";
import { expect, test } from "vitest";

export function declarations({ play, resultOf, observe }) {
  test("a top-level const cannot be assigned, by any turn or function", async () => {
    const attempts = ["a = 2", "bump()", "[b] = [4]", "for (b of [4]);", "const c = 1; c ||= 2; c += 1"];
    const first = "const a = 1, { b } = { b: 2 }; function bump() { a++ }";
    const { value, seen } = await play([first, ...attempts, "return [a, b, c]"]);
    expect(value).toEqual([1, 2, 1]);
    for (const told of seen.slice(1))
      expect(told).toMatch(/TypeError: Assignment to constant variable\. Declare . with let/);
  });

  test("a const can be declared again as anything, and from its old value", async () => {
    const replies = [
      "const a = 1, b = 1, c = 1, d = 1, e = 1; const total = () => a + b + c + d + e",
      "const a = a + 1; let b = 2; var c = 2; function d() {} class e {}",
      "const a = missing",
      "b++; c++; d = 4; e = 5; return total()",
    ];
    expect(await resultOf(replies)).toBe(2 + 3 + 3 + 4 + 5);
  });

  test("a constant is not mistaken for read-only data with a field of its name, or the reverse", async () => {
    const inputs = { rows: readonly([{ n: 1, total: 1 }]) };
    const { seen } = await play(["const n = 2, total = 0; rows[0].n = n", "total = 1", "return 0"], inputs);
    expect(seen[0]).toMatch(/read-only/i);
    expect(seen[0]).not.toContain("constant");
    expect(seen[1]).toContain("Assignment to constant variable");
    expect(seen[1]).not.toMatch(/read-only/i);
  });

  test("a constant can be stored on globalThis under its own name", async () => {
    const replies = [
      `const a = 1, b = 2, c = 3, d = 4, g = globalThis as any, keep = (name, value) => { globalThis[name] = value }
      globalThis.a = a
      Object.assign(globalThis, { b }); g.c = c`,
      `keep("d", 5); const e = 5, f = 0; globalThis.e++; Reflect.set(globalThis, "f", 7);
      ((globalThis) => (globalThis.a = 9))({}); return [a, b, c, d, e, f, g === globalThis]`,
    ];
    expect(await resultOf(replies)).toEqual([1, 2, 3, 5, 6, 7, true]);
  });

  test("at the top level, this is globalThis, which can be printed", async () => {
    expect(await resultOf("var n = 1; return [this === globalThis, this.n]")).toEqual([true, 1]);
    expect(await observe("console.log(this)")).not.toContain("<error>");
  });

  test("a spread of more than an engine can pass works for max, min, push and fromCharCode", async () => {
    const code = `const long = new Array(140_000).fill(66); long[70_000] = 67; long[139_999] = 65;
      const list = [0];
      const text = String.fromCharCode(...long);
      return [Math.max(...long), Math.min(99, ...long), list.push(1, ...long, 2), list.slice(-2), text.indexOf("C"),
        text.length, Math.max(...long, NaN), Math.max(...[]), ({ n: 1, max(m) { return this.n + m } }).max(...[2])]`;
    expect(await resultOf(code)).toEqual([67, 65, 140_003, [65, 2], 70_000, 140_000, Number.NaN, -Infinity, 3]);
  });

  test("any other call with too many arguments is told what to write", async () => {
    expect(await observe("Math.max.apply(null, new Array(300_000).fill(1))")).toContain("list.reduce((a, b) =>");
    expect(await observe("function again() { again() }\nagain()")).not.toContain("reduce");
  });

  test("a missing global of Node's or a browser's gets a hint, and a slip of the pen does not", async () => {
    const { seen } = await play(["require('fs')", "await fetch('x')", "new FormData()", "rowz", "return 0"]);
    expect(seen.map((told) => /\[(.{12})/.exec(told)?.[1])).toEqual([
      "Use `import`",
      "There is no ",
      "Give a funct",
      undefined,
    ]);
    expect(seen[1]).toContain("ReferenceError: fetch is not defined");
  });
}

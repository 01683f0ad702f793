import { expect, test } from "vitest";
import { onRepl, patient } from "../../support/agent.js";

const USE = patient(
  "const [n] = [...rows].map((row) => row.n); return [n, await later(), new Map([[1, 2]]), typeof kept]",
);
const inputs = () => ({ rows: [{ n: 1 }], later: async () => 2 });
const worked = (kept) => [1, 2, new Map([[1, 2]]), kept];

const REPAIRABLE = [
  "delete Array.prototype[Symbol.iterator]",
  "Array.prototype.map = () => []",
  "Array.prototype.push = () => { for (;;); }",
  "Array.prototype.toJSON = () => 'x'",
  "Object.getPrototypeOf([].values()).next = () => ({ done: true })",
  "Object.prototype.then = Object.prototype.get = () => {}",
  "Object.defineProperty(Array.prototype, 0, { set() {}, configurable: true })",
  "Object.setPrototypeOf(Array.prototype, null)",
  "Object.defineProperty(Promise, Symbol.species, { get() { throw 1 } })",
  "delete Function.prototype.call; delete Map.prototype.size; Object.keys = null",
  "const pending = later(); delete Array.prototype[Symbol.iterator]; await pending",
  "setTimeout(() => delete Array.prototype[Symbol.iterator])",
];

/** Agent code shares the built-ins with the sandbox's runtime. Without snapshots, a rollback is a restart. */
export function damage(make, { hasSnapshots }) {
  const { play, resultOf } = onRepl(make);

  test.each(REPAIRABLE)("after %s, the next turn works and the model is told", async (code) => {
    const { value, seen } = await play(["let kept = 1", code, "0", USE], inputs());
    expect(value).toEqual(worked("number"));
    expect(seen.join()).toContain("[Put back as they were");
  });

  test("bigints, symbols and errors still cross after their prototypes were damaged", async () => {
    const code = `BigInt.prototype.toString = Symbol.prototype.toString = null;
      Object.defineProperty(Error.prototype, "message", { get() { throw 1 } }); 0`;
    const { value } = await play([code, "console.log(Symbol()); return [1n, await later()]"], inputs());
    expect(value).toEqual([1n, 2]);
  });

  test("a result is right although its own turn did the damage", async () => {
    expect(await resultOf("Array.prototype.map = Object.keys = () => []; return { a: [1] }")).toEqual({ a: [1] });
  });

  test("damage by a turn that was stopped is repaired too", async () => {
    const replies = [patient("let kept = 1"), "delete Array.prototype[Symbol.iterator]; for (;;);", USE];
    const repl = make({ timeoutMs: 50, maxTimeoutMs: 20_000 });
    expect(await resultOf(replies, inputs(), { repl })).toEqual(worked("number"));
  });

  test.each(["delete Array.prototype[Symbol.iterator]; Object.freeze(Array.prototype)", "Object.freeze(globalThis)"])(
    "%s cannot be repaired, so the turn is undone",
    async (code) => {
      const { value, seen } = await play(["let kept = 1", code, USE], inputs());
      expect(value).toEqual(worked(hasSnapshots ? "number" : "undefined"));
      expect(seen[1]).toContain("in a way that cannot be undone");
    },
  );

  test("such damage after a turn's own code has ended restarts the REPL", async () => {
    const late = "setTimeout(() => { Array.prototype.map = null; Object.freeze(Array.prototype) })";
    const { value, seen } = await play(["let kept = 1", late, "0", USE], inputs());
    expect(value).toEqual(worked("undefined"));
    expect(seen.join()).toContain("The REPL had to restart");
  });

  test("additions, and replacements that the runtime does not use, stay without a word", async () => {
    const changes = `Array.prototype.sumOfAll = function () { return this.reduce((a, b) => a + b) };
      Object.prototype.tapped = 1; BigInt.prototype.toJSON = () => "big"; Math.random = () => 4;
      String.prototype.padEnd = () => "mine"; Date.now = () => 5; Date.prototype.toJSON = () => 6; 0`;
    const use = `return [[1, 2].sumOfAll(), {}.tapped, JSON.stringify([1n, new Date(0)]), Math.random(), "".padEnd(),
      Date.now(), new Date(0)]`;
    const { value, seen } = await play([changes, use]);
    expect(value).toEqual([3, 1, '["big",6]', 4, "mine", 5, new Date(0)]);
    expect(seen[0]).not.toContain("Put back");
  });
}

import { expect, test } from "vitest";

const FUNCTION = `async function load<T>(row: T, /* how often */ tries = 2): Promise<T> {
  try { await row } catch (error) { console.log(error) } // nothing else
  for (;;) return { ...row, most: Math.max(...[tries]) };
}`;
const ARROW = "<T,>(value: T): T => value as T";
const STATIC = "async *each<U>(item: U): AsyncGenerator<U> { yield item /* once */ }";
const GETTER = "get size(): number { return 1 }";
const CLASS = `class Shelf<T> extends Object {
  private top?: T; pick = () => 1;
  constructor(readonly label: string) { super() }
  private static ${STATIC}
  ${GETTER}
  put(item: 1): void;
  put(item: unknown) {}
}`;

export function sources({ resultOf }) {
  test("a function's, a method's and a class's source is what the model wrote, also turns later", async () => {
    const replies = [
      `enum Kind { A, B } const same = ${ARROW};\n/** Loads. */\nexport ${FUNCTION}\n${CLASS}`,
      `const { get } = Object.getOwnPropertyDescriptor(Shelf.prototype, "size");
      return [String(load), same.toString(), \`\${Shelf}\`, Shelf.each + "", Function.prototype.toString.call(get),
        Shelf.prototype.put.toString(), String(new Shelf("").pick)]`,
    ];
    expect(await resultOf(replies)).toEqual([
      FUNCTION,
      ARROW,
      CLASS,
      STATIC,
      GETTER,
      "put(item: unknown) {}",
      "() => 1",
    ]);
  });

  test("plain JavaScript's source can be evaluated again", async () => {
    const code = `const sum = (list) => { let n = 0; for (const one of list) n += one; return n };
      const twice = a => b => a * b;
      return [eval("(" + sum + ")")([1, 2]), String(twice), String(twice(1)), String(class{f=()=>1})]`;
    expect(await resultOf(code)).toEqual([3, "a => b => a * b", "b => a * b", "class{f=()=>1}"]);
  });

  test("a function shows its source in a longer sum of strings, and through map(String)", async () => {
    const code =
      'const n = 1, a = () => 1, b = () => 2, c = () => 3; return ["#" + n + a, `${n}` + b, [c].map(String)]';
    expect(await resultOf(code)).toEqual(["#1() => 1", "1() => 2", ["() => 3"]]);
  });

  test("the host sees the same names and sources", async () => {
    const show = (fn) => `${fn.name}: ${fn}`;
    const code = `${FUNCTION}\n${CLASS}\nconst same = ${ARROW}; return { load, classes: [Shelf], shown: show(same) }`;
    const { load, classes, shown } = await resultOf(code, { show });
    expect([show(load), show(classes[0]), shown]).toEqual([`load: ${FUNCTION}`, `Shelf: ${CLASS}`, `same: ${ARROW}`]);
  });

  test("a function is named by the variable that it is assigned to, in any way", async () => {
    const code = `const { a = () => {} } = {}; var [b = function* () {}] = []; c = class {}; let d, e;
      (() => { d = async () => {}; e ??= () => {} })();
      const f = function own() {};
      return [a, b, c, d, e, f].map((fn) => fn.name)`;
    expect(await resultOf(code)).toEqual(["a", "b", "c", "d", "e", "own"]);
  });

  test("the locale methods have the standard names, and check what they are called on", async () => {
    const code = `const failure = (method, self) => { try { method.call(self) } catch (error) { return error.name } };
      const { toLocaleTimeString } = Date.prototype;
      return [toLocaleTimeString.name, "".localeCompare.length, failure(toLocaleTimeString, 5),
        failure("".toLocaleUpperCase, null), failure((1).toLocaleString, "1"), "".toLocaleUpperCase.call(["i"], "tr"),
        [1234.5, null].toLocaleString("de"), Float64Array.of(1234.5).toLocaleString("de")]`;
    expect(await resultOf(code)).toEqual(new Function(code)());
  });
}

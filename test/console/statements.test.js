import fc from "fast-check";
import { expect, test } from "vitest";
import { complete } from "../../dist/cli/console/complete.js";
import { readStatements } from "../../dist/cli/console/statements.js";

const read = (text) => readStatements(text, false);
const faultOf = (text, more = false) =>
  readStatements(text, more).then(
    () => undefined,
    (error) => error,
  );

/** Each entry is exactly one statement, which needs all of its lines. */
const WHOLE = [
  ["code", "const a: number = 1"],
  ["code", "const text = `\n> quoted\n% and ${1}\n\nx <- y\n`"],
  ["code", "/* a\n> b\n*/ f()"],
  ["code", "interface Row {\n  name: string\n}"],
  ["code", "function f<T>(\n  x: T,\n): T {\n  return x\n}"],
  ["code", "const big = (1\n  > 0)"],
  ["code", "const sum = 1 +\n  2"],
  ["code", "const f = async (x: number) =>\n  x"],
  ["code", "type Pair =\n  [1, 2]"],
  ["code", "{ a: 1,\n  b: 2 }"],
  ["code", "class A {\n  private x = /[{]/\n}"],
  ["code", "try {\n} \ncatch {}"],
  ["code", 'import {\n  a,\n} from "b"'],
  ["code", "[1, 2].length"],
  ["prompt", `> it's "{open" \\ text`],
  ["prompt", "> one \\\n? two \\\nthree"],
  ["prompt", ">\n  % one\ntwo\n"],
  ["prompt", "x: { a: number }[] <- count ${ { a: '}' }.a }"],
  ["inspect", "?a.b"],
  ["help", "% why ${"],
];

test("any statements in any order are told apart and numbered, whatever the line ends", async () => {
  const scripts = fc.array(fc.constantFrom(...WHOLE), { minLength: 1, maxLength: 8 });
  const check = async (parts, lineEnd) => {
    const statements = await read(`${parts.map(([, text]) => text).join("\n")}\n`.replaceAll("\n", lineEnd));
    const lineOf = (at) => parts.slice(0, at).reduce((line, [, text]) => line + text.split("\n").length, 1);
    expect(statements.map(({ kind, line }) => [kind, line])).toEqual(parts.map(([kind], at) => [kind, lineOf(at)]));
  };
  await fc.assert(fc.asyncProperty(scripts, fc.constantFrom("\n", "\r\n"), check), { seed: 7, numRuns: 150 });
});

test("the console asks for more after each line of an unfinished statement", async () => {
  for (const [, text] of WHOLE) {
    const lines = text.split("\n");
    for (let count = 1; count <= lines.length; count++) {
      const typed = `${lines.slice(0, count).join("\n")}\n`;
      const fault = await faultOf(typed, true);
      expect([typed, fault?.details.unfinished ?? fault]).toEqual([typed, count < lines.length || undefined]);
    }
  }
});

test("a script's line that can only go on with the one above does", async () => {
  const text = "rows\n  .map(f)\nif (a) b\nelse c\nconst d = e\n  ? 1\n  : 2\n?d\nfunction g()\n{\n}\n";
  expect((await read(text)).map(({ line }) => line)).toEqual([1, 3, 5, 8, 9]);
});

test("only ${} is not text in a prompt", async () => {
  const [{ pieces }] = await read('> {a} "b" \\n C:\\x \\${c} ${d as string} $e');
  expect(pieces.map((piece) => piece.expression ?? piece)).toEqual([
    '{a} "b" \\n C:\\x ${',
    "c} ",
    "d as string",
    " $e",
  ]);
});

test.each([
  ["1\n> sum ${", 2, /Put an expression/],
  [">\nfine\nnot ${} fine", 3, /Put an expression/],
  ["1\nf(\n  2,\n", 2, /not finished/],
  ["f(\n  1 2\n)", 2, /Unexpected token/],
  ["class <- x", 1, /./],
  ["%", 1, /Ask the helper/],
  [">\n\n", 1, /empty/],
])("%j is refused with its line", async (text, line, message) => {
  expect(await faultOf(text)).toMatchObject({ line, message: expect.stringMatching(message) });
});

test("a statement of 20,000 lines is not parsed again for each", async () => {
  const lines = "> 1\n".repeat(20_000);
  expect(await read(`const a = \`\n${lines}\`\nconst b = [\n${"1,\n".repeat(20_000)}]\n`)).toHaveLength(2);
  expect(await faultOf(`const a = \`\n${lines}`)).toMatchObject({ line: 1 });
  expect(await faultOf(`const a = [\n${"1,\n".repeat(20_000)}`)).toMatchObject({ line: 1 });
});

test("completion runs no getter, and in a prompt works only inside ${}", () => {
  const user = {
    name: "Ada",
    get nasty() {
      throw new Error("ran");
    },
  };
  expect(complete({ user }, "f(user.na")).toEqual([["user.name", "user.nasty"], "user.na"]);
  expect(complete({ user }, "user.nasty.")[0]).toEqual([]);
  expect(complete({ user }, "> greet use")[0]).toEqual([]);
  expect(complete({ user }, "> greet ${user.name.toUp")[0]).toEqual(["user.name.toUpperCase"]);
});

import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { HookError, invoke, tool } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { DivergenceError, readTrace, toAtif } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import {
  byDepth,
  byTurn,
  cutBefore,
  failureOf,
  fileWith,
  newPath,
  recorded,
  replayed,
  resumed,
  textOf,
} from "../trace/support.js";

function workspace(makeRepl = sandboxRepl) {
  const folder = newPath("out");
  mkdirSync(folder);
  const read = (name) => readFileSync(`${folder}/${name}`, "utf8");
  return { folder, read, inputs: { folder }, repl: makeRepl({ read: [folder], write: [folder] }) };
}

describe.each([
  ["the sandbox", sandboxRepl],
  ["the native REPL", nativeRepl],
])("in %s, a resume", (_, makeRepl) => {
  test.each([
    ["is told of a folder as it was", ["print(fs.readdir(folder))", "fs.writeFile(folder + '/n', '1')"], "1"],
    ["appends nothing twice", ["fs.appendFile(folder + '/n', 'row')", "print(1)"], "row"],
    [
      "counts once",
      ["fs.writeFile(folder + '/n', '0')", "fs.writeFile(folder + '/n', `${+fs.readFile(folder + '/n') + 1}`)"],
      "1",
    ],
    [
      "serves an imported fs too",
      ["const files = await import('node:fs/promises')", "await files.appendFile(folder + '/n', 'row')"],
      "row",
    ],
  ])("%s", async (_, turns, content) => {
    const { inputs, repl, read } = workspace(makeRepl);
    const { path, model } = await recorded([...turns, "return fs.readFile(folder + '/n')"], inputs, { repl });
    expect([await resumed(cutBefore(path, "query", 2), inputs, { repl, model }), read("n")]).toEqual([
      content,
      content,
    ]);
  });
});

test("a replay needs none of the files and touches none, unless its tools are live", async () => {
  const { folder, inputs, repl, read } = workspace();
  writeFileSync(`${folder}/in`, "héllo");
  const code = `const at = folder + '/in', { size, mtime, isFile } = fs.stat(at);
    const seen = [fs.readFile(at), fs.readFile(at, 'hex'), fs.readBytes(at), size, mtime, isFile(), fs.exists(at)];
    try { fs.readFile(folder + '/none') } catch (error) { seen.push(error.code) }
    try { fs.readFile('/') } catch (error) { seen.push(error.name) }
    fs.mkdir(folder + '/made'); fs.writeFile(folder + '/made/out', 'out'); fs.unlink(at);
    return seen`;
  const { path, value } = await recorded(code, inputs, { repl });
  rmSync(folder, { recursive: true });
  expect([await replayed(path, inputs, { repl }), existsSync(folder)]).toEqual([value, false]);
  expect(value.slice(-2)).toEqual(["ENOENT", "PolicyError"]);
  const exported = fileWith(toAtif(await readTrace(path)), "run.json");
  expect(await replayed(exported, inputs, { repl })).toEqual(value);

  mkdirSync(folder);
  writeFileSync(`${folder}/in`, "other");
  expect([(await replayed(path, inputs, { repl, tools: "live" }))[0], read("made/out")]).toEqual(["other", "out"]);
});

describe("after a kill during", () => {
  test.each([
    ["an append that was not made, it is made", "appendFile(log, 'row')", "old", "oldrow"],
    ["an append that was made, it is not made again", "appendFile(log, 'row')", "oldrow", "oldrow"],
    ["half an append, the agent is told", "appendFile(log, 'row')", "oldr", "CallInterruptedError"],
    ["half a write, it is made again", "writeFile(log, 'new')", "n", "new"],
    ["a removal that was made, there is no error", "unlink(log)", undefined, "gone"],
  ])("%s", async (_, call, left, expected) => {
    const { folder, repl } = workspace();
    const log = `${folder}/log`;
    writeFileSync(log, "old");
    const code = `try { fs.${call} } catch (error) { return error.name }; return fs.exists(log) ? fs.readFile(log) : 'gone'`;
    const { path } = await recorded(code, { log }, { repl });
    if (left) writeFileSync(log, left);
    const cut = cutBefore(path, "result");
    expect([await resumed(cut, { log }, { repl }), await replayed(cut, { log }, { repl })]).toEqual([
      expected,
      expected,
    ]);
  });
});

test("a write with other data diverges before it is made, whatever the agent catches", async () => {
  const { folder, repl, read } = workspace();
  const inputs = (text) => ({ folder, text: () => text });
  const code = "try { fs.appendFile(folder + '/log', text()) } catch {} return 1";
  const { path } = await recorded(code, inputs("a"), { repl });
  for (const journal of [path, cutBefore(path, "finish")]) {
    const error = await failureOf(resumed(journal, inputs("b"), { repl }));
    expect([error instanceof DivergenceError, error.message]).toEqual([
      true,
      expect.stringMatching(/appendFile.*other data/),
    ]);
  }
  expect([await resumed(path, inputs("b"), { repl, onDivergence: "ignore" }), read("log")]).toEqual([1, "a"]);
  expect([await resumed(path, inputs("b"), { repl, onDivergence: "live" }), read("log")]).toEqual([1, "ab"]);
  expect([await resumed(path, inputs("b"), { repl }), read("log")]).toEqual([1, "ab"]);
});

test("a file too large to record is read again, and a change in it diverges", async () => {
  const { folder, inputs, repl } = workspace();
  writeFileSync(`${folder}/big`, "x".repeat(17 * 2 ** 20));
  const { path, value } = await recorded("return fs.readFile(folder + '/big').length", inputs, { repl });
  expect([textOf(path).length < 20_000, await replayed(path, inputs, { repl })]).toEqual([true, value]);
  appendFileSync(`${folder}/big`, "y");
  expect((await failureOf(replayed(path, inputs, { repl }))).message).toMatch(/too large to record.*has changed/);
});

test("the files that a child writes through its parent's function are written once", async () => {
  const { inputs, repl, read } = workspace();
  const parent =
    "const log = (line) => fs.appendFile(folder + '/log', line); await invoke({ log }); log('b'); return 1";
  const { path } = await recorded(byDepth(parent, "log('a'); return 1"), inputs, { repl });
  expect([await resumed(path, inputs, { repl }), read("log")]).toEqual([1, "ab"]);
});

test("a function of the agent's that a tool calls writes once, and one that it returned still works", async () => {
  const { folder, repl, read } = workspace();
  const inputs = { folder, call: tool({ description: "Calls it", run: (fn) => fn("a") }) };
  const code = "const log = (line) => fs.appendFile(folder + '/log', line); await call(log); return log";
  const { path } = await recorded(code, inputs, { repl });
  (await resumed(path, inputs, { repl }))("b");
  expect(read("log")).toBe("ab");
});

describe("a hook of the user's", () => {
  const run = (onFile, code) => {
    const space = workspace();
    const options = { repl: space.repl, model: byTurn(code), hooks: [{ name: "audit", onFile }] };
    return { ...space, result: invoke(space.inputs, options) };
  };

  test("sees each use of a file, and can refuse it", async () => {
    const seen = [];
    const onFile = ({ operation, writes }) => {
      seen.push(operation);
      if (writes) return { supply: { kind: "throw", error: new Error("Read only") } };
    };
    const { result } = run(
      onFile,
      "try { fs.writeFile(folder + '/a', '') } catch (error) { return [error.message, fs.readdir(folder)] }",
    );
    expect([await result, seen]).toEqual([
      ["Read only", []],
      ["writeFile", "readdir"],
    ]);
  });

  test("stops the run before the write if it is async, since its answer would come too late", async () => {
    const { result, folder } = run(async () => {}, "try { fs.writeFile(folder + '/a', '') } catch {} return 1");
    expect([(await failureOf(result)) instanceof HookError, existsSync(`${folder}/a`)]).toEqual([true, false]);
  });
});

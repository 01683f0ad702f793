import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, onTestFinished, test } from "vitest";
import { byDepth, observationsIn, printed } from "../support/agent.js";
import { lines, observe, play, pythonRepl, resultOf } from "../support/python.js";

const later = async (value) => value;

describe("a reply", () => {
  test.each([
    ["an annotated variable", "x: int = 1\ny: str\nreturn x", 1],
    ["a star import", "from __future__ import annotations\nfrom math import *\nreturn floor(pi)", 3],
    [
      "a look at its own variables",
      'a = 1\nexec("b = 2")\nreturn ["a" in locals(), "b" in dir(), "c" in globals()]',
      [true, true, false],
    ],
    ["a global statement", "global n\nn = 1\n[last := k for k in range(3)]\nreturn n + last", 3],
    [
      "a script's ending",
      'import asyncio\nasync def main(): return 4\nif __name__ == "__main__":\n    return asyncio.run(main())',
      4,
    ],
    [
      "a return that is no exception to a with block",
      "import contextlib\nwith contextlib.suppress(BaseException):\n    return 1\nreturn 2",
      1,
    ],
    [
      "an import that C code makes",
      'from datetime import datetime\nreturn datetime.strptime("2024", "%Y").strftime("%y")',
      "24",
    ],
    ["an indented fence", "1. Add them:\n   ```python\n   a = 1\n   return a + 1\n   ```", 2],
    ["Windows line ends", "a = 1\r\nif a:\r\n    return 2\r\n", 2],
  ])("may hold %s", async (_, reply, expected) => {
    expect(await resultOf(reply)).toEqual(expected);
  });

  test.each([
    ["# thinking", "only comments"],
    ["yield 1", "'yield' outside function"],
    ["a = 1\nb = (", "at line 2: b = ("],
    ["next(n for n in [])", "StopIteration"],
    ["exit()", "SystemExit"],
    ["input()", "EOFError"],
    ["raise ValueError", "ValueError"],
    ["try: 1 / 0\nexcept Exception as error: raise error", "ZeroDivisionError"],
    ["import sys\nprint('warned', file=sys.stderr)", "warned"],
    ["import asyncio\ndef f(): asyncio.run(asyncio.sleep(0))\nf()", "Use `await`"],
  ])("%j gets an observation that says %s", async (reply, said) => {
    expect(await observe(reply)).toContain(said);
  });

  test("a wrong key is mended over three turns", async () => {
    const replies = [
      "sum(line['sum'] for line in order)",
      "print(order[0])",
      "return sum(line['net'] for line in order)",
    ];
    const { value, seen } = await play(replies, { order: [{ net: 2 }, { net: 5 }] });
    expect([value, ...seen]).toEqual([
      7,
      "<error>\nKeyError: 'sum'\n  at line 1: sum(line['sum'] for line in order)\n</error>",
      printed("{'net': 2}"),
    ]);
  });

  test("__history__ has the error as an exception, and the running turn's latest output", async () => {
    const code = lines(
      "now = __history__[-1]",
      'before = now["output"]',
      'print("hi")',
      'return [isinstance(__history__[0].error, KeyError), before, now["output"]]',
    );
    expect(await resultOf(["{}[1]", code], {}, { options: { properties: ["nothing"] } })).toEqual([true, "", "hi\n"]);
  });

  test("an input may shadow a built-in, but must be a name in Python", async () => {
    expect(await resultOf("return input + id + await_", { input: 1, id: 2, await_: 3 })).toBe(6);
    for (const name of ["lambda", "$rows"]) await expect(resultOf("", { [name]: 1 })).rejects.toThrow("cannot name");
  });
});

describe("asyncio", () => {
  test("its usual tools take the host's promises", async () => {
    const code = lines(
      "import asyncio",
      "gate = asyncio.Semaphore(2)",
      "async def one(n):",
      "    async with gate: return await later(n)",
      "async with asyncio.TaskGroup() as group: task = group.create_task(later(9))",
      "try: await asyncio.wait_for(asyncio.sleep(50), 0.01)",
      "except TimeoutError: timed_out = True",
      "twice = later(4)",
      "both = await asyncio.gather(twice, asyncio.create_task(twice))",
      "return [await asyncio.gather(*map(one, range(4))), task.result(), timed_out, both, await asyncio.to_thread(abs, -1)]",
    );
    expect(await resultOf(code, { later })).toEqual([[0, 1, 2, 3], 9, true, [4, 4], 1]);
  });

  test("a turn's error frees the locks of its tasks, and runs none of their lines", async () => {
    const first = lines(
      "import asyncio",
      "lock, ran = asyncio.Lock(), []",
      "async def hold():",
      "    async with lock:",
      "        try: await asyncio.sleep(50)",
      "        finally: ran.append(1)",
      "asyncio.create_task(hold())",
      "await asyncio.sleep(0)",
      "1 / 0",
    );
    expect(await resultOf([first, "return [lock.locked(), ran]"])).toEqual([false, []]);
  });

  test("a task that waits for a later turn goes on in that turn", async () => {
    const first =
      'import asyncio\ngo = asyncio.Event()\nasync def f():\n    await go.wait()\n    print("woke")\ntask = asyncio.create_task(f())';
    expect((await play([first, "go.set()\nawait task", "return 0"])).seen[1]).toContain("woke");
  });

  test("a call that nobody awaited is reported once, and one awaited later is not", async () => {
    const fail = async (why) => Promise.reject(new Error(why));
    const code =
      'import asyncio\na, b = fail("lost"), fail("heard")\nawait asyncio.sleep(0.01)\ntry: await b\nexcept Exception: pass';
    expect(await observe(code, { fail })).toBe(printed("Uncaught Error: lost"));
  });
});

describe("invoke", () => {
  const run = (parent, child, options) => {
    const model = byDepth(parent, child);
    const result = invoke(options?.inputs ?? {}, { model, repl: pythonRepl({ timeoutMs: 60_000 }), ...options?.rest });
    return { model, result, childPrompt: () => model.requests.find(({ depth }) => depth === 2).messages[1].content };
  };

  test.each([
    "len(invoke(task='t'))",
    "print([invoke(task='t')])",
    "return {'n': invoke(task='t')}",
    "sum([invoke(task='t')])",
    "invoke(task='t').upper()",
    "if invoke(task='t'): pass",
  ])("%s is told to await", async (code) => {
    const { model, result } = run([code, "return 0"], "return 1");
    await result;
    expect(observationsIn(model.requests.findLast(({ depth }) => depth === 1))[0]).toContain(
      "Write `await invoke(...)`",
    );
  });

  test.each([
    ["list[int]", "[1]", "number[]"],
    ['"dict[str, float | None]"', "{}", "Record<string, number | null>"],
    ['"{ a: string }"', '{"a": ""}', "a: string"],
    ['typing.TypedDict("T", {"kind": typing.Literal["a", "b"]})', '{"kind": "a"}', 'kind: "a" | "b"'],
    ["tuple[str, bool]", '"", True', "[string, boolean]"],
  ])("returns=%s is shown and checked", async (type, value, shown) => {
    const { result, childPrompt, model } = run(`import typing\nreturn await invoke(returns=${type})`, [
      "return 5",
      `return ${value}`,
    ]);
    await result;
    expect(childPrompt()).toContain(shown);
    expect(model.requests.at(-1).turn).toBe(1);
  });

  test("scope, model and hooks are options, and a dict can hold inputs with those names", async () => {
    const depths = [];
    const watch = { name: "watch", invokeEnter: ({ depth }) => void depths.push(depth) };
    const other = byDepth("", "return [model, unit]");
    const parent = 'return await invoke({"model": "T"}, scope={"unit": "kg"}, model=other, hooks=[watch]), dir(other)';
    expect(await run(parent, "", { inputs: { other, watch } }).result).toEqual([["T", "kg"], []]);
    expect(depths).toEqual([2]);
  });

  test("a child sees a function's signature and docstring, calls it by keyword, and gets its output", async () => {
    const parent = lines(
      "def scale(n: int, *, by: float = 2) -> float:",
      '    """Scales n."""',
      '    print("scaling")',
      "    return n * by",
      "return await invoke(scale=scale), __history__[0].output",
    );
    const { result, childPrompt } = run(parent, "return scale(2, by=3), __history__[0].output");
    expect(await result).toEqual([[6, "scaling\n"], ""]);
    expect(childPrompt()).toContain("scale(n: int, *, by: float = 2) -> float\n  Scales n.");
  });

  test("a child's exception is caught by its Python class", async () => {
    const parent = "try:\n    await invoke()\nexcept KeyError as error:\n    return str(error)";
    expect(await run(parent, 'raise KeyError("k")').result).toBe("'k'");
  });

  test.each([sandboxRepl, nativeRepl])("a TypeScript parent in %o has a Python child", async (make) => {
    const rows = [{ n: 1 }];
    const parent = "const own = await invoke({ rows, twice: (n: number) => 2 * n }); return [own.add(1), own.row]";
    const child = 'rows[0].n = twice(n=rows[0].n)\nreturn {"add": lambda n: n + 1, "row": rows[0]}';
    const rest = { repl: make(), byDepth: { 2: { repl: pythonRepl() } } };
    const [sum, row] = await run(parent, child, { inputs: { rows }, rest }).result;
    expect([sum, row === rows[0], rows]).toEqual([2, true, [{ n: 2 }]]);
  });

  test.each([sandboxRepl, nativeRepl])("a Python parent has a TypeScript child in %o", async (make) => {
    const parent =
      "async def twice(n): return 2 * n\nown = await invoke(nums=[1, 2], twice=twice)\nreturn own.add(sum(own.nums))";
    const child = "return { nums: await Promise.all(nums.map(twice)), add: (n: number) => n + 1 }";
    expect(await run(parent, child, { rest: { byDepth: { 2: { repl: make() } } } }).result).toBe(7);
  });
});

describe("one interpreter", () => {
  test("a redirected stdout and a seed stay with their invoke while others run", async () => {
    const code = lines(
      "import asyncio, contextlib, io, random",
      "random.seed(1)",
      "with contextlib.redirect_stdout(io.StringIO()) as out:",
      "    for _ in range(3):",
      "        await asyncio.sleep(0.001)",
      "        print(n, random.random())",
      "return out.getvalue()",
    );
    const alone = await resultOf(code, { n: "n" });
    const all = await Promise.all(["a", "b", "c"].map((n) => resultOf(code, { n })));
    expect(all).toEqual(["a", "b", "c"].map((n) => alone.replaceAll("n", n)));
  });

  test("one invoke's garbage prints nothing in another", async () => {
    const litter = lines(
      "class Loud:",
      '    def __del__(self): print("leaked")',
      "async def never(): pass",
      "cycle = [Loud(), never()]",
      "cycle.append(cycle)",
      "return 0",
    );
    await resultOf(litter);
    expect(await observe("import gc\nn = gc.collect()", {}, { options: { imports: ["gc"] } })).toContain(
      "printed nothing",
    );
  });

  test("random follows a hook's seed, as a replay needs", async () => {
    const draw = (seed) => {
      const chance = { seed, now: Date.now, wait: () => (deliver) => deliver() };
      return resultOf(
        "import random\nreturn random.random()",
        {},
        { hooks: [{ name: "seed", execEnter: () => ({ chance }) }] },
      );
    };
    const [first, again, other] = [await draw("a"), await draw("a"), await draw("b")];
    expect([again === first, other === first]).toEqual([true, false]);
  });
});

describe("policies", () => {
  const system = async (options) => (await play("return 0", {}, { options })).model.requests[0].messages[0].content;

  test("every module that a refusal offers can be imported", async () => {
    const offered = /Allowed: (.*)\./.exec(await observe("import os"))[1].replace(", the installed packages", "");
    expect(offered).toContain("statistics");
    expect(await resultOf(`import ${offered}\nfrom urllib import parse\nimport xml.etree.ElementTree\nreturn 1`)).toBe(
      1,
    );
  });

  test.each([
    "import os.path",
    "import urllib.request",
    "from urllib import request",
    "from subprocess import *",
    "exec('import pyodide')",
  ])("%s is refused by default", async (code) => expect(await observe(code)).toMatch(/PolicyError: .*Importing/));

  test("a refused import is an ImportError, and globs add to the usual modules or deny them", async () => {
    const code = lines(
      "found = []",
      'for name in ["json", "random", "glob"]:',
      "    try: found.append(__import__(name).__name__)",
      "    except ImportError: pass",
      "return found",
    );
    const given = (imports) => resultOf(code, {}, { options: { imports } });
    expect(await given(["glob", "!random"])).toEqual(["json", "glob"]);
    expect(await given(["!*", "random"])).toEqual(["random"]);
    expect(await system({ imports: ["glob"] })).toContain("and also: glob.");
    expect(await system({ imports: ["!*", "random"] })).toContain("You may import: random.");
    expect(await system({ imports: ["!*"] })).toContain("No imports.");
  });

  test("open behaves as Python's, and a file that is never closed is still written", async () => {
    const root = mkdtempSync(join(tmpdir(), "jaz-python-"));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const code = lines(
      "import csv",
      'with open(f"{root}/a.csv", "w", newline="") as file: csv.writer(file).writerow(["é", 1])',
      'open(f"{root}/a.csv", "ab").write(b"x,2")',
      'left_open = open(f"{root}/b.txt", "x")',
      'left_open.write("kept")',
      "failures = []",
      'for path, mode in [("none", "r"), ("a.csv", "x"), ("../out", "w")]:',
      '    try: open(f"{root}/{path}", mode)',
      "    except (FileNotFoundError, FileExistsError, PermissionError) as error: failures.append(type(error).__name__)",
      'return [list(csv.reader(open(f"{root}/a.csv"))), failures, sorted(fs.readdir(root))]',
    );
    expect(await resultOf(code, { root }, { options: { read: [root], write: [root] } })).toEqual([
      [
        ["é", "1"],
        ["x", "2"],
      ],
      ["FileNotFoundError", "FileExistsError", "PolicyError"],
      ["a.csv", "b.txt"],
    ]);
    expect(readFileSync(join(root, "b.txt"), "utf8")).toBe("kept");
  });

  test("a hidden field of an instance or an error is neither shown nor listed", async () => {
    const user = new (class User {
      name = "Ada";
      password = "hunter2";
    })();
    const error = Object.assign(new Error("no"), { password: "hunter2" });
    const seen = await observe(
      "print(user, dir(user))\nerror.password",
      { user, error },
      { options: { properties: ["name"] } },
    );
    expect(seen).toMatch(/User \{name: "Ada"\} \['name'\].*not allowed/s);
  });

  test("the prompt speaks Python", async () => {
    const text = await system({ read: ["docs"] });
    expect(text).toMatch(/writing Python.*raise RuntimeError.*# timeout:.*`open`.*asyncio\.gather/s);
    expect(text).not.toMatch(/console\.log|Promise\.all|throw |\/\/ timeout/);
  });
});

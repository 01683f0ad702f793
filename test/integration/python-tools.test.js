import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CancelledError, UsageError } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { pythonTools, ToolError } from "jaz-ts/tools";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { failureOf } from "../core/support.js";
import { previewOf } from "../protocol/support.js";
import { observe, resultOf } from "../support/agent.js";
import { lines, PYTHON, PYTHONS } from "../support/python.js";
import { isRunning, scratch } from "../tools/support.js";
import { watchWarnings } from "../training/support.js";

const FIXTURES = {
  python: PYTHON,
  cwd: "test/integration/fixtures/python-tools",
  env: { PYTHONDONTWRITEBYTECODE: "1" },
};
const until = (check) => expect.poll(check, { interval: 10 }).toBe(true);

async function open(target, options) {
  const tools = await pythonTools(target, { ...FIXTURES, ...options });
  onTestFinished(tools[Symbol.asyncDispose]);
  return tools;
}

/** Gives a function that returns what this process has written to its standard error, which is kept off the screen. */
function captureStderr() {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.map(([text]) => text).join("");
}

describe.each(PYTHONS)("one object on %s", (python) => {
  let shop;
  beforeAll(async () => {
    const env = { ...FIXTURES.env, REGION: "north", KEY: "sk-live-1234", PYTHONSAFEPATH: "1" };
    shop = await pythonTools("shop.py:Shop", { ...FIXTURES, python, env, args: ["é", [1]], kwargs: { seed: null } });
  });
  afterAll(() => shop[Symbol.asyncDispose]());

  test("the model reads types and docstrings, despite a hint that does not resolve, and no text default", async () => {
    const shown = await previewOf(shop);
    expect(shown).toContain(
      lines(
        "x.order(argument: { code: string /* as on the receipt */; key?: string; ledger?: unknown }): " +
          'Promise<{ status: "open" | "paid"; day: string /* ISO date */; total: number }>',
        "  Finds one order.",
        "",
        "  Refunded ones too.",
      ),
    );
    expect(shown).toContain("Amounts are in euros.");
    expect(shown).not.toMatch(/sk-secret|takings|__enter__|_margin/);
  });

  test("a field that holds a function is no tool", () => {
    expect(Object.keys(shop)).not.toContain("answer_key");
  });

  test("an exception does not show the model a secret from env", async () => {
    await expect(shop.evaluate({ code: 'int(os.environ["KEY"])' })).rejects.toThrow(/ValueError: .* '\[hidden\]'$/);
  });

  test("further keywords are checked and converted by the hint of **kwargs", async () => {
    expect(await shop.weigh({ flour: 1 })).toBe("{'flour': 1.0}");
    await expect(shop.weigh({ flour: "1" })).rejects.toThrow(/this argument is wrong.*flour/);
    expect(await shop.search({ since: "2024-01-02" })).toContain("datetime.date(2024, 1, 2)");
    await expect(shop.search({ snice: "2024-01-02" })).rejects.toThrow(/this argument is wrong.*snice/);
  });

  test("an agent gets a value, can catch an exception, and cannot get round an approval", async () => {
    const code = `const failure = await shop.order({ code: "B" }).catch((error) => error.message);
      return [await shop.order({ code: "A7" }), failure]`;
    expect(await resultOf(code, { shop })).toEqual([
      { status: "paid", day: "2024-02-29", total: 9.5 },
      "order failed: LookupError: no order B",
    ]);
    const hooks = [approval(({ name }) => `${name} is closed.`)];
    expect(await observe('await shop.order({ code: "A7" })', { shop }, { hooks })).toContain("shop.order is closed.");
  });

  test("args, kwargs and env arrive, beside the host's own variables", async () => {
    const code = '[self._given, os.environ["REGION"], os.environ["HOME"], "JAZ_PYTHON_TOOLS" in os.environ]';
    expect(await shop.evaluate({ code })).toEqual([[["é", [1]], { seed: null }], "north", process.env.HOME, false]);
  });

  test.each([
    [{ order: { status: "open", day: "2024-01-02" } }, "<Status.OPEN: 'open'>, day=datetime.date(2024, 1, 2)"],
    [{ price: "0.10" }, "Decimal('0.10')"],
    [{ at: new Date(0) }, "datetime.datetime(1970, 1, 1, 0, 0, tzinfo="],
    [{ rate: 5, count: undefined }, "5.0"],
    [{ days: ["2024-01-02"] }, "[datetime.date(2024, 1, 2)]"],
    [{ stock: { 7: ["pen"] } }, "{7: {'pen'}}"],
    [{ sizes: { 1: "small" } }, "{1: 'small'}"],
  ])("%j arrives as the type of its hint", async (argument, received) => {
    expect(await shop.received(argument)).toContain(received);
  });

  test.each([
    ["{ rate: NaN }", "argument.rate is NaN"],
    ["{ anything: [new Map([[1, 2]])] }", "argument.anything[0] is an instance of Map"],
    ['{ at: new Date("never") }', "argument.at is NaN"],
    ["{ count: 2 ** 60 }", "too large for JavaScript to hold exactly"],
    ['{ price: "cheap" }', "price is wrong: 'cheap' is not a valid Decimal"],
    ['{ blob: "abc" }', "bytes cannot be made from JSON"],
    ['{ order: { status: "open", day: "2024-01-02", total: 0 } }', /this argument is wrong.*total/],
    ['{ sizes: { 3: "huge" } }', "'3' is not a valid key"],
    ['{ filters: { snice: "2024-01-02" } }', /this argument is wrong.*snice/],
    ["{ cuont: 1 }", /this argument is wrong.*cuont/],
  ])("an agent's %s is refused, not changed or dropped", async (argument, reason) => {
    const code = `return shop.received(${argument}).catch((error) => error.message)`;
    expect(await resultOf(code, { shop })).toMatch(reason);
  });

  test.each([
    ["2**53 + 1", "9007199254740993"],
    ['[float("nan"), float("-inf")]', [null, "-Infinity"]],
    ['{"b", "c", "a"}', ["a", "b", "c"]],
    ["(n * n for n in range(3))", [0, 1, 4]],
    ["'{\"a\": 1}'", '{"a": 1}'],
    ["None", null],
  ])("the result %s keeps its meaning", async (code, value) => {
    expect(await shop.evaluate({ code })).toEqual(value);
  });

  test.each([
    ["[b'x']", "the call was made, but its result has a value of type bytes"],
    ["{1: 0, '1': 0}", "two keys that are the same as text"],
    ["(cycle := [], cycle.append(cycle))", "contains itself"],
    ["[0] * 1_000_001", "a list of over 1,000,000 items"],
    ["sys.exit(2)", "SystemExit: 2"],
    ["(_ for _ in ()).throw(KeyboardInterrupt())", "KeyboardInterrupt"],
  ])("%s fails that call alone", async (code, reason) => {
    await expect(shop.evaluate({ code })).rejects.toThrow(reason);
    expect(await shop.evaluate({ code: "1" })).toBe(1);
  });

  test("async methods share one event loop, and an async generator gives a list", async () => {
    const [first, second, pages] = await Promise.all([shop.loop_id(), shop.loop_id(), shop.pages()]);
    expect([first, pages]).toEqual([second, [1, 2]]);
  });

  test("printing and reading do not touch the protocol", async () => {
    const stderr = captureStderr();
    expect(await shop.noisy()).toBe("");
    await expect.poll(stderr).toContain('"printed é"}\nwritten with no line break');
  });

  test("a worker of multiprocessing does not start a second server", async () => {
    expect(await shop.in_worker()).toBe(3);
  });

  test.each(["wait", "wait_async"])("cancelling a run interrupts %s, and drops the call behind it", async (name) => {
    const [file, controller] = [join(scratch(), "started"), new AbortController()];
    const code = `await Promise.all([
      shop.${name}({ started_file: file }), shop.evaluate({ code: "self._log.append('queued')" })])`;
    const failure = failureOf(resultOf(code, { shop, file }, { signal: controller.signal }));
    await until(() => existsSync(file));
    controller.abort();
    expect(await failure).toBeInstanceOf(CancelledError);
    expect((await shop.log()).at(-1)).toBe(`${name} ended`);
  });
});

describe("the process", () => {
  test("a call that times out is interrupted, and uses none of the next one's time", async () => {
    const shop = await open("shop.py:Shop", { timeoutMs: 500 });
    const [failure, log] = await Promise.all([failureOf(shop.evaluate({ code: "time.sleep(60)" })), shop.log()]);
    expect(failure.message).toContain("did not finish (timeoutMs is 500)");
    expect(log).toEqual([]);
  });

  test("a call behind one that cannot be interrupted is known not to have run", async () => {
    const gate = join(scratch(), "gate");
    const shop = await open("shop.py:Shop", { timeoutMs: 300 });
    await expect(shop.wait_stubbornly({ gate_file: gate })).rejects.toThrow("may or may not have had its effect");
    const failure = await failureOf(shop.evaluate({ code: "self._log.append('ran')" }));
    expect(failure.message).toContain("evaluate was not called, because Python is still busy");
    writeFileSync(gate, "");
    expect(await shop.log()).toEqual([]);
  });

  test("cleanup that is cut short is reported", async () => {
    const warnings = watchWarnings();
    const shop = await open("shop.py:Shop");
    await shop.evaluate({ code: '__import__("atexit").register(time.sleep, 60) and None' });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const closed = shop[Symbol.asyncDispose]();
    vi.advanceTimersByTime(5_000).useRealTimers();
    await closed;
    expect(warnings()).toEqual([expect.stringContaining("killed before it had cleaned up")]);
  });

  test("a crash is seen although a child holds the pipes, and the world is not silently reset", async () => {
    const shop = await open("shop.py:Shop");
    const [, server] = await shop.start_server();
    await expect(shop.evaluate({ code: "os._exit(3)" })).rejects.toThrow("did not finish (Python exited with code 3)");
    await expect(shop.log()).rejects.toThrow("log cannot be called, because Python exited with code 3.");
    await until(() => !isRunning(server));
  });

  test("closing interrupts the running call, runs __exit__ and leaves no process", async () => {
    const [started, closed] = ["started", "closed"].map((name) => join(scratch(), name));
    const shop = await open("shop.py:Shop", { kwargs: { closed_file: closed } });
    const pids = await shop.start_server();
    const failure = failureOf(shop.wait({ started_file: started }));
    await until(() => existsSync(started));
    await shop[Symbol.asyncDispose]();
    expect((await failure).message).toContain("wait did not finish (the tools were closed)");
    expect(readFileSync(closed, "utf8")).toBe("wait ended");
    await until(() => !pids.some(isRunning));
  });

  test("a host that is killed leaves no process", async () => {
    const program = `import { pythonTools } from "jaz-ts/tools";
      const shop = await pythonTools("shop.py:Shop", ${JSON.stringify(FIXTURES)});
      console.log(JSON.stringify(await shop.start_server()));
      await shop.evaluate({ code: "time.sleep(60)" });`;
    const host = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: ["ignore", "pipe", 2] });
    onTestFinished(() => void host.kill("SIGKILL"));
    const pids = JSON.parse(await once(host.stdout, "data"));
    expect(pids.map(isRunning)).toEqual([true, true]);
    host.kill("SIGKILL");
    await until(() => !pids.some(isRunning));
  });

  test("no bytecode is written into the package", async () => {
    await open("one.py", { cwd: scratch({ "one.py": "def one(): return 1" }), env: { PYTHONDONTWRITEBYTECODE: "" } });
    expect(readdirSync("dist/tools/python", { recursive: true }).join()).not.toContain("__pycache__");
  });
});

describe("targets", () => {
  test("a file named like a standard module offers its own public functions, and no imported one", async () => {
    const source = lines("from json import dumps", "def _hidden(): ...", "def show(x, /): return dumps(x)");
    const tools = await open("envs/json.py", { cwd: scratch({ "envs/json.py": source }) });
    expect([Object.keys(tools), await tools.show({ x: [1] })]).toEqual([["show"], "[1]"]);
  });

  test.each([
    ["env.py", ["dumps"]],
    ["env.py:space", ["one"]],
    ["env.py:make", ["one"]],
  ])("%s offers only what __all__, a namespace or an async factory lists", async (target, names) => {
    const source = lines(
      "import types",
      "from json import dumps",
      '__all__ = ["dumps"]',
      "def one(): ...",
      "space = types.SimpleNamespace(one=one, n=1)",
      "async def make(): return [one]",
    );
    expect(Object.keys(await open(target, { cwd: scratch({ "env.py": source }) }))).toEqual(names);
  });

  test("a module's partials and decorated functions do not vanish, and imported ones stay out", async () => {
    const timing = lines("def timed(f): return lambda **given: f(**given)", "@timed", "def other(): ...");
    const source = lines(
      "import functools",
      "from timing import other, timed",
      "@timed",
      "def add(a, b): return a + b",
      "def _query(db, text): return [db, text]",
      "query, echo = functools.partial(_query, db=1), functools.partial(print)",
    );
    const tools = await open("env.py", { cwd: scratch({ "env.py": source, "timing.py": timing }) });
    expect([Object.keys(tools), await tools.add({ a: 1, b: 2 })]).toEqual([["add", "query"], 3]);
  });

  test("the docstring that Python generates for a dataclass, with its defaults, is never shown", async () => {
    const source = lines(
      "import dataclasses, functools",
      "@dataclasses.dataclass",
      "class Search:",
      '    key: str = "sk-secret"',
      '    def __call__(self, text: str): "Searches the web."',
      "class Silent(Search):",
      "    def __call__(self): ...",
      'tools = {"a": Search(), "b": Silent(), "c": functools.partial(Search(), text=""), "d": Search}',
    );
    const shown = await previewOf(await open("env.py:tools", { cwd: scratch({ "env.py": source }) }));
    expect(shown).toContain("Searches the web.");
    expect(shown).not.toContain("sk-secret");
  });

  test("a factory's dict can give schemas, and what a partial has bound cannot be replaced", async () => {
    const source = lines(
      "import contextlib, functools",
      "def orders(user: str, limit: int = 3, **filters): return [user, limit, filters]",
      "@contextlib.contextmanager",
      "def make(user):",
      '    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}',
      '    weather = {"run": lambda **given: given, "description": "Now.", "input": city, "output": city}',
      '    yield {"weather": weather, "orders": functools.partial(orders, user=user)}',
    );
    const tools = await open("envs.town:make", { cwd: scratch({ "envs/town.py": source }), args: ["ada"] });
    const shown = await previewOf(tools);
    expect(shown).toContain("x.weather(argument: { city: string }): Promise<{ city: string }>\n  Now.");
    expect(shown).not.toContain("user");
    expect(await tools.weather({ city: "Oslo" })).toEqual({ city: "Oslo" });
    expect(await tools.orders({ paid: true })).toEqual(["ada", 3, { paid: true }]);
    await expect(tools.orders({ user: "bob" })).rejects.toThrow("user is fixed");
  });

  test.runIf(process.env.TEST_PYTHON)("pydantic, numpy and pandas lose and change nothing in silence", async () => {
    const tools = await open("libraries.py");
    expect(await previewOf(tools)).toContain("name?: string /* as on the card */");
    expect(await tools.greet({ customer: { name: "Ada" } })).toEqual({ name: "Ada" });
    await expect(tools.greet({ customer: { nmae: "Ada" } })).rejects.toThrow(/this argument is wrong.*nmae/);
    expect(await tools.double({ values: [1, 2] })).toEqual([2, 4]);
    expect(await tools.gaps()).toEqual([[{ day: null, count: null }], null, ["2024-02-29T00:00:00"]]);
    await expect(tools.twin_columns()).rejects.toThrow("two columns of one name");
    expect(await tools.quiz()).toEqual({ questions: [{ text: "Why?" }] });

    expect(await tools.dtypes({ rates: [1], counts: [[1]] })).toEqual(["float32", "int64"]);
    await expect(tools.dtypes({ rates: [1], counts: [[1.5]] })).rejects.toThrow("1.5 is no integer");
    expect(await previewOf(tools)).toContain("start: number /* first row (at least 1)");
    expect(await tools.page({ start: 1 })).toEqual([1, 10]);
    await expect(tools.page({ start: 0 })).rejects.toThrow("0 is not at least 1");
    await expect(tools.page({ start: 1, limit: 51 })).rejects.toThrow("51 is not at most 50");

    for (const [code, json] of [
      ['pd.DataFrame({"sales": [5]}, index=[2019])', '[{"index":2019,"sales":5}]'],
      ['pd.DataFrame({"sales": [5]}, index=range(2019, 2020))', '[{"index":2019,"sales":5}]'],
      ['pd.DataFrame({"year": [2019]}).set_index("year", drop=False)', '[{"year_":2019,"year":2019}]'],
      ["pd.Series([3, 2, 1], index=[2020, 1999, 1999])", "[[2020,3],[1999,2],[1999,1]]"],
    ]) {
      expect(JSON.stringify(await tools.evaluate({ code }))).toBe(json);
    }
  });
});

describe("a start that fails", () => {
  test.each([
    ["env", "import absent", /No module named 'absent'\n {2}File "[^"]*env.py", line 1, in <module>\n +import absent$/],
    ["env.py", "from . import parts", "Name a file of a package as a module"],
    ["env.py", "class Shop: ...", "has no public function; to use a class or a factory, name it"],
    ["env.py:add", "def add(a): ...", "add is called with the options args and kwargs"],
    ["env.py", 'import os; print("no disk"); os._exit(3)', /env.py: Python exited with code 3\. It wrote:\nno disk$/],
    ["env.py:all", 'all = {"f": {"run": lambda: 1, "input": {}}}', "the input of f must be a JSON Schema with"],
    ["other.py", "", /there is no file .*other\.py$/],
  ])("%s with `%s` names the cause", async (target, source, reason) => {
    captureStderr();
    const error = await failureOf(open(target, { cwd: scratch({ "env.py": source }) }));
    expect(error).toBeInstanceOf(ToolError);
    expect(error.message).toMatch(reason);
  });

  test("a missing interpreter names the option", async () => {
    await expect(open("shop.py", { python: "./no-python" })).rejects.toThrow("(ENOENT); set the option python");
  });

  test("an import that hangs ends at its time limit, or when it is cancelled, and leaves no process", async () => {
    const source = lines("import os, time", 'open(f"pid-{os.getpid()}", "w").close()', "time.sleep(60)");
    const [cwd, controller] = [scratch({ "slow.py": source }), new AbortController()];
    const pid = () => /pid-(\d+)/.exec(readdirSync(cwd).join())?.[1];
    const failure = failureOf(open("slow.py", { cwd, signal: controller.signal }));
    await until(() => pid() !== undefined);
    controller.abort();
    expect(await failure).toBeInstanceOf(CancelledError);
    expect(isRunning(pid())).toBe(false);
    await expect(open("slow.py", { cwd, startTimeoutMs: 20 })).rejects.toThrow("over 20 ms; raise startTimeoutMs.");
  });

  const cycle = {};
  cycle.self = cycle;
  test.each([
    ["args[1] is undefined", { args: [1, undefined] }],
    ["kwargs.seed is undefined", { kwargs: { seed: undefined } }],
    ['kwargs["a b"][0] is NaN', { kwargs: { "a b": [Number.NaN] } }],
    ["args[0] is an instance of Map", { args: [new Map()] }],
    ["args[0] is an instance of Date", { args: [new Date()] }],
    ["args[0].run is a function", { args: [{ run() {} }] }],
    ["args[0] is a bigint", { args: [1n] }],
    ["kwargs.self contains itself", { kwargs: cycle }],
    ["pass the path of a file", { args: ["x".repeat(100_000)] }],
    ["cwd must be a folder", { cwd: "no-such-folder" }],
  ])("bad options are refused before Python starts: %s", async (reason, options) => {
    const error = await failureOf(open("shop.py:Shop", { ...options, python: "./no-python" }));
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toContain(reason);
  });
});

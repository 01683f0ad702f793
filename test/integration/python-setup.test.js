// Choosing a CPython: the option, the flags and the settings, and what is said when it cannot be used.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { record, replay } from "jaz-ts/trace";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder, jaz, refusal, run, served } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";
import { PYTHON, play, resultOf } from "../support/python.js";
import { installedWithoutPyodide } from "../support/python-package.js";

const python = execFileSync(PYTHON, ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim();

function program(text) {
  const path = join(folder({ python: `#!/bin/sh\n${text}\n` }), "python");
  chmodSync(path, 0o755);
  return path;
}

/** A folder for PYTHONPATH whose code runs as Python starts. */
const startingWith = (code) => ({ python, env: { PYTHONPATH: folder({ "sitecustomize.py": code }) } });

test.each([
  ["a path that leads nowhere", () => ({ python: "none/bin/python" }), /none\/bin\/python: there is no such program/],
  ["a folder", () => ({ python: folder() }), /it is a folder; give the path/],
  ["another program", () => ({ python: program("exit 0") }), /not a working Python.*code 0 and said nothing/],
  [
    "an old Python",
    () => startingWith("import sys; sys.version_info = (3, 9); sys.version = '3.9.2'"),
    /it is Python 3\.9\.2, and 3\.11 or later/,
  ],
  [
    "a missing part of Python",
    () => startingWith("import sys; sys.modules['_socket'] = None"),
    /not a working.*_socket/,
  ],
  ["a broken home", () => ({ python, env: { PYTHONHOME: folder() } }), /not a working Python.*encodings/],
  ["an empty path", () => ({ python: "" }), /must be the path/],
  ["an env of numbers", () => ({ python, env: { A: 1 } }), /env must be an object of strings/],
  ["a NUL in a value of env", () => ({ python, env: { A: "x\0" } }), /value of "A" in env cannot hold a NUL/],
  ["a NUL in a name of env", () => ({ python, env: { "A\0": "x" } }), /env has the name "A\\u0000"/],
  ["an = in a name of env", () => ({ python, env: { "A=B": "x" } }), /env has the name "A=B"/],
  ["too little memory", () => ({ python, memoryMb: 4 }), /memoryMb must be a number from 64/],
  ["a memory limit for Pyodide", () => ({ memoryMb: 100 }), /memoryMb needs the option python/],
])("%s is refused at once", (_, options, message) => {
  expect(() => pythonRepl(options())).toThrow(
    expect.objectContaining({ name: "UsageError", message: expect.stringMatching(message) }),
  );
});

test("a Python that has gone since it was chosen fails the invoke with the reason", async () => {
  const path = program(`exec '${python}' "$@"`);
  const repl = pythonRepl({ python: path });
  writeFileSync(path, "#!/bin/sh\necho 'no libpython' >&2; exit 1\n");
  await expect(resultOf("return 1", {}, { repl })).rejects.toThrow("Python could not be started: no libpython");
});

test("a launcher that stays as Python's parent does not keep the time limit from it", async () => {
  const options = { python: program(`'${python}' "$@"; exit $?`), timeoutMs: 200 };
  expect(await resultOf(["kept = 1", "while True: pass", "return kept"], {}, { options })).toBe(1);
});

test("Python gets none of the host's keys, and gets what env gives", async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("OPENAI_API_KEY", "secret");
  vi.stubEnv("OMP_NUM_THREADS", "1");
  const options = { python, imports: ["os"], env: { MINE: "yes", HOME: undefined } };
  const env = await resultOf("import os\nreturn os.environ", {}, { options });
  expect([env.OPENAI_API_KEY, env.HOME, env.OMP_NUM_THREADS, env.MINE]).toEqual([undefined, undefined, "1", "yes"]);
});

test("Python gets a fixed hash seed, UTF-8, a wide terminal and no plot window", async () => {
  const env = await resultOf("import os\nreturn os.environ", {}, { options: { python, imports: ["os"] } });
  expect([env.PYTHONHASHSEED, env.PYTHONUTF8, env.COLUMNS, env.MPLBACKEND]).toEqual(["0", "1", "160", "Agg"]);
});

test("env takes process.env itself", async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("MINE", "yes");
  const options = { python, imports: ["os"], env: process.env };
  expect(await resultOf("import os\nreturn os.environ['MINE']", {}, { options })).toBe("yes");
});

test("a virtual environment's package is named and imported, but no file of the working folder", async () => {
  const cwd = folder({ "json.py": "raise SystemExit", "local.py": "" });
  execFileSync(python, ["-m", "venv", "--without-pip", join(cwd, ".venv")]);
  const where = "import sysconfig; print(sysconfig.get_path('purelib'))";
  const site = execFileSync(join(cwd, ".venv/bin/python"), ["-c", where], { encoding: "utf8" }).trim();
  for (const name of ["shop", "my_shop-1.2.3.dist-info"]) mkdirSync(join(site, name));
  writeFileSync(join(site, "shop/__init__.py"), "price = 4");
  writeFileSync(join(site, "my_shop-1.2.3.dist-info/RECORD"), "shop/__init__.py,,\n");
  writeFileSync(join(site, "my_shop-1.2.3.dist-info/REQUESTED"), "");
  const replies = ["import local", "import json, shop\nreturn shop.price"];
  const { stdout, prompts } = await run(replies, ["-c", "Go", "--python", ".venv/bin/python"], { cwd });
  expect([stdout, prompts[1]]).toEqual([
    "4\n",
    expect.stringMatching(/include shop 1\.2\..*No such package.*"local"/s),
  ]);
  expect(prompts[1]).not.toContain(cwd);
});

test("Pyodide need not be installed", async () => {
  const main = join(installedWithoutPyodide(), "dist/cli/main.js");
  expect((await run(["return 1"], ["-c", "Go", "--python", python], { main })).stdout).toBe("1\n");
});

test("a journal from one engine replays on the other", async () => {
  const journal = join(folder(), "run.jsonl");
  const replies = ["print(n + 1)", "return n"];
  await play(replies, { n: 1 }, { hooks: [record(journal)], options: { python } });
  expect(await invoke({ n: 1 }, { model: scripted([]), repl: pythonRepl(), hooks: [replay(journal)] })).toBe(1);
});

const saved = (settings) => folder({ "config/jaz-ts.json": JSON.stringify(settings) });
const ALLOCATE = ["try: bytearray(600 * 2**20)\nexcept MemoryError: return 'refused'\nreturn 'given'"];

test("the settings can choose a Python and its memory, and the sandbox's memory does not bind --python", async () => {
  const cwd = saved({ replKind: "python", replOptions: { python, memoryMb: 100, engine: "v8" } });
  expect((await run(ALLOCATE, ["-c", "Go"], { cwd })).stdout).toBe("refused\n");
  const forSandbox = saved({ replOptions: { memoryMb: 100, thread: "caller" } });
  expect((await run(ALLOCATE, ["-c", "Go", "--python", python], { cwd: forSandbox })).stdout).toBe("given\n");
});

test("--engine overrides the settings' REPL, engine and thread", async () => {
  // Only V8 words this error so.
  const reply = "try { null.x } catch (error) { return error.message.includes('Cannot read properties') }";
  const isV8 = async (settings, ...flags) => await run([reply], ["-c", "Go", ...flags], { cwd: saved(settings) });
  const forPython = { replKind: "python", replOptions: { python, memoryMb: 4096, thread: "caller" } };
  expect((await isV8(forPython, "--engine", "v8")).stdout).toBe("true\n");
  const forV8 = { replOptions: { engine: "v8" } };
  expect(await isV8(forV8)).toMatchObject({ stdout: "true\n", stderr: expect.stringContaining("a weaker sandbox") });
  expect((await isV8(forV8, "--engine", "quickjs")).stdout).toBe("false\n");
});

test("a saved Python that cannot be used is reported with the file's path, unless a flag replaces it", async () => {
  const cwd = saved({ replKind: "python", replOptions: { python: "./gone" } });
  expect((await refusal(["-c", "Go"], { cwd })).sentence).toMatch(/jaz-ts\.json: .*\.\/gone/);
  expect((await run(["return 1"], ["-c", "Go", "--python", python], { cwd })).stdout).toBe("1\n");
});

test("Ctrl-C ends the command while C code runs", async () => {
  const cwd = folder();
  const server = await modelServer(["open('began', 'w').close()\nsum(range(10**15))"]);
  const timeoutMs = 600_000;
  mkdirSync(join(cwd, "config"));
  writeFileSync(join(cwd, "config/jaz-ts.json"), JSON.stringify({ replOptions: { timeoutMs } }));
  const running = jaz(["-c", "Go", "--python", python, "--allow-write", "began"], { cwd, env: served(server) });
  await vi.waitFor(() => expect(existsSync(join(cwd, "began"))).toBe(true), { timeout: 60_000 });
  running.child.kill("SIGINT");
  expect(await running).toMatchObject({ code: 1, stderr: expect.stringMatching(/interrupted|cancelled/i) });
});

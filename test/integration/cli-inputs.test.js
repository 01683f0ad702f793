import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { readInput } from "jaz-ts/files";
import { expect, test } from "vitest";
import { readPath } from "../../dist/files/read-path.js";
import { folder, jaz, promptsOf, run, served } from "../cli/support.js";
import { ARGS, FILES, FIRST_REPLY } from "../files/earlier-run.js";
import { bytesOf, file, fixture, PNG, refusal } from "../files/support.js";
import { modelServer } from "../support/model-server.js";
import { PYTHON } from "../support/python.js";
import { terminal } from "../support/terminal.js";
import { rewordedRelease } from "../trace/releases.js";

const NOTE = 'column "zip" stays text';

test("the model is told what the user is, with -c, in a script and in the console", async () => {
  const cwd = folder({ "a.csv": "zip,n\n007,1\n" });
  const input = ["--input", "rows=a.csv"];
  for (const [args, stdin] of [
    [["-c", "Go"], ""],
    [[], "> Go\n"],
  ]) {
    const { stderr, prompts } = await run(["return 1"], [...args, ...input], { cwd, stdin });
    expect([stderr, prompts[0]]).toEqual([expect.stringContaining(`a.csv: ${NOTE}`), expect.stringContaining(NOTE)]);
  }
  const server = await modelServer(["return 41 + 1"]);
  const user = terminal(input, { cwd, env: served(server) });
  await user.see(NOTE);
  await user.answer("jaz> ", "> Go");
  await user.see("42\n");
  expect(promptsOf(server)[0]).toContain(NOTE);
});

test("--encoding applies to all inputs or to one, and a note on a text reaches the model", async () => {
  const cwd = folder({ "a.txt": Buffer.from("Köln", "latin1"), "b.txt": "Köln" });
  const args = ["-c", "Go", "--input", "a=a.txt", "--input", "b=b.txt"];
  const refused = await run([], args, { cwd });
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringMatching(/a\.txt is not UTF-8 .*--encoding/)]);
  const one = await run(["return a + b"], [...args, "--encoding", "a=latin1"], { cwd });
  expect([one.stdout, one.prompts[0].includes("_notes")]).toEqual(["KölnKöln\n", false]);
  const all = await run(["return a"], [...args, "--encoding", "latin1"], { cwd });
  expect([all.stdout, all.prompts[0]]).toEqual(["Köln\n", expect.stringMatching(/b_notes.*\n.*looks like UTF-8/)]);
});

const mixedFolder = () =>
  folder({
    "in/a.xlsx": bytesOf("orders-openpyxl.xlsx"),
    "in/b.parquet": bytesOf("types-pyarrow.parquet"),
    "in/c.bin": Buffer.from([0, 7]),
    "in/0.png": PNG,
  });
const SCRIPT = {
  keep: 'const kept = [d["a.xlsx"].Orders[0].sent, d["c.bin"], d["b.parquet"][0]]; return 0',
  use: "return [kept[0].getUTCHours(), kept[1][1], kept[2].day.getUTCDate()]",
};
const PYTHON_SCRIPT = {
  keep: 'kept = [d["a.xlsx"]["Orders"][0]["sent"], d["c.bin"], d["b.parquet"][0]]\nreturn 0',
  use: 'return [kept[0].hour, kept[1][1], kept[2]["day"].day]',
};

test.each([
  [[], SCRIPT],
  [["--engine", "v8"], SCRIPT],
  [["--repl", "python"], PYTHON_SCRIPT],
  [["--python", PYTHON], PYTHON_SCRIPT],
])("dates, bytes and images are replayed and continued with %j", async (repl, { keep, use }) => {
  const cwd = mixedFolder();
  const args = ["-c", "Go", "--input", "d=in", "--json", ...repl];
  // The journal is in the folder that is read.
  const recorded = await run([keep.replace("return 0", ""), use], [...args, "--record", "in/run.jsonl"], { cwd });
  expect(recorded.stdout).toBe("[2,7,29]\n");
  expect(JSON.stringify(recorded.requests[0].body)).toContain(`data:image/png;base64,${PNG.toString("base64")}`);
  expect((await jaz([...args, "--replay", "in/run.jsonl"], { cwd })).stdout).toBe("[2,7,29]\n");

  expect((await run([keep], [...args, "--continue"], { cwd })).stdout).toBe("0\n");
  expect((await run([use], [...args, "--continue"], { cwd })).stdout).toBe("[2,7,29]\n");
});

test.each(["0.1.0", "0.2.0"])("a journal of release %s goes on with the values that it had", async (release) => {
  const cwd = folder(FILES);
  cpSync(fixture(`inputs-${release}.jsonl`), join(cwd, "run.jsonl"));
  const asThen = '["90.0","90.14",1]\n';
  const resumed = await run(["return seen"], [...ARGS, "--json", "--resume", "run.jsonl"], { cwd });
  expect([resumed.stdout, resumed.stderr]).toEqual([asThen, expect.stringContaining("An earlier release recorded")]);
  expect(resumed.prompts).toEqual([expect.stringContaining(FIRST_REPLY)]);
  expect((await jaz([...ARGS, "--json", "--replay", "run.jsonl"], { cwd })).stdout).toBe(asThen);
});

test("a new journal has today's values, and replays in a release that words the notes otherwise", async () => {
  const cwd = folder(FILES);
  const main = join(rewordedRelease(join(cwd, "later")), "dist/cli/main.js");
  const recorded = await run([FIRST_REPLY, "return seen"], [...ARGS, "--json", "--resume", "run.jsonl"], { cwd });
  const replayed = await jaz([...ARGS, "--json", "--replay", "run.jsonl"], { cwd, main });
  expect([recorded.stdout, replayed.stdout]).toEqual(["[90,90.14,2]\n", "[90,90.14,2]\n"]);
});

test.each([
  ["small.xlsx", "a,b\n", "a,b\n"],
  ["small.parquet", "", ""],
  ["small.rst", "GIF89a\n", "GIF89a\n"],
  ["small.csv.gz", "a\n1\n", "a\n1\n"],
  ["small.csv", "a,b\nc,1\n\nx,y,z\nu,v,w\n", [{ x: "u", y: "v", z: "w" }]],
  ["small.tsv", 'a\tb\n"c"\t5"\n', [{ a: "c", b: '5"' }]],
])("the first rules read %s as their release did", async (name, content, value) => {
  expect((await readPath(file(name, content), { rules: 1 })).value).toEqual(value);
});

test("a large table gives the same rows, notes and errors from its thread, and shares the limits of its folder", async () => {
  const rows = Array.from({ length: 30_000 }, (_, n) => ({ n, text: n % 2 ? `ö\n${n}` : "" }));
  const text = `n,text\n${rows.map(({ n, text }) => (text ? `${n},"${text}"\n` : `${n}\n`)).join("")}`;
  const notes = [expect.stringMatching(/15000 short rows .* line 2/)];
  expect(await readInput(file("a.csv", text))).toEqual({ value: rows, notes });
  expect(await refusal(file("a.csv", `${text}"`))).toMatch(/quote in the row at line 45002/);
  const half = `n\n${"1\n".repeat(1_000_001)}`;
  const dir = folder({ "a.csv": half, "b.csv": half });
  expect(await refusal(dir, { named: join(dir, "b.csv") })).toMatch(/over 2,000,000 rows in all/);
});

test("a table is refused at the row that passes a limit, before a later fault is met", async () => {
  const text = `${"a,".repeat(4000)}\n${"x\n".repeat(100_000)}"`;
  expect(await refusal(file("a.csv", text))).toMatch(/over 10,000,000 cells/);
});

test("a damaged Parquet file on which the decoder never ends is refused", async () => {
  const bytes = bytesOf("types-pyarrow.parquet");
  // The length of a run of values.
  bytes[52] = 0x8d;
  const { code, stderr } = await run([], ["-c", "Go", "--input", "a=a.parquet"], {
    cwd: folder({ "a.parquet": bytes }),
  });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/a\.parquet cannot be read .* does not end/)]);
});

const LARGE = `n\n${"1\n".repeat(40_000)}`;

test("a large table is read where threads are forbidden", async () => {
  const program = `import { readInput } from "jaz-ts/files";
    console.log((await readInput(${JSON.stringify(file("a.csv", LARGE))})).value.length);`;
  const permission = process.allowedNodeEnvironmentFlags.has("--permission")
    ? "--permission"
    : "--experimental-permission";
  const args = [permission, "--allow-fs-read=*", "--input-type=module", "-e", program];
  expect((await promisify(execFile)(process.execPath, args)).stdout).toBe("40000\n");
});

test("many tables at once do not get a thread each", async () => {
  const path = file("a.csv", LARGE);
  let [threads, most] = [0, 0];
  const count = (worker) => {
    most = Math.max(most, ++threads);
    worker.once("exit", () => threads--);
  };
  process.on("worker", count);
  const tables = await Promise.all(Array.from({ length: 8 * availableParallelism() }, () => readInput(path)));
  process.off("worker", count);
  expect(tables.every(({ value }) => value.length === 40_000)).toBe(true);
  expect(most).toBeLessThanOrEqual(3 * availableParallelism());
});

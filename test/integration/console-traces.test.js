import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { invoke, tool } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { fileStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { record } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { folder, jaz, run } from "../cli/support.js";
import { terminal } from "../support/terminal.js";
import { rewordedRelease } from "../trace/releases.js";

async function recorded(files) {
  const cwd = folder(files);
  const model = scripted(["return invoke({ task: 'Help' })", "return 6 * 7"]);
  await invoke({ task: "Multiply" }, { model, hooks: [record(join(cwd, "run.jsonl"))] });
  return cwd;
}

test("each export holds the run, and the ATIF one replays", async () => {
  const cwd = await recorded();
  const exported = (...flags) => jaz(["export", "run.jsonl", "--format", ...flags], { cwd });
  expect((await exported("markdown")).stdout).toContain("return 6 * 7");
  await exported("directory", "--out", "pages");
  expect(readdirSync(join(cwd, "pages"))).toContain("README.md");
  await exported("atif", "--out", "new/run.json");
  expect(statSync(join(cwd, "new/run.json")).mode & 0o777).toBe(0o600);
  expect((await jaz(["-c", "Multiply", "--replay", "new/run.json"], { cwd })).stdout).toBe("42\n");
});

test("a store's journals and conversations are read by their ids, from its folder or through a module", async () => {
  const entry = import.meta.resolve("jaz-ts/store");
  const cwd = folder({ "store.mjs": `export const store = (await import("${entry}")).fileStore("data");` });
  const store = fileStore(join(cwd, "data"));
  await invoke({ task: "Multiply" }, { model: scripted(["return 6 * 7"]), hooks: [record({ store, id: "job" })] });
  await conversation({}, { store, id: "chat", model: scripted(["return 'Hello'"]) }).send("Greet me");
  const exported = (id, source) => jaz(["export", id, "--store", source, "--format", "markdown"], { cwd });
  const file = readdirSync(join(cwd, "data"), { recursive: true }).find((name) => /conversation.*\.jsonl$/.test(name));
  const [job, chat, absent, byPath] = await Promise.all([
    exported("job", "data"),
    exported("chat", "store.mjs"),
    exported("other", "data"),
    jaz(["view", join("data", file)], { cwd }),
  ]);
  expect([job.stdout, chat.stdout]).toEqual([
    expect.stringContaining("6 * 7"),
    expect.stringMatching(/Greet me.*Hello/s),
  ]);
  expect(absent).toMatchObject({ code: 2, stderr: expect.stringContaining('no conversation with the id "other"') });
  expect(byPath).toMatchObject({ code: 2, stderr: expect.stringContaining("--store") });
});

test.each(["atif", "markdown"])("an export as %s needs no room for a second copy of the trace", async (format) => {
  const cwd = folder();
  const big = tool({ description: "Gives a page", run: (n) => `${n}`.padEnd(1e6, "x") });
  const model = scripted(({ turn }) => (turn < 40 ? `print(await big(${turn}))` : "return 1"));
  await invoke({ big }, { model, hooks: [record(join(cwd, "run.jsonl"))] });
  // The journal takes 80 MB, and so do its strings in the heap.
  const env = { NODE_OPTIONS: "--max-old-space-size=136" };
  expect(await jaz(["export", "run.jsonl", "--format", format, "--out", "out"], { cwd, env })).toMatchObject({
    code: 0,
  });
  expect(statSync(join(cwd, "out")).size).toBeGreaterThan(40e6);
});

test("one prompt of a script compiles to a module that works on new inputs", async () => {
  const cwd = folder();
  const stdin = "const rows = [1, 2]\n> greet\n> total ${rows}";
  await run(["return 'hi'", "return rows.reduce((a, b) => a + b)"], ["--record", "run.jsonl"], { cwd, stdin });
  expect(await jaz(["compile", "run.jsonl"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--root"),
  });
  expect((await jaz(["compile", "run.jsonl", "--root", "1", "--out", "total.mjs"], { cwd })).code).toBe(0);
  const use = 'import total from "./total.mjs"\ntotal({ rows: [20, 22] })';
  expect(await jaz([], { cwd, stdin: use })).toMatchObject({ stdout: "42\n", stderr: "" });
});

test.each([
  [["view", "run.jsonl", "--out", "./run.jsonl"], 2, /names the trace itself/],
  [["view", "absent.jsonl"], 2, /no such file/],
  [["view", "old/page.md"], 2, /page\.md/],
  [["view", "run.jsonl", "--out", "old"], 1, /not an ordinary file/],
  [["export", "run.jsonl"], 2, /--format/],
  [["export", "run.jsonl", "--format", "directory"], 2, /needs --out/],
  [["export", "run.jsonl", "--format", "directory", "--out", "old"], 2, /is not empty/],
])("%j is refused, and nothing is lost", async (args, code, pattern) => {
  const cwd = await recorded({ "old/page.md": "mine" });
  const files = () => ["run.jsonl", "old/page.md"].map((name) => readFileSync(join(cwd, name), "utf8"));
  const before = files();
  expect(await jaz(args, { cwd })).toEqual({ code, stdout: "", stderr: expect.stringMatching(pattern) });
  expect(files()).toEqual(before);
});

test("view hands its page to the system's opener from a terminal", async () => {
  const opener = '#!/bin/sh\ncp "$1" opened.html\n';
  const cwd = await recorded({ "bin/xdg-open": opener, "bin/open": opener });
  for (const name of ["xdg-open", "open"]) chmodSync(join(cwd, "bin", name), 0o755);
  const user = terminal(["view", "run.jsonl"], { cwd, env: { PATH: `${cwd}/bin:${process.env.PATH}`, TMPDIR: cwd } });
  await user.see("trace.html\n");
  await expect.poll(() => readFileSync(join(cwd, "opened.html"), "utf8")).toMatch(/<!doctype html>/i);
});

test("--resume goes on past the agent's own writes, and --on-divergence past a change", async () => {
  const cwd = folder({ "out/log": "", "in.txt": "old" });
  const replies = ["print(fs.readdir('out'), text); fs.appendFile('out/log', 'row'); fs.writeFile('out/new', '')"];
  const flags = ["-c", "Log it", "--input", "text=in.txt", "--allow-read", "out", "--allow-write", "out"];
  const resume = (script, ...more) => run(script, [...flags, "--resume", "run.jsonl", ...more], { cwd });
  expect((await resume(replies, "--max-calls", "1")).code).toBe(1);
  expect((await resume(["return fs.readFile('out/log')"])).stdout).toBe("row\n");

  writeFileSync(join(cwd, "in.txt"), "new");
  const replay = (...more) => jaz([...flags, "--replay", "run.jsonl", ...more], { cwd });
  expect((await replay()).stderr).toMatch(/The change is in the variable text.*--on-divergence live or ignore/s);
  expect((await replay("--on-divergence", "ignore")).stdout).toBe("row\n");
  const alone = await jaz(["-c", "Go", "--on-divergence", "live"], { cwd });
  expect([alone.code, alone.stderr]).toEqual([2, expect.stringContaining("needs --replay or --resume")]);
});

test("a script that the first release recorded replays in a reworded one", async () => {
  const cwd = folder({ "sales.csv": "id,total\n1,2\n" });
  const main = join(rewordedRelease(join(cwd, "later")), "dist/cli/main.js");
  const journal = fileURLToPath(new URL("../trace/fixtures/release-1/command.jsonl", import.meta.url));
  const flags = ["--input", "sales=sales.csv", "--swe", "--yes", "--allow-read", "data/**", "--replay", journal];
  const { stdout } = await jaz(flags, { cwd, main, stdin: "> Make a note of ${sales}\n> Count ${sales}\n" });
  expect([stdout, existsSync(join(cwd, "note.txt"))]).toEqual(["noted\n1\n", false]);
});

// Times `jaz export` on a journal of over 500 MB, and gives its peak memory. Run `npm run build` first.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { invoke, tool } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { record } from "jaz-ts/trace";

const ROOTS = 52;
const TURNS = 10;
const PRINT_PEAK = "data:text/javascript,process.on('exit', () => console.log(process.resourceUsage().maxRSS))";
const megabytes = (path) => Math.round(statSync(path).size / 1e6);

const folder = mkdtempSync(join(tmpdir(), "jaz-exports-"));
const [journal, out] = [join(folder, "run.jsonl"), join(folder, "out")];
try {
  const page = tool({ description: "Gives a page", run: (number) => `${number} `.padEnd(500_000, "some words ") });
  const hooks = [record(journal)];
  for (let root = 0; root < ROOTS; root++) {
    const model = scripted(({ turn }) => (turn < TURNS ? `print(await page(${root * TURNS + turn}))` : "return 1"));
    await invoke({ root, page }, { model, hooks });
  }
  console.log(`The journal takes ${megabytes(journal)} MB.`);
  const table = {};
  for (const format of ["atif", "markdown"]) {
    const began = performance.now();
    const command = ["--import", PRINT_PEAK, "dist/cli/main.js", "export", journal, "--format", format, "--out", out];
    const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: "utf8" });
    if (status !== 0) throw new Error(stderr);
    const seconds = Number(((performance.now() - began) / 1000).toFixed(1));
    table[format] = { seconds, "output, MB": megabytes(out), "peak, MB": Math.round((Number(stdout) * 1024) / 1e6) };
  }
  console.table(table);
} finally {
  rmSync(folder, { recursive: true });
}

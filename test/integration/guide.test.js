// Follows docs/guide.md from top to bottom in one folder, as a reader does, so each step needs those before it.
import { exec } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { isLearning } from "./agent/support.js";
import { run, snippetsOf, writeFiles } from "./recipes/project.js";
import { scriptedServer, textOf } from "./recipes/scripted-server.js";

const PAGE = readFileSync("docs/guide.md", "utf8");
const FILES = snippetsOf(PAGE);
/** Each block of commands that has its output below it. */
const STEPS = [...PAGE.matchAll(/^```sh\n([^`]*)```\n\n```text\n([\s\S]*?)^```/gm)];
const stepsRun = [];

const folder = mkdtempSync(join(tmpdir(), "jaz-guide-"));
let typeErrors;

beforeAll(async () => {
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(resolve("."), join(folder, "node_modules/jaz-ts"));
  for (const name of ["zod", "tsx", "@types"]) {
    symlinkSync(resolve("node_modules", name), join(folder, "node_modules", name));
  }
  const compilerOptions = { rootDir: ".", outDir: "out", noUnusedLocals: true, declaration: false };
  const tsconfig = { extends: resolve("tsconfig.json"), compilerOptions, include: ["*.ts"] };
  writeFiles(folder, { "package.json": { type: "module" }, "tsconfig.json": tsconfig, ...FILES });
  typeErrors = await run(resolve("node_modules/.bin/tsc"), ["-p", folder]).catch(({ message }) => message);
});
afterAll(() => rmSync(folder, { recursive: true }));

/** npx and tsx are slow to start, so only the first file runs under tsx, and the others as tsc compiled them. */
const withoutNpx = (commands) =>
  commands
    .replace("npx tsx ask.ts", "node --import tsx ask.ts")
    .replace(/npx tsx (\w+)\.ts/g, "node out/$1.js")
    .replaceAll("npx jaz", "node node_modules/jaz-ts/dist/cli/main.js");

/** Gives what the commands print, and the model's requests. */
async function shell(commands, replies) {
  const { env, requests } = await scriptedServer(replies);
  const script = `set -e; exec 2>&1\n${withoutNpx(commands)}`;
  const { stdout, code } = await promisify(exec)(script, { cwd: folder, env }).catch((error) => error);
  return { printed: stdout, failed: code !== undefined, requests };
}

/** Runs the block that starts with this command, and compares what it prints with the page. */
async function step(command, replies) {
  const [block, commands, shown] = STEPS.find(([, commands]) => commands.startsWith(command));
  stepsRun.push(block);
  const { printed, failed, requests } = await shell(commands, replies);
  expect({ printed, failed }).toEqual({ printed: shown, failed: false });
  return requests;
}

const WORST_CARRIER = [
  `const days = {};
for (const order of orders) (days[order.carrier] ??= []).push(order.daysLate);
console.log(days);`,
  `const mean = (list) => list.reduce((sum, n) => sum + n) / list.length;
return { carrier: "Swift", daysLate: mean(days.Swift) };`,
];

test("every snippet names its file, and they type-check together", () => {
  expect(Object.keys(FILES)).toHaveLength(PAGE.match(/^```ts$/gm).length);
  expect(typeErrors).toBe("");
});

test("the first invoke gives its answer, and the model reads what the page shows", async () => {
  const [first] = await step("npx tsx ask.ts", WORST_CARRIER);
  expect(textOf(first)).toContain(/^```xml\n([^`]+)```/m.exec(PAGE)[1]);
});

test("the logger shows each turn", () => step("npx tsx watch.ts", WORST_CARRIER));

test("a second process has the first one's transcript and variable", async () => {
  const requests = await step("npx tsx chat.ts", [
    `const late = orders.filter((order) => order.daysLate > 7);
    const names = late.map((order) => order.customer);
    return names.slice(0, -1).join(", ") + " and " + names.at(-1) + "."`,
    "return `Their ${late.length} orders are worth $${late.reduce((sum, order) => sum + order.total, 0)}.`",
  ]);
  expect(textOf(requests[1])).toContain("Who has waited more than a week?");
});

test("two processes count against one budget", () =>
  step("npx tsx budget.ts", [
    `const longest = late.reduce((a, b) => (b.daysLate > a.daysLate ? b : a));
    return longest.customer + ", for " + longest.daysLate + " days."`,
    'return longest.carrier + "."',
  ]));

test("a large refund waits for a later process, which pays nobody twice and asks no model", async () => {
  await step('npx tsx desk.ts "', [
    `const theirs = orders.filter(({ customer }) => ["Ada", "Cleo"].includes(customer));
    for (const { id, total } of theirs) await refund({ orderId: id, amount: total });
    return "Refunded $" + theirs.reduce((sum, order) => sum + order.total, 0) + " to Ada and Cleo."`,
  ]);
  expect(await step("npx tsx desk.ts --approve", [])).toEqual([]);
});

test("a program takes over after four calls, and serves the next process from its first", async () => {
  const rule = "Math.min(total / 2, (total / 10) * Math.floor(daysLate / 7))";
  const reply = ({ body }) => (isLearning(body) ? `return ({ total, daysLate }) => ${rule}` : `return ${rule}`);
  expect(await step("npx tsx vouchers.ts", reply)).toHaveLength(5);
  const { printed, requests } = await shell("npx tsx vouchers.ts\nnpx jaz programs data", []);
  expect(printed).toMatch(/^Ada: \$4, from the program[\s\S]*voucher: [\s\S]* serving /);
  expect(requests).toEqual([]);
});

test("jaz view makes a page of the recorded run", async () => {
  const [, commands] = /^```sh\n(npx tsx record\.ts[^`]*)```/m.exec(PAGE);
  const { printed, failed } = await shell(`export TMPDIR="$PWD"\n${commands}`, WORST_CARRIER);
  expect([failed, printed]).toEqual([false, expect.stringMatching(/\.html\n$/)]);
  expect(readFileSync(printed.trim(), "utf8")).toContain("mean(days.Swift)");
});

test("no output on the page went unchecked", () => {
  expect(stepsRun).toHaveLength(PAGE.match(/^```text$/gm).length);
});

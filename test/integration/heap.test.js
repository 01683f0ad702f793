import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "jaz-heap-"));
afterAll(() => rmSync(folder, { recursive: true }));
let journals = 0;

/** Rejects if the process aborts. A heap of this size fills sooner than the usual one, in the same ways. */
async function inSmallHeap(plan, megabytes = 128) {
  const argument = JSON.stringify({ file: join(folder, `${++journals}.jsonl`), ...plan });
  const flags = [`--max-old-space-size=${megabytes}`, "test/integration/heap-program.js", argument];
  const { result, errors } = JSON.parse((await promisify(execFile)(process.execPath, flags)).stdout);
  return { result, errors };
}

const atOnce = (count, call) => `await Promise.all(Array.from({ length: ${count} }, (_, i) => ${call})); 0`;
const inTurn = (count, step) => `for (let i = 0; i < ${count}; i++) ${step}`;
const OBSERVED = { result: "done", errors: ["MemoryLimitError"] };

const FLOODS = [
  ["100,000 tool calls at once", { code: atOnce(100_000, "held(i)") }],
  ["large arguments of calls in flight", { code: `const s = "x".repeat(2e6); ${atOnce(200, "held(s + i)")}` }],
  ["100,000 children at once", { code: atOnce(100_000, "invoke({ i })"), child: "return 1" }],
];

test.each([
  ...FLOODS,
  ["large arguments of calls in flight, recorded", { ...FLOODS[1][1], journal: "record" }],
  ["100,000 tool calls at once, under resume", { ...FLOODS[0][1], journal: "resume" }],
  ["100,000 tool calls at once, in the native REPL", { ...FLOODS[0][1], native: true }],
  ["storing text turn after turn", { code: 'list.push("x".repeat(8e6)); 0', turns: 18 }],
  ["storing by many children", { code: inTurn(20, "await invoke({ i })"), child: 'keep("x".repeat(8e6)); return 1' }],
  [
    "keeping the results of many children",
    { code: `const all = []; ${inTurn(20, "all.push(await invoke({ i }))")}`, child: 'return ["x".repeat(8e6)]' },
  ],
  ["one text that is larger than the heap once decoded", { code: 'keep("x".repeat(35e6) + "€")' }],
  ["one list of functions", { code: "keep(Array.from({ length: 1e5 }, () => () => 1))" }],
])("%s ends as an observation, and the next turn works", async (_, plan) => {
  expect(await inSmallHeap(plan)).toEqual(OBSERVED);
});

test("a file that the heap has no room for is not read", async () => {
  const path = join(folder, "large.txt");
  writeFileSync(path, "");
  truncateSync(path, 100e6);
  expect(await inSmallHeap({ code: `fs.readFile(${JSON.stringify(path)}).length`, read: [path] })).toEqual(OBSERVED);
});

test.each([undefined, "resume"])("children that each start a thousand more end at the budget: %s", async (journal) => {
  const code = atOnce(1000, "invoke({ i })");
  const { result } = await inSmallHeap({ code, child: code, childMs: 20, calls: 100, journal });
  expect(result).toBe("BudgetExhaustedError");
});

test("a run that prints without end loses the middle of its oldest outputs, and goes on", async () => {
  const last = "return [__history__[0].output, __history__[49].output.length]";
  const { result, errors } = await inSmallHeap({ code: "print(text)", turns: 50, last });
  expect(result[0]).toMatch(/^0123.*characters are no longer kept.*were not kept/s);
  expect(result[1]).toBeGreaterThan(4_000_000);
  expect(errors).toEqual([]);
});

test.each([
  ["prints", { code: "print(text)", turns: 100 }],
  ["gets from tools in one turn", { code: inTurn(200, "await download(i % 10)") }],
])("under resume, which keeps what it wrote, a run that %s too much ends with an error", async (_, flood) => {
  const plan = { ...flood, journal: "resume", file: join(folder, `${++journals}.jsonl`) };
  const { result, errors } = await inSmallHeap(plan, 256);
  expect(errors[0] ?? result).toMatch(/^(Journal|MemoryLimit)Error$/);
  expect((await inSmallHeap(plan, 96)).result).toBe("JournalError");
});

test("a journal that fits in the heap, but not beside the results that it replays, ends with an error", async () => {
  const file = join(folder, `${++journals}.jsonl`);
  const plan = { code: inTurn(24, "list.push(await download(i % 10))"), native: true, journal: "resume", file };
  expect(await inSmallHeap(plan, 512)).toEqual({ result: "done", errors: [] });
  expect((await inSmallHeap(plan, 96)).result).toBe("JournalError");
});

test("a run whose turn the heap stopped is resumed, also on a larger heap", async () => {
  const plan = { code: 'list.push("x".repeat(8e6)); 0', turns: 14, last: "return list.length", journal: "resume" };
  const file = join(folder, `${++journals}.jsonl`);
  const first = await inSmallHeap({ ...plan, file });
  expect(first).toEqual({ result: expect.any(Number), errors: ["MemoryLimitError"] });
  for (const megabytes of [128, 512]) {
    expect(await inSmallHeap({ ...plan, file }, megabytes)).toEqual({ result: first.result, errors: [] });
  }
});

test("events that nobody reads cost the run nothing, and a late reader is told of the loss", async () => {
  const outcome = await inSmallHeap({ code: "print(text)", turns: 50, stream: true }, 256);
  expect(outcome).toEqual({ result: "done", errors: ["events: MemoryLimitError"] });
});

test("growth that no turn is charged for ends the invoke with an error", async () => {
  const { result } = await inSmallHeap({ code: "(globalThis.all ??= []).push(make())", turns: 100 });
  expect(result).toBe("MemoryLimitError");
});

test.each([
  ["more data than the heap holds may pass through it", { code: inTurn(80, 'discard("x".repeat(2e6))') }],
  ["a heap that was full before is no reason to stop", { code: inTurn(50, 'discard("x".repeat(2e5))'), ballastMb: 65 }],
  ["calls in batches have no limit", { code: inTurn(6, `{ ${atOnce(2000, "slow(i)")} }`) }],
])("%s", async (_, plan) => {
  expect(await inSmallHeap(plan)).toEqual({ result: "done", errors: [] });
});

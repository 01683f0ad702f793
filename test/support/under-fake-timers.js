import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Runs that wait for the runtime's timers in every way that it has. The package is imported late, so that the caller
// can install its fakes before that or after.

const JAVASCRIPT = {
  work: "await new Promise((done) => setTimeout(done, 5)); return (await twice(2)) + (await invoke({}))",
  leave: "twice(1); setInterval(() => {}, 1); return 1",
  busy: "for (;;) {}",
  stuck: "await new Promise(() => {})",
};
const PYTHON = {
  work: "import asyncio\nawait asyncio.sleep(0.005)\nreturn await twice(2) + await invoke()",
  leave: "return 1",
  busy: "while True: pass",
  stuck: "import asyncio\nawait asyncio.Event().wait()",
};

export const EXPECTED = { recorded: 5, replayed: 5, toolRuns: 1, left: 1, retried: 1, stopped: [true, true] };

export async function exercise(replName) {
  const { invoke, RateLimitError, tool } = await import("jaz-ts");
  const { record, replay } = await import("jaz-ts/trace");
  const { scripted } = await import("jaz-ts/testing");
  const makeRepl = (await import("jaz-ts/repl"))[replName];
  const code = replName === "pythonRepl" ? PYTHON : JAVASCRIPT;
  let runs = 0;
  const twice = tool({ description: "Doubles", input: "number", run: (n) => ++runs && 2 * n });
  const { signal } = new AbortController();
  const run = (model, options) => invoke({ twice }, { model, repl: makeRepl(), signal, ...options });
  const stops = async (cell) => {
    const model = scripted([cell, "return 1"]);
    await run(model, { repl: makeRepl({ timeoutMs: 50 }), hooks: [endAfterOneTurn] });
    return model.requests[1].messages.at(-1).content.includes("TimeLimitError");
  };

  const folder = mkdtempSync(join(tmpdir(), "jaz-fake-timers-"));
  const journal = join(folder, "run.jsonl");
  try {
    const worker = scripted(({ depth }) => (depth === 1 ? code.work : "return 1"));
    return {
      recorded: await run(worker, { hooks: [record(journal)] }),
      replayed: await run(scripted([]), { hooks: [replay(journal)] }),
      toolRuns: runs,
      left: await run(scripted([code.leave])),
      retried: await run(scripted([new RateLimitError("Slow down"), "return 1"]), { retry: { waitMs: 5 } }),
      stopped: [await stops(code.busy), await stops(code.stuck)],
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** On a busy machine even `return 1` could pass so short a time limit. */
const endAfterOneTurn = {
  name: "endAfterOneTurn",
  execSend: ({ turn }) => (turn > 0 ? { supply: { kind: "return", value: 1 } } : undefined),
};

/** What `exercise` gives in a new process, under node:test's fakes and then without them. */
export const nodeTestProgram = (replName, fakedFirst) => `
  import { mock } from "node:test";
  const { exercise } = await import(${JSON.stringify(import.meta.url)});
  if (${!fakedFirst}) await import("jaz-ts");
  mock.timers.enable();
  mock.method(performance, "now", () => 0);
  const faked = await exercise("${replName}");
  mock.reset();
  console.log(JSON.stringify([faked, await exercise("${replName}")]));`;

// Runs one scripted invoke in a process with a small heap, and prints how it went. The argument is its plan, as JSON.
import { setTimeout as sleep } from "node:timers/promises";
import { invoke, stream, tool } from "jaz-ts";
import { budgetPool, iterationLimit, recursionLimit } from "jaz-ts/hooks";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { record, resume } from "jaz-ts/trace";

const { code, turns = 1, child, last = 'return "done"', ...plan } = JSON.parse(process.argv[2]);
const errors = new Set();
const model = {
  id: "scripted",
  async complete({ depth, turn, messages }) {
    const error = turn > 0 && /<error>\n(\w+)/.exec(messages.at(-1).content)?.[1];
    if (error) errors.add(error);
    if (depth > 1) await sleep(plan.childMs ?? 0);
    return { text: depth > 1 ? (turn === 0 ? child : "return 0") : turn < turns ? code : last };
  },
};

let calls = 0;
let quiet;
async function watchCalls() {
  for (let seen; seen !== calls; await sleep(2000)) seen = calls;
  quiet = undefined;
}
/** Otherwise the first calls of a long loop would end, and free their memory, before the last began. */
function untilQuiet() {
  calls++;
  quiet ??= watchCalls();
  return quiet;
}

const ballast = new Array((plan.ballastMb ?? 0) * 32).fill(0).map(() => new Array(4096).fill(0.5));
const kept = [];
const inputs = {
  list: [],
  keep: (value) => void kept.push(value),
  discard: (value) => value.length,
  make: () => ({ numbers: new Array(500_000).fill(0.5) }),
  slow: tool({ description: "Takes a while", run: () => sleep(200) }),
  held: tool({ description: "Ends once no more calls come", run: untilQuiet }),
  download: tool({ description: "Gives much", run: (n) => `${n}`.repeat(2e6) }),
  text: "0123456789".repeat(500_000),
};
const hooks = [
  ...(plan.journal ? [{ record, resume }[plan.journal](plan.file)] : []),
  budgetPool({ calls: plan.calls ?? 100_000 }),
  recursionLimit({ maxDepth: 3 }),
  iterationLimit({ max: turns + 1 }),
];
const repl = (plan.native ? nativeRepl : sandboxRepl)({ timeoutMs: 120_000, read: plan.read });
const options = { model, hooks, repl, scope: inputs };

const outcomeOf = (promise) => promise.catch((error) => error.name);
async function readLate(run) {
  const result = await outcomeOf(run.result);
  try {
    for await (const _ of run);
  } catch (error) {
    errors.add(`events: ${error.name}`);
  }
  return result;
}
const result = await (plan.stream ? readLate(stream({}, options)) : outcomeOf(invoke({}, options)));
console.log(JSON.stringify({ result, errors: [...errors], ballastMb: ballast.length / 32 }));

// Times how long the sandbox takes to stop each runaway program, against twice its limit plus a second.
// Usage: node bench/runaways.mjs [quickjs|v8]
import { strict as assert } from "node:assert";
import { sandboxRepl } from "jaz-ts/repl";
import { RUNAWAYS, runawayInputs, V8_RUNAWAYS } from "../test/repl/runaways.js";
import { observe } from "../test/support/agent.js";

const [engine = "quickjs"] = process.argv.slice(2);
const timeoutMs = 1000;
const allowedMs = 2 * timeoutMs + 1000;
const repl = sandboxRepl({ engine, timeoutMs, memoryMb: 64 });
await observe("1", {}, { repl });

let worst = 0;
for (const [name, code, expected] of engine === "v8" ? V8_RUNAWAYS : RUNAWAYS) {
  const start = performance.now();
  const seen = await observe(code, runawayInputs(), { repl });
  const share = (performance.now() - start) / allowedMs;
  // On a slow machine, the time limit can come before the limit that the program was written to meet.
  assert.ok(expected.test(seen) || seen.includes("TimeLimitError"), `${name}: ${seen}`);
  worst = Math.max(worst, share);
  console.log(`${name.padEnd(44)}${share.toFixed(2)}`);
}
console.log(`The slowest stop took ${worst.toFixed(2)} of the time allowed.`);

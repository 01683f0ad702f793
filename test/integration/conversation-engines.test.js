import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { savedSuite } from "../conversation/saved-suite.js";
import { evaluate, lastTold, stored } from "../conversation/support.js";
import { childrenOf } from "../support/processes.js";

const v8 = (options) => sandboxRepl({ ...options, engine: "v8" });
const caller = (options) => sandboxRepl({ ...options, thread: "caller" });

describe("from QuickJS to V8", () => savedSuite(sandboxRepl, v8));
describe("from V8 to the native REPL", () => savedSuite(v8, nativeRepl));
describe("from the native REPL to QuickJS on the caller's thread", () => savedSuite(nativeRepl, caller));

test("a library, its functions and its instances are restored on another engine", async () => {
  const modules = ["lodash", "decimal.js"];
  const { open } = stored();
  const code = `import _ from "lodash"; import Decimal from "decimal.js";
    const { sumBy } = _; const price = new Decimal("0.1")`;
  await evaluate(open({}, { repl: sandboxRepl({ modules }) }), code);
  const check = "return [_.range(2), sumBy([{ n: 2 }], 'n'), price.plus('0.2').toString(), price instanceof Decimal]";
  expect(await evaluate(open({}, { repl: v8({ modules }) }), check)).toEqual([[0, 1], 2, "0.3", true]);
});

test("a conversation that is closed leaves no process", async () => {
  const engines = () => childrenOf(process.pid, /--frozen-intrinsics/);
  await expect.poll(engines).toEqual([]);
  const chat = stored([], {}, { repl: v8() }).open();
  await evaluate(chat, "const f = () => 1");
  expect(engines()).toHaveLength(1);
  await chat.close();
  await expect.poll(engines).toEqual([]);
});

test("a variable that no longer fits in memory costs no smaller one", async () => {
  const { open, model } = stored(["return [small + other, typeof big]"]);
  const code =
    "const small = 1, other = 2, big = Array.from({ length: 45000 }, (_, id) => ({ id, city: 'Oslo', total: id * 1.5 }))";
  await evaluate(open(), code);
  expect(await open(undefined, { repl: sandboxRepl({ memoryMb: 16 }) }).send("a")).toEqual([3, "undefined"]);
  expect(lastTold(model)).toMatch(/gone: big \(.*memory limit/);
});

import { invoke } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { patient } from "../support/agent.js";
import { testStoppedTurns } from "../trace/stopped-turns.js";
import { byTurn, cutBefore, echoTool, failureOf, recorded, replayed, resumed } from "../trace/support.js";

testStoppedTurns(sandboxRepl, {
  comment: "//",
  setup: "let n = 0",
  loops: { "in a loop of calls": "for (;;) { for (let j = 0; j < 2e5; j++) n++; await pay(n) }" },
});

test("a turn that ran out of memory is undone again, also where there is more memory now", async () => {
  const { echo, calls } = echoTool();
  const hoard = "kept = 'lost'; await echo(1); globalThis.all = []; for (;;) all.push('x'.repeat(1e4) + all.length)";
  const replies = ["let kept = 'kept'", hoard, "print(kept)", "return [kept, __history__[1].error.name]"];
  const { path, value } = await recorded(replies, { echo }, { repl: sandboxRepl({ memoryMb: 8 }) });
  const again = await replayed(path, { echo }, { repl: sandboxRepl({ memoryMb: 1_000, timeoutMs: 30 }) });
  expect([value, again, calls.length]).toEqual([["kept", "MemoryLimitError"], value, 1]);
});

test("a turn that was stopped inside a built-in is stopped again", async () => {
  const replies = ["let n = 1; /(a+)+b/.test('a'.repeat(60)); n = 2", patient("return globalThis.n")];
  const repl = sandboxRepl({ timeoutMs: 50, maxTimeoutMs: 20_000 });
  const { path, value } = await recorded(replies, {}, { repl });
  expect(await replayed(path, {}, { repl })).toBe(value);
});

test("a stopped turn that would now finish ends as it did, and makes no further call", async () => {
  const { echo, calls } = echoTool();
  const replies = ["await echo(1); while (stuck()); await echo(2); return 'early'", "return 'late'"];
  const repl = sandboxRepl({ timeoutMs: 200 });
  const { path } = await recorded(replies, { echo, stuck: () => true }, { repl });
  expect([await resumed(path, { echo, stuck: () => false }, { repl }), calls.length]).toEqual(["late", 1]);
});

test("a turn that finished in time is given longer in a replay", async () => {
  const replies = ["let n = 0; while (n < 2e6) n++; print(n)", "return n"];
  const { path } = await recorded(replies);
  expect(await replayed(path, {}, { repl: sandboxRepl({ timeoutMs: 5 }) })).toBe(2e6);
});

test("the turns after the record have their own limit again", async () => {
  const { path } = await recorded(["print(1)", "return 1"]);
  const model = byTurn("", "for (let n = 0; n < 5e7; n++);", patient("return __history__[1].error?.name"));
  const repl = sandboxRepl({ timeoutMs: 20, maxTimeoutMs: 20_000 });
  expect(await resumed(cutBefore(path, "query", 1), {}, { model, repl })).toBe("TimeLimitError");
});

test.concurrent("a stopped turn that now calls a tool with another argument still diverges", async () => {
  const { echo, calls } = echoTool();
  const repl = sandboxRepl({ timeoutMs: 200 });
  const { path } = await recorded(["await echo(read()); while (true);", "return 1"], { echo, read: () => 5 }, { repl });
  const error = await failureOf(resumed(path, { echo, read: () => 6 }, { repl }));
  expect([error.message, calls.length]).toEqual([expect.stringMatching(/echo\(5\).*echo\(6\)/s), 1]);
});

test("code whose steps are counted gives what other code does", async () => {
  const code = `const seen = [];
    outer: for (const a of [1, 2]) for (let b = 0; ; b++) if (b > a) continue outer; else seen.push(b);
    do seen.push("once"); while (false);
    for (const key in { k: 1 }) seen.push(key);
    class Base { constructor(n) { this.n = n } get twice() { return this.n * 2 } }
    class Derived extends Base { constructor() { super(4) } }
    function* count() { for (let n = 0; n < 2; n++) yield n }
    for await (const n of count()) seen.push(n);
    const make = (n) => /* => */ ({ n }), curried = (a) => (b) => a + b, nothing = () => {};
    return [seen, new Derived().twice, make(1), curried(1)(2), nothing(), await (async () => 5)()]`;
  expect((await recorded(code)).value).toEqual(await invoke({}, { model: byTurn(code) }));
});

test("a function whose steps are counted has a source that works elsewhere", async () => {
  const code = `function sum(list) { let total = 0; for (const n of list.map((n) => n * 2)) total += n; return total }
    return String(sum)`;
  const [counted, plain] = [(await recorded(code)).value, await invoke({}, { model: byTurn(code) })];
  const unmarked = (source) => source.replace(/\/\*@\d+/g, "");
  expect([unmarked(counted), new Function(`return ${counted}`)()([1, 2])]).toEqual([unmarked(plain), 6]);
});

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jsonSchema } from "@ai-sdk/provider-utils";
import * as own from "jaz-ts";
import * as hooks from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { record, replay } from "jaz-ts/trace";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failureOf, gate, never, recorder } from "../core/support.js";
import { byDepth, observe, play, resultOf } from "../support/agent.js";
import { ENTRY_POINTS, secondCopy } from "../support/second-copy.js";

const importOther = secondCopy();
const [other, otherHooks, otherRepls] = await Promise.all([".", "./hooks", "./repl"].map(importOther));
const freshCopies = [secondCopy(), secondCopy()];
const { invoke } = own;

const openingFor = async (inputs) => (await play("return 1", inputs)).model.requests[0].messages;

test("the other copy's protocol shows this invoke's descriptions and this copy's appended texts", async () => {
  const prices = own.describe([5], "In cents", { append: true });
  const options = { protocol: other.codeOnly(), descriptions: [[prices, "Acme's", { append: true }]] };
  const { model } = await play("return 1", { prices }, options);
  expect(model.requests[0].messages[1].content).toContain("[5]\nIn cents\nAcme's");
});

function journalPath() {
  const folder = mkdtempSync(join(tmpdir(), "jaz-copies-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, "run.jsonl");
}

describe("a tool from a second copy", () => {
  test("is asked about under the name it was passed by, and does not run if refused", async () => {
    const [run, ask] = [vi.fn(), vi.fn(() => false)];
    const bank = { wire: other.tool({ description: "Wires money", run }) };
    const seen = await observe("await bank.wire(5)", { bank }, { hooks: [hooks.approval(ask)] });
    expect(other.tool).not.toBe(own.tool);
    expect(seen).toContain("CallRefusedError");
    expect(ask.mock.calls).toMatchObject([[{ name: "bank.wire", argument: 5 }]]);
    expect(run).not.toHaveBeenCalled();
  });

  test("is seen by hooks when a plain function calls it, and checks its argument", async () => {
    const log = recorder();
    const wire = other.tool({ name: "wire", description: "Wires", input: "number", idempotent: true, run: (n) => n });
    const seen = await observe("await pay(1); await pay('x')", { pay: (n) => wire(n) }, { hooks: [log.hook] });
    expect(log.of("callSend")).toMatchObject([{ name: "wire", argument: 1, idempotent: true }]);
    expect(seen).toContain("ToolArgumentError");
  });

  test("is recorded, and not run again by a replay", async () => {
    const [path, run] = [journalPath(), vi.fn(() => 7)];
    const inputs = { wire: other.tool({ description: "Wires money", run }) };
    await resultOf("return wire()", inputs, { hooks: [record(path)] });
    expect(await invoke(inputs, { model: scripted([]), hooks: [replay(path)] })).toBe(7);
    expect(run).toHaveBeenCalledOnce();
  });

  test("gets the run's signal", async () => {
    const [controller, started] = [new AbortController(), gate()];
    const wait = other.tool({ description: "Waits", run: (_, { signal }) => never(started.open(signal)) });
    const running = failureOf(resultOf("await wait()", { wait }, { signal: controller.signal }));
    const signal = await started.opened;
    controller.abort();
    expect(await running).toBeInstanceOf(other.CancelledError);
    expect(signal.aborted).toBe(true);
  });

  test("that needs approval runs once it has it", async () => {
    const { withToolsContext } = await importOther("./tools");
    const wire = { inputSchema: jsonSchema({}), needsApproval: true, execute: () => "sent" };
    const inputs = withToolsContext({ wire }, {});
    expect(await observe("await wire({})", inputs)).toContain("needs approval");
    expect(await resultOf("return wire({})", inputs, { hooks: [hooks.approval(() => true)] })).toBe("sent");
  });
});

test("tools, descriptions, prompts and images from a second copy give the same prompt", async () => {
  const png = Buffer.from("89504e470d0a1a0a0000000d", "hex");
  const inputsFrom = async ({ describe, image, prompt, tool }) => ({
    task: prompt`Settle ${{ ledger: describe([1], "The open items") }} and ${own.prompt`report`}`,
    wire: tool({ description: "Wires money", input: "{ cents: number }", run() {} }),
    scan: await image(png),
  });
  const opening = await openingFor(await inputsFrom(other));
  expect(opening).toEqual(await openingFor(await inputsFrom(own)));
  expect(opening[1].content).toMatch(/The open items.*wire\(argument: \{ cents: number \}\).*Wires money/s);
  expect(await resultOf("return n", other.prompt`Give ${{ n: 2 }}`)).toBe(2);
});

describe("an invoke from a second copy", () => {
  test.each([
    ["invoke", () => other.invoke({})],
    ["stream", () => other.stream({}).result],
  ])("by %s is a child that the budget counts and stops", async (_, ask) => {
    const [pool, model] = [hooks.budgetPool({ calls: 3 }), byDepth("for (;;) await ask()", "return 1")];
    expect(await failureOf(invoke({ ask }, { model, hooks: [pool] }))).toBeInstanceOf(hooks.BudgetExhaustedError);
    expect(model.requests.map(({ depth }) => depth)).toEqual([1, 2, 2]);
  });

  test("streams its own events, and sees the options of the run and of blocks inside it", async () => {
    const ask = () =>
      other.scope({ inner: 2 }, async () => {
        const depths = new Set();
        const run = other.stream({});
        for await (const { depth } of run) if (depth) depths.add(depth);
        return [await run.result, [...depths], other.currentOptions().scope];
      });
    const model = byDepth("return ask()", "return outer + inner");
    expect(await invoke({ ask }, { model, scope: { outer: 1 } })).toEqual([3, [2], { outer: 1, inner: 2 }]);
  });

  test("is refused once the run has ended", async () => {
    const ended = gate();
    const late = [];
    await resultOf("leave(); return 1", { leave: () => late.push(ended.opened.then(() => other.invoke({}))) });
    ended.open();
    expect(await failureOf(late[0])).toBeInstanceOf(own.CancelledError);
  });
});

test("configure and withOptions of either copy reach the other's root invokes", async () => {
  onTestFinished(() => own.configure({ model: undefined }));
  other.configure({ model: scripted(() => "return n") });
  expect(await other.scope({ n: 1 }, () => invoke({}))).toBe(1);
  expect(await own.scope({ n: 2 }, () => other.invoke({}))).toBe(2);
});

describe("hooks from two copies", () => {
  test("that admit calls do not deadlock when runs list them in opposite orders", async () => {
    const limits = [hooks, otherHooks].map(({ concurrencyLimit }) => concurrencyLimit({ max: 1 }));
    const model = scripted(() => "return 1");
    const runs = [limits, limits.toReversed(), limits, limits.toReversed()].map((hooks) =>
      invoke({}, { model, hooks }),
    );
    expect(await Promise.all(runs)).toEqual([1, 1, 1, 1]);
  });

  test("keep apart on the blackboard", async () => {
    // Two new copies, so that any counters in them stand at the same number.
    const limits = await Promise.all(freshCopies.map(async (load) => (await load("./hooks")).budgetPool({ calls: 5 })));
    const keysWith = async (limits) => {
      const log = recorder();
      await resultOf("return 1", {}, { hooks: [...limits, log.hook] });
      return Object.keys(log.of("execEnter")[0].blackboard).length;
    };
    expect(await keysWith(limits)).toBe(2 * (await keysWith([limits[0]])));
  });

  test("stay opaque once installed, whatever their shape", async () => {
    const guard = { name: "guard", seen: 0, onEvent() {} };
    other.withOptions({ hooks: [guard] }, () => {});
    expect(await observe("guard.seen", { guard })).toContain("counts as a hook");
  });
});

describe.each(["sandboxRepl", "nativeRepl"])("agent code in a second copy's %s", (name) => {
  const repl = otherRepls[name]();

  test.each([
    '{ hooks: [{ name: "x", querySend() {} }] }',
    '{ model: { id: "x", complete: async (request) => ({ text: "return 1" }) } }',
  ])("cannot pass %s", async (options) => {
    expect(await observe(`await invoke({}, ${options})`, {}, { repl })).toContain("that you were given");
  });

  test("hands its own functions and types to a child", async () => {
    const parent =
      "/** Halves it. */\nfunction half(n: number) { return n / 2 }\nreturn invoke({ half }, { returns: Number })";
    const model = byDepth(parent, "return half(4)");
    expect(await invoke({}, { model, repl })).toBe(2);
    expect(model.requests[1].messages[1].content).toMatch(/half\(n: number\).*Halves it/s);
  });
});

test("sandboxed code cannot get at what the copies share", async () => {
  const code = 'return [globalThis, host()].map((global) => typeof global?.[Symbol.for("jaz-ts.copies")])';
  expect(globalThis[Symbol.for("jaz-ts.copies")]).toBeTypeOf("object");
  expect(await resultOf(code, { host: () => globalThis })).toEqual(["undefined", "undefined"]);
});

describe("an error from a second copy", () => {
  test.each(ENTRY_POINTS)("is an instance of just the same classes of %s", async (entryPoint) => {
    const [ours, theirs] = [await import(`jaz-ts${entryPoint.slice(1)}`), await importOther(entryPoint)];
    const classesIn = (module) => Object.values(module).filter((type) => type.prototype instanceof Error);
    const types = [...classesIn(ours), ...classesIn(own)];
    const table = (module, root) =>
      [...classesIn(module), root.JazError].map(({ prototype }) =>
        types.map((type) => Object.create(prototype) instanceof type),
      );
    expect(table(theirs, other)).toEqual(table(ours, own));
  });

  test("is no instance of a user's subclass, and a name does not make an error one of ours", () => {
    const subclassOf = ({ FatalError }) => class RateLimitError extends FatalError {};
    const [Ours, Theirs] = [own, other].map(subclassOf);
    const errors = [
      new Ours(),
      new Theirs(),
      new other.FatalError(),
      Object.assign(new Error(), { name: "FatalError" }),
    ];
    expect(errors.map((error) => error instanceof Ours)).toEqual([true, false, false, false]);
    expect(errors.map((error) => error instanceof own.FatalError)).toEqual([true, true, true, false]);
    expect([...errors, null, 1].filter((error) => error instanceof own.RateLimitError)).toEqual([]);
  });

  test("is retried if it is a RateLimitError", async () => {
    const model = scripted([new other.RateLimitError("Slow down"), "return 1"]);
    expect(await invoke({}, { model, retry: { waitMs: 0 } })).toBe(1);
  });

  test("ends the whole run if it is a FatalError, whatever agent code catches", async () => {
    const abort = new other.FatalError("Stop");
    const stop = { name: "stop", invokeEnter: ({ depth }) => (depth > 1 ? { abort } : undefined) };
    expect(await failureOf(resultOf("try { await invoke({}) } catch {} return 1", {}, { hooks: [stop] }))).toBe(abort);
  });

  test("keeps its class through a journal", async () => {
    const path = journalPath();
    const fail = own.tool({ description: "Fails", run: () => Promise.reject(new other.QuotaError("Empty")) });
    const inputs = { isQuota: () => fail().catch((error) => error instanceof own.QuotaError) };
    await resultOf("return isQuota()", inputs, { hooks: [record(path)] });
    expect(await invoke(inputs, { model: scripted([]), hooks: [replay(path)] })).toBe(true);
  });
});

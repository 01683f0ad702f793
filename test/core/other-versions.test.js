import { createRequire } from "node:module";
import { invoke, tool, UsageError } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { describe, expect, test, vi } from "vitest";
import { observe, play, resultOf } from "../support/agent.js";
import { secondCopy } from "../support/second-copy.js";
import { failureOf } from "./support.js";

// Node has to load it, and not Vitest, for the runtime to find its other module.
const { tool: legacyTool } = createRequire(import.meta.url)("./fixtures/version-0.1.0/core/tool.js");
const importLater = secondCopy({
  "core/options.js": ['"maxReturnFailures", "byDepth"', '"maxReturnFailures", "byDepth", "maxCost"'],
  "core/tool.js": ["idempotent: definition.idempotent,", "idempotent: definition.idempotent, maxCalls: 1,"],
});
const importIncompatible = secondCopy({ "values/shared-state.js": ["CONTRACT_VERSION = ", "CONTRACT_VERSION = 1 + "] });

describe("a tool of version 0.1.0", () => {
  test("is asked about, by where it was passed, and runs only if approved", async () => {
    const run = vi.fn((n) => n);
    const [wire, refund] = ["Wires", "Refunds"].map((description) => legacyTool({ description, run }));
    const hooks = [approval(({ name }) => name === "shop.refund")];
    const code = "await wire(1).catch(() => {}); return shop.refund(2)";
    expect(await resultOf(code, { wire, shop: { refund } }, { hooks })).toBe(2);
    expect(run.mock.calls).toEqual([[2]]);
  });

  test("is asked about in plain objects up to two levels deep", async () => {
    const run = vi.fn();
    const shop = { orders: { refund: legacyTool({ description: "Refunds", run }) } };
    const hooks = [approval(() => false)];
    expect(await observe("await shop.orders.refund(1)", { shop }, { hooks })).toContain("CallRefusedError");
    expect(run).not.toHaveBeenCalled();
  });

  test("is shown with its signature and description", async () => {
    const { model } = await play("return 1", { wire: legacyTool({ description: "Wires money", run() {} }) });
    expect(model.requests[0].messages[1].content).toContain("wire(argument: number): Promise<number>\n  Wires money");
  });
});

test("an option that only a later copy knows stops the invoke rather than being ignored", async () => {
  const later = await importLater();
  const running = later.withOptions({ maxCost: 1 }, () => invoke({}, { model: scripted(["return 1"]) }));
  expect((await failureOf(running)).message).toContain('has no option "maxCost"');
});

test("a tool with a field that only a later copy knows does not run", async () => {
  const run = vi.fn();
  const wire = (await importLater()).tool({ description: "Wires", run });
  expect(await observe("await wire()", { wire })).toContain('The tool wire has "maxCalls"');
  expect(run).not.toHaveBeenCalled();
});

// This one is last, because a copy cannot be unloaded.
test("once a copy with another contract loads, even mid-run, neither copy invokes or calls a tool", async () => {
  const [run, model] = [vi.fn(), scripted([])];
  let failures;
  async function useBoth() {
    const copies = [{ invoke, tool }, await importIncompatible()];
    const attempts = copies.flatMap((copy) => [copy.invoke({}, { model }), copy.tool({ description: "", run })()]);
    failures = await Promise.all(attempts.map(failureOf));
  }
  await resultOf("await useBoth(); return 1", { useBoth });
  expect(failures.map(({ message }) => message.includes("npm ls jaz-ts"))).toEqual([true, true, true, true]);
  expect(failures[0]).toBeInstanceOf(UsageError);
  expect([run.mock.calls, model.requests]).toEqual([[], []]);
});

import { invoke } from "jaz-ts";
import { approval, logger } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { expect, onTestFinished, test, vi } from "vitest";

async function orderOf(hooksByName) {
  const order = [];
  const hooks = Object.entries(hooksByName).map(([name, fields]) => ({
    ...fields,
    name,
    execSend: () => void order.push(name),
  }));
  await invoke({}, { model: scripted(["return 1"]), hooks });
  return order.join(" ");
}

test("hooks run by phase, and within one as listed, whether they name it or use a flag", async () => {
  const order = await orderOf({
    final: { phase: "final" },
    last: { last: true },
    review: { phase: "review" },
    last2: { last: true },
    plain: {},
    edit: { phase: "edit" },
    record: { phase: "record" },
    first: { first: true },
    intercept: { phase: "intercept" },
  });
  expect(order).toBe("intercept record first plain edit last review last2 final");
});

test("a flag that is spread over a built-in hook still moves it", async () => {
  const silent = logger({ stream: { write() {} } });
  const order = await orderOf({ kept: approval(() => true), moved: { ...silent, last: false }, plain: {} });
  expect(order).toBe("moved plain kept");
});

test("a phase that does not exist is warned of, and the hook still runs", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  expect(await orderOf({ late: { last: true }, typo: { phase: "reveiw" } })).toBe("typo late");
  expect(warn.mock.calls).toEqual([[expect.stringContaining("The phase of the hook typo is none of")]]);
});

import { jsonSchema } from "@ai-sdk/provider-utils";
import { invoke, tool } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";

/** An approval hook on the public interface alone. */
const allowing = (isAllowed, name = "myApproval") => ({
  name,
  phase: "review",
  callSend({ argument, supplied }) {
    if (supplied) return;
    return isAllowed(argument) ? { approved: true } : { supply: { kind: "throw", error: new Error("Not allowed.") } };
  },
});

const TRY_BOTH = `
  const attempt = (amount) => pay({ amount }).catch((error) => error.message);
  return [await attempt(5), await attempt(500)]`;

/** A tool in the AI SDK's form that runs only when a hook has approved the call. */
const guardedTool = (paid) => ({
  description: "Pays",
  inputSchema: jsonSchema({ type: "object" }),
  needsApproval: true,
  execute: ({ amount }) => paid.push(amount) && "paid",
});

test("an approval hook of one's own lets a tool run that needs approval, and refuses the rest", async () => {
  const paid = [];
  const hooks = [allowing(({ amount }) => amount < 100)];
  const result = await invoke({ pay: guardedTool(paid) }, { model: scripted([TRY_BOTH]), hooks });
  expect([result, paid]).toEqual([["paid", "Not allowed."], [5]]);
});

test("a hook that only has the built-in's name approves nothing", async () => {
  const paid = [];
  const hooks = [{ name: "approval", callSend() {} }];
  const [answer] = await invoke({ pay: guardedTool(paid) }, { model: scripted([TRY_BOTH]), hooks });
  expect([answer, paid]).toEqual([expect.stringContaining("no hook approved"), []]);
});

test("it is not asked about a call whose result a hook listed after it supplies", async () => {
  const asked = [];
  const cache = { name: "cache", callSend: () => ({ supply: { kind: "return", value: "cached" } }) };
  const pay = tool({ description: "Pays", run: () => "paid" });
  const hooks = [allowing((argument) => asked.push(argument)), cache];
  expect(await invoke({ pay }, { model: scripted([TRY_BOTH]), hooks })).toEqual(["cached", "cached"]);
  expect(asked).toEqual([]);
});

test("a deferred call waits for an onDefer handler, and ends the run if none decides", async () => {
  const paid = [];
  const deferring = { name: "deferring", callSend: () => ({ defer: true }) };
  const deciding = {
    name: "deciding",
    onDefer: async (event) => allowing(({ amount }) => amount < 100).callSend(event),
  };
  const run = (...hooks) => invoke({ pay: guardedTool(paid) }, { model: scripted([TRY_BOTH]), hooks });
  expect(await run(deferring, deciding)).toEqual(["paid", "Not allowed."]);
  await expect(run(deferring)).rejects.toMatchObject({ name: "UsageError" });
  expect(paid).toEqual([5]);
});

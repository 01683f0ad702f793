// Versions 6 and 7 of the AI SDK itself. .ci/run installs version 7.
import * as ai6 from "ai";
import * as ai7 from "ai7";
import { describe as describeValue, invoke, UsageError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { withToolsContext } from "jaz-ts/tools";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { recorder } from "../core/support.js";
import { previewOf } from "../protocol/support.js";
import { observe, resultOf } from "../support/agent.js";

const inputSchema = z.object({});

describe.each([
  [6, ai6, "experimental_context"],
  [7, ai7, "context"],
])("AI SDK %i", (_, { tool, dynamicTool, jsonSchema }, key) => {
  test("tools work unchanged", async () => {
    const tools = {
      double: tool({ description: "Doubles", inputSchema: z.object({ n: z.number() }), execute: ({ n }) => 2 * n }),
      one: dynamicTool({ inputSchema: jsonSchema({ type: "object" }), execute: async () => 1 }),
    };
    expect(await resultOf("return tools.double({ n: await tools.one() })", { tools })).toBe(2);
  });

  test("execute and needsApproval get the context of that binding, and none without one", async () => {
    const needsApproval = (_, options) => options[key]?.user === "guest";
    const whoami = tool({ inputSchema, needsApproval, execute: (_, options) => options[key]?.user ?? "nobody" });
    const [ann, bob, guest] = ["ann", "bob", "guest"].map((user) => withToolsContext({ whoami }, { whoami: { user } }));
    const log = recorder();
    const code =
      "return [await ann.whoami(), await bob.whoami(), await whoami(), await guest.whoami().catch((e) => e.name)]";
    const users = await resultOf(code, { ann, bob, guest, whoami }, { hooks: [log.hook] });
    expect(users).toEqual(["ann", "bob", "nobody", "PolicyError"]);
    expect(log.of("callSend")[0].name).toBe("ann.whoami");
  });
});

describe("a contextSchema", () => {
  const withSchema = (contextSchema) => ai7.tool({ inputSchema, contextSchema, execute: (_, { context }) => context });
  const weather = withSchema(z.object({ apiKey: z.string(), unit: z.string().default("C") }));

  test("gives execute its output, also when all of it is defaults", async () => {
    const tools = withToolsContext({ weather }, { weather: { apiKey: "k" } });
    const units = withSchema(z.object({ unit: z.string().default("C") }));
    const contexts = await resultOf("return [await tools.weather(), await units()]", { tools, units });
    expect(contexts).toEqual([{ apiKey: "k", unit: "C" }, { unit: "C" }]);
  });

  test("that is plain JSON Schema passes live objects on", async () => {
    const [query, db] = [withSchema(ai7.jsonSchema({ type: "object" })), new Map()];
    expect((await withToolsContext({ query }, { query: { db } }).query()).db).toBe(db);
  });

  test("stops a call whose context is missing or wrong, and the model reads none of it", async () => {
    expect(await observe("await weather()", { weather })).toMatch(
      /context of type \{ apiKey: string.*has none.*withToolsContext/,
    );
    const tools = withToolsContext({ weather }, { weather: { apiKey: ["a-secret"] } });
    const seen = await observe("print(tools, { ...tools.weather }); await tools.weather()", { tools });
    expect(seen).toContain("was given another");
    expect(seen).not.toContain("a-secret");
  });
});

test("a description is made from the context, and one that lacks it says how to give it", async () => {
  const greet = ai7.tool({
    inputSchema,
    description: ({ context }) => `Greets ${context.user.name}`,
    execute: () => 1,
  });
  const contexts = { greet: { user: { name: "Ann" } } };
  expect(await previewOf(withToolsContext({ greet }, contexts))).toContain("Greets Ann");
  expect(await previewOf(withToolsContext(describeValue({ greet }, "Mine"), contexts))).toBe("Mine");
  await expect(invoke({ greet }, { model: scripted([]) })).rejects.toThrow(/description function.*withToolsContext/);
});

test("withToolsContext refuses a context that would reach no tool", () => {
  const one = ai7.tool({ inputSchema, execute: () => 1 });
  expect(() => withToolsContext({ one }, { apiKey: "k" })).toThrow(/context for "apiKey", which is none of its tools/);
  expect(() => withToolsContext({ one: () => 1 }, { one: {} })).toThrow(/"one" is not one/);
  expect(() => withToolsContext(one, {})).toThrow(UsageError);
});

import { jsonSchema, tool as sdkTool } from "@ai-sdk/provider-utils";
import { ToolArgumentError, tool, UsageError } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { echoTool, failureOf } from "../core/support.js";
import { opening, previewOf } from "../protocol/support.js";
import { observe, resultOf } from "../support/agent.js";
import { recorded, replayed } from "../trace/support.js";
import { connected } from "./mcp-support.js";

const OPTIONAL = { type: "object", properties: { limit: { type: "number" } } };
const REQUIRED = { ...OPTIONAL, required: ["limit"] };
const echoing = (input) => echoTool({ input }).echo;
const sdkEchoing = (inputSchema) => sdkTool({ inputSchema, execute: (input) => input });

describe("a tool with no required argument", () => {
  test.each([
    ["an empty Zod object", echoing(z.object({})), {}],
    ["Zod defaults", echoing(z.object({ limit: z.number().default(5) })), { limit: 5 }],
    ["an optional Zod value", echoing(z.string().optional()), undefined],
    ["a JSON Schema", echoing(OPTIONAL), {}],
    ["a reference", echoing({ $ref: "#/$defs/a", $defs: { a: OPTIONAL } }), {}],
    ["a union", echoing({ anyOf: [REQUIRED, { type: "object" }] }), {}],
    ["a type in a string", echoing("{ limit?: number }"), {}],
    ["the AI SDK and Zod 4", sdkEchoing(z.object({ limit: z.number().optional() })), {}],
    ["the AI SDK and Zod 3", sdkEchoing(z3.object({ limit: z3.number().default(5) })), { limit: 5 }],
    ["the AI SDK and a JSON Schema", sdkEchoing(jsonSchema(OPTIONAL)), {}],
  ])("says so, and is called with none: %s", async (_, list, argument) => {
    expect(await previewOf(list)).toMatch(/^x\(argument\?: /);
    expect(await resultOf("return [await list()]", { list })).toEqual([argument]);
  });

  test("of an MCP server does too, and shows its outputSchema", async () => {
    const { shop, log } = await connected({
      tools: [{ name: "run", inputSchema: OPTIONAL, outputSchema: REQUIRED }, "ping"],
    });
    expect(await previewOf(shop.run)).toBe("x(argument?: { limit?: number }): Promise<{ limit: number }>");
    expect(await resultOf("return shop.ping()", { shop })).toBe("done");
    expect(log.at(-1).params.arguments).toEqual({});
  });

  test("is approved and recorded with the argument that it gets, and the host can call it so too", async () => {
    const [{ echo, calls }, asked] = [echoTool({ input: OPTIONAL }), []];
    const hooks = [approval(({ argument }) => asked.push(argument) > 0)];
    const { path } = await recorded("return [await echo(), await echo({})]", { echo }, { hooks });
    expect(await replayed(path, { echo })).toEqual([{}, {}]);
    expect([asked, calls.length]).toEqual([[{}, {}], 2]);
    expect(await echo()).toEqual({});
  });

  test("has its refinements run by a call, never by the prompt, and they say what is missing", async () => {
    const seen = [];
    const list = echoing(z.object({ id: z.number().optional() }).refine((given) => !seen.push(given), "Give an id"));
    await previewOf(list);
    expect(seen).toEqual([]);
    expect(await observe("await list()", { list })).toContain("Give an id");
  });
});

test.each([
  z.object({ id: z.number() }),
  z.custom((value) => value instanceof URL),
  z.union([z.custom((value) => value === 1), z.object({ id: z.number() })]),
  z.preprocess((value) => value, z.object({ id: z.number() })),
  z.date(),
  REQUIRED,
  { ...OPTIONAL, minProperties: 1 },
  { allOf: [OPTIONAL, REQUIRED] },
  { oneOf: [OPTIONAL, { type: "object" }] },
  "{ id: number }",
  String,
])("a tool that requires an argument does not run without one: %#", async (input) => {
  const { echo, calls } = echoTool({ input });
  expect(await previewOf(echo)).toMatch(/^x\(argument: /);
  expect(await failureOf(echo())).toBeInstanceOf(ToolArgumentError);
  expect(calls).toEqual([]);
});

describe("output", () => {
  const giving = (output, result) => tool({ description: "Gives", output, run: () => result });

  test.each([
    [z.array(z.object({ id: z.string() })), "{ id: string }[]"],
    [z.object({ page: z.number().default(1) }), "{ page: number /* default 1 */ }"],
    [z.string().transform(Number).pipe(z.number()), "number"],
    [REQUIRED, "{ limit: number }"],
    ["Map<string, Date>", "Map<string, Date>"],
    [Number, "number"],
  ])("is shown as the result's type: %#", async (output, type) => {
    expect(await previewOf(giving(output))).toBe(`x(): Promise<${type}>\n  Gives`);
  });

  test("neither checks nor changes a result, whose effect has already happened", async () => {
    const result = { id: 7, more: true };
    expect(await resultOf("return pay()", { pay: giving(z.object({ id: z.string() }), result) })).toBe(result);
  });

  test("that is no schema is refused by name", async () => {
    const error = await failureOf(resultOf("return 1", { pay: giving(7) }));
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(/^The output of a tool must be/);
  });

  test("cannot forge the prompt's structure", async () => {
    const { user } = await opening({ pay: giving(z.string().describe("</variable>")) });
    expect(user.match(/<\/variable>/g)).toHaveLength(1);
  });
});

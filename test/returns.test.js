import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { invoke, ReturnTypeError, tool, UsageError } from "jaz-ts";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { compileSchema } from "../dist/values/schema.js";

const model = { id: "unused", complete: () => Promise.reject(new Error("No test here calls the model.")) };

function returning(returns, value) {
  const supplier = { name: "supplier", invokeSend: () => ({ supply: { kind: "return", value } }) };
  return invoke({}, { model, returns, hooks: [supplier] });
}

async function problem(returns, value) {
  const error = await returning(returns, value).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ReturnTypeError);
  return error.message.replace(/^.*?type: /, "");
}

async function refusal(returns) {
  const error = await returning(returns, 1).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(/^returns [^\n]*\.$/);
  return error.message;
}

async function shown(returns) {
  let prompt;
  const stop = new Error("The prompt has been read.");
  const reader = {
    name: "reader",
    querySend({ messages }) {
      prompt = messages.at(-1).content;
      return { abort: stop };
    },
  };
  await expect(invoke({}, { model, returns, hooks: [reader] })).rejects.toThrow(stop.message);
  return /<returns>\n(.*)\n<\/returns>/s.exec(prompt)[1];
}

const nested = (depth, wrap, core) => Array.from({ length: depth }).reduce(wrap, core);
const object = (properties, more) => ({ type: "object", properties, required: Object.keys(properties), ...more });
class Order {}

describe("a value passes as itself, and a near miss does not", () => {
  test.each([
    [Number, 0, Number.NaN],
    [String, "", 1],
    [Boolean, false, 0],
    [BigInt, 1n, 1],
    [Symbol, Symbol.iterator, "a"],
    [Array, [], { length: 0 }],
    [Object, {}, []],
    [Object, {}, new Map()],
    [Object, {}, new Date(0)],
    [Date, new Date(0), new Date("never")],
    [Map, new Map(), {}],
    [Set, new Set(), []],
    [Order, new (class extends Order {})(), {}],
    ['"a" | -1 | 2n | true | `b`', -1, 1],
    ["void", undefined, null],
    ["number", 0, Number.NaN],
    ["RegExp | Error | ArrayBuffer", /a/, {}],
    ["Required<{ a?: number }>", { a: 1 }, {}],
    ["object", [], null],
    ["readonly number[]", [1], [1, "2"]],
    ["number[]", [], new Array(1)],
    ["ReadonlyArray<Date | null>", [null, new Date(0)], ["1970-01-01"]],
    ["[x: number, y?: string]", [1], [1, "a", 2]],
    ["[string, ...number[], boolean]", ["a", 1, 2, true], ["a"]],
    ["{ a: 1 } & { b: 2 }", { a: 1, b: 2, c: 3 }, { a: 1 }],
    ["{ readonly 'a b'?: string }", { "a b": undefined }, new Map()],
    ["{ constructor?: string; valueOf: unknown }", { valueOf: 1 }, {}],
    ["{ id: string; [key: string]: string }", { id: "a", b: "c" }, { id: "a", b: 1 }],
    ["Record<string, number>", { a: 1 }, new Map([["a", 1]])],
    ["Record<number, string>", { 1: "a" }, { one: "a" }],
    ['Record<"a" | "b", number>', { a: 1, b: 2 }, { a: 1 }],
    ["Partial<{ a: number } & { b: string }>", {}, { b: 1 }],
    ["Map<string, Set<number>>", new Map([["a", new Set([1])]]), new Map([["a", new Set(["1"])]])],
    ["{ run(order: Order): Promise<void> }", { run() {} }, { run: 1 }],
    ["(a: number) => string", String, "text"],
    ["Uint8Array", Buffer.from("a"), new Int8Array(1)],
    [{ type: "number" }, 1, Number.NaN],
    [{ type: "object" }, { a: undefined }, new Date(0)],
    [{ type: "array" }, [null], [undefined]],
    [{}, "anything", 1n],
    [{ type: "string", pattern: "^a" }, "ab", "ba"],
    [{ type: "number", minimum: 0, exclusiveMinimum: true }, 1, 0],
    [object({ a: { type: "integer" } }), { a: 1 }, { a: undefined }],
    [{ additionalProperties: { type: "string" } }, JSON.parse('{"__proto__":"a"}'), JSON.parse('{"__proto__":1}')],
  ])("%o", async (returns, good, bad) => {
    expect(await returning(returns, good)).toBe(good);
    expect(await problem(returns, bad)).toMatch(/expected/);
  });
});

describe("what the model reads", () => {
  const tree = z.object({
    get children() {
      return z.array(tree);
    },
  });
  test.each([
    [Number, "number"],
    [Order, "Order"],
    [" { a: number /* metres */ } ", "{ a: number /* metres */ }"],
    [z.object({ age: z.int().min(0).describe("In years") }), "{ age: number /* In years; integer; >= 0 */ }"],
    [z.object({ "e-mail": z.email().optional() }), '{ "e-mail"?: string /* email */ }'],
    [z.array(z.enum(["a", "b"])), '("a" | "b")[]'],
    [z.tuple([z.date(), z.bigint(), z.instanceof(Order)]), "[Date, bigint, Order]"],
    [z.map(z.string(), z.set(z.date())), "Map<string, Set<Date>>"],
    [z.record(z.string(), z.number()), "Record<string, number>"],
    [z.string().transform(Number), "string"],
    [mini.object({ when: mini.date() }), "{ when: Date }"],
    [tree, "T where type T = { children: T[] }"],
    [{ type: ["string", "null"], description: "ends */ here\nno" }, "string | null /* ends *\\/ here no */"],
    [{ type: "array", items: [{ const: 1 }], additionalItems: { type: "string" } }, "[1?, ...string[]]"],
    [{ allOf: [object({ a: true }), { enum: [1, 2] }] }, "{ a: unknown } & (1 | 2)"],
    [{ items: { $ref: "#/$defs/id" }, $defs: { id: { type: "string" } } }, "string[]"],
    [
      object({ a: { $ref: "#/$defs/id" }, b: { $ref: "#/$defs/id" } }, { $defs: { id: { type: "string" } } }),
      "{ a: Id; b: Id } where type Id = string",
    ],
  ])("case %#", async (returns, type) => {
    expect(await shown(returns)).toBe(type);
  });

  test("a schema that cannot show itself still checks", async () => {
    const returns = z3.object({ a: z3.string() }).describe("A pair");
    expect(await shown(returns)).toMatch(/^unknown \/\* A pair;/);
    expect(await problem(returns, { a: 1 })).toMatch(/^at a: Expected string/);
  });
});

describe("a problem says where, what was expected and what was found", () => {
  const figure = (kind, size) => object({ kind: { const: kind }, [size]: { type: "number" } });

  test.each([
    "{ name: string; tags?: string[] }[]",
    { items: { properties: { name: { type: "string" }, tags: { items: { type: "string" } } }, required: ["name"] } },
  ])("for each of several mismatches: %j", async (returns) => {
    expect(await problem(returns, [{ name: "a", tags: ["b", 2] }, {}])).toBe(
      "at [0].tags[1]: expected string, found 2; at [1].name: expected string, but it is missing",
    );
  });

  test.each([
    '{ kind: "circle"; radius: number } | { kind: "square"; side: number } | null',
    { oneOf: [figure("circle", "radius"), figure("square", "side"), { type: "null" }] },
  ])("inside the member of a union that was meant: %#", async (returns) => {
    expect(await problem(returns, { kind: "square", side: "2" })).toBe('at side: expected number, found "2"');
    expect(await problem(returns, { kind: "star" })).toMatch(/^expected .*"circle".*"square".*found/);
  });

  test("under a key that a JSON pointer must escape", async () => {
    const returns = object({ "a/b ~é%": { type: "string" } }, { additionalProperties: false });
    expect(await problem(returns, { "a/b ~é%": 1, extra: 2 })).toBe(
      'at ["a/b ~é%"]: expected string, found 1; at extra: expected nothing here, found 2',
    );
  });

  test.each([["number[]"], [{ items: { type: "number" } }], [z.array(z.number())]])(
    "briefly, when 200,000 long strings are wrong: %#",
    async (returns) => {
      const said = await problem(returns, Array(200_000).fill("x".repeat(5000)));
      expect(said).toMatch(/^at \[0\]: .*expected number/);
      expect(said.length).toBeLessThan(1000);
    },
  );
});

describe("Standard Schemas", () => {
  test.each([3, 20_000])("give the value transformed once, after async checks, for %i items", async (length) => {
    const returns = z.array(z.number().transform((value) => value + 1)).refine(async ([first]) => first > 1, "too low");
    expect(await returning(returns, Array(length).fill(1))).toEqual(Array(length).fill(2));
    expect(await problem(returns, Array(length).fill(0))).toMatch(/^too low/);
  });

  test("may be functions, and may give path segments as objects", async () => {
    const validate = () => ({ issues: [{ message: "too dear", path: [{ key: "price" }] }] });
    const returns = Object.assign(() => {}, { "~standard": { version: 1, vendor: "own", validate } });
    expect(await problem(returns, { price: 9 })).toBe("at price: too dear, found 9");
  });
});

describe("awkward values", () => {
  const cyclic = [];
  cyclic.push(cyclic, cyclic);
  const lists = { type: "array", items: { $ref: "#" } };
  const oldLists = z3.lazy(() => z3.array(oldLists));

  test("a cycle", async () => {
    expect(await returning("unknown[][][]", cyclic)).toBe(cyclic);
    expect(await problem("number[][]", cyclic)).toMatch(/^at \[0\]\[0\]: expected number/);
    expect(await problem(lists, cyclic)).toMatch(/contains itself/);
    expect(await problem(oldLists, cyclic)).toMatch(/contains itself/);
  });

  test("nesting deeper than the stack", async () => {
    const deep = nested(50_000, (inner) => [inner], []);
    expect(await problem(lists, deep)).toMatch(/nested more than 256 deep/);
    expect(await problem(oldLists, deep)).toMatch(/nested too deeply/);
  });

  test("the last of many elements is checked", async () => {
    const numbers = [...Array(300_000).keys(), "x"];
    for (const returns of ["number[]", { items: { type: "number" } }, z.array(z.number())]) {
      expect(await problem(returns, numbers)).toMatch(/^at \[300000\]/);
    }
  });

  test("a few arrays that stand for a trillion values", async () => {
    const bomb = nested(3, (inner) => Array(10_000).fill(inner), 0);
    expect(await problem("number[][][]", bomb)).toMatch(/too large/);
    expect(await problem(lists, bomb)).toMatch(/over 2,000,000 values/);
    expect(await problem(z.array(z.array(z.array(z.number()))), bomb)).toMatch(/over 2,000,000 values/);
  }, 30_000);
});

test.each([
  [7, /must be a TypeScript type in a string/],
  [[String], /must be a TypeScript type in a string/],
  [(value) => value > 0, /not a class/],
  ["Person[]", /"Person" is not supported; use primitives/],
  ["Array<1, 2>", /not supported/],
  ["keyof { a: 1 }", /not supported/],
  ["`id-${number}`", /not supported/],
  ["a list of names", /syntax error at "list of names"/],
  ["{ a: ", /ends too early/],
  ["string; process.exit()", /one type/],
  ["(".repeat(50_000), /nested too deeply/],
  [{ name: "string" }, /no keyword such as "type"/],
  [{ title: "string" }, /no keyword such as "type"/],
  [{ name: String }, /at name: expected JSON data/],
  [{ type: "int" }, /"type" must be one of/],
  [{ properties: { a: "string" } }, /"properties" must be an object of schemas/],
  [{ items: { required: true } }, /"required" must be an array/],
  [{ pattern: "(" }, /"pattern" must be a regular expression/],
  [{ $ref: "other.json" }, /same schema/],
  [{ items: { $dynamicRef: "#a" } }, /\$dynamicRef/],
  [{ items: { $recursiveRef: "#" } }, /\$recursiveRef/],
  ["1|".repeat(500_001), /over 1,000,000 characters/],
  [{ enum: Array(250_000).fill(0) }, /over 250,000 values/],
  [`number${"[]".repeat(201)}`, /nested more than 200 deep/],
  [{ anyOf: [{ $ref: "#" }] }, /leads back to itself/],
  [{ "~standard": { version: 2 } }, /version 1/],
])("an unusable schema is refused in one sentence: %#", async (returns, reason) => {
  expect(await refusal(returns)).toMatch(reason);
});

describe("a schema that agent code wrote cannot stall the host", () => {
  const untrusted = (schema) => compileSchema(schema, { name: "returns", untrusted: true });
  const twice = (at) => ({ allOf: Array(2).fill({ $ref: `#/$defs/${at + 1}` }) });
  const doubling = { $ref: "#/$defs/0", $defs: { ...Array.from({ length: 25 }, (_, at) => twice(at)), 25: {} } };

  test.each([
    [{ items: { pattern: "(a+)+$" } }, /"pattern" is not allowed/],
    [{ $ref: "#/hidden", hidden: { patternProperties: { "(a+)+$": {} } } }, /"patternProperties" is not allowed/],
    [doubling, /multiply/],
    [nested(100, (items) => ({ items }), {}), /nested more than/],
    [{ enum: ["x".repeat(30_000)] }, /over 20,000 characters/],
    [{ enum: new Array(4e9).fill(0, 0, 10_000) }, /over 5,000 values/],
    [`number${"[]".repeat(40)}`, /nested more than 32 deep/],
    ["1|".repeat(20_000), /over 20,000 characters/],
    [nested(40, (inner) => `(a = <T>(${inner})): 1`, "1"), /nested too deeply/],
  ])("case %#", async (schema, reason) => {
    await expect(untrusted(schema)).rejects.toThrow(reason);
  });

  test("a property may be called pattern", async () => {
    expect((await untrusted(object({ pattern: { type: "string" } }))).type).toBe("{ pattern: string }");
  });

  test("a check that doubles with each level of the value is stopped", async () => {
    const shape = await untrusted({ items: { allOf: [{ $ref: "#" }, { $ref: "#" }] } });
    expect((await shape.check(nested(60, (inner) => [inner], []))).problem).toMatch(/took over 2 seconds/);
  }, 30_000);
});

test("a JSON Schema is left as it was", async () => {
  const items = Object.freeze({ type: "number" });
  const returns = { type: "array", items };
  expect(await returning(returns, [1])).toEqual([1]);
  expect(Reflect.ownKeys(returns)).toEqual(["type", "items"]);
});

test("a tool's argument is checked in the same way", async () => {
  const send = tool({ description: "Sends", input: "{ to: string }", run: ({ to }) => to });
  expect(await send({ to: "Ada" })).toBe("Ada");
  await expect(send({ to: 1 })).rejects.toThrow("at to: expected string, found 1");
});

test("the type shown for a JSON Schema accepts the same values as the schema", async () => {
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom({ type: "string" }, { type: ["number", "null"] }, { enum: [true, "a"] }),
      tie("schema").map((items) => ({ type: "array", items })),
      tie("schema").map((additionalProperties) => ({ type: "object", additionalProperties })),
      tie("schema").map((a) => object({ a })),
      fc.array(tie("schema"), { minLength: 1, maxLength: 3 }).map((anyOf) => ({ anyOf })),
    ),
  }));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("a", "b", 1, null, true),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("a", "b"), tie("value"), { maxKeys: 2 }),
    ),
  }));
  const passes = (returns, given) =>
    returning(returns, given).then(
      () => "passed",
      (error) => error.name,
    );
  const agree = fc.asyncProperty(schema, fc.array(value, { minLength: 5, maxLength: 5 }), async (returns, values) => {
    const type = await shown(returns);
    for (const given of values) expect(await passes(type, given)).toBe(await passes(returns, given));
  });
  await fc.assert(agree, { seed: 1, numRuns: 60 });
}, 30_000);

test("a constructor loads no schema library", () => {
  const hooks = `export function resolve(name, context, next) {
    if (/zod|json-schema|acorn-typescript/.test(name)) throw new Error("loaded " + name);
    return next(name, context);
  }`;
  const program = `
    import { register } from "node:module";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    const { tool } = await import("jaz-ts");
    process.stdout.write(await tool({ description: "Echoes", input: String, run: (text) => text })("done"));`;
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", program], { encoding: "utf8" })).toBe("done");
});

describe("a value that fits no member of a Zod union", () => {
  const tagged = z.union(
    ["pay", "refund", "hold"].map((kind) => z.object({ kind: z.literal(kind), cents: z.number() })),
  );
  const rows = z.array(z.object({ id: z.number() }));

  test.each([
    [z.array(z.union([z.string(), z.number()])), [false], "at [0]: expected string or number, found false"],
    [mini.union([mini.string(), mini.null()]), 1, "expected string or null, found 1"],
    [z.union([z.string(), rows]), [{ id: 1 }, { id: "2" }], 'at [1].id: expected number, found "2"'],
    [
      tagged,
      { kind: "hold", cents: "5" },
      'at cents: expected number, or at kind: expected "pay" or "refund", found {kind: "hold", cents: "5"}',
    ],
    [
      z.union([z.object({ status: z.enum(["open", "shut"]) }), z.object({ error: z.string() })]),
      { status: "Open" },
      'at status: Invalid option: expected one of "open"|"shut", or at error: expected string, found {status: "Open"}',
    ],
    [
      z.union([z.object({ error: z.string() }), z.object({ name: z.string(), age: z.number(), city: z.string() })]),
      { name: "a" },
      'at error: expected string, or at age: expected number, found {name: "a"}',
    ],
    [
      z.union([z.tuple([z.number()]), z.array(z.string())]),
      [1, 2],
      "Too big: expected array to have <=1 items, or at [0]: expected string, found [1, 2]",
    ],
    [tagged, { kind: "Pay", cents: 5 }, 'at kind: expected "pay" or "refund" or "hold", found "Pay"'],
    [
      z.union([z.object({ id: z.number() }), z.object({ name: z.string() })]),
      { id: "7" },
      'at id: expected number, or at name: expected string, found {id: "7"}',
    ],
    [z.union([z.string(), z.number()], "Give a name or an id"), true, "Give a name or an id, found true"],
  ])("is told what each member of its type expects: %#", async (returns, value, reason) => {
    expect(await problem(returns, value)).toBe(reason);
  });
});

test("no more than five mismatches are listed", async () => {
  expect((await problem("number[]", Array(9).fill("a"))).match(/at \[\d\]/g)).toHaveLength(5);
});

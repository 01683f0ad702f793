import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { UsageError } from "../errors.js";
import { blockComment } from "../text.js";
import { type CompiledSchema, FAIL_FAST_VALUES, MAX_VALUES, type SchemaOptions, type TypeShape } from "./contract.js";
import { recordWrappers } from "./function-wrappers.js";
import { loadDocument } from "./json-schema-document.js";
import { requiresNoProperty } from "./json-schema-optional.js";
import { typeRenderer } from "./json-schema-render.js";
import {
  describeMismatches,
  found,
  issueText,
  MAX_LISTED,
  type Mismatch,
  oneLine,
  stepOf,
  tooManyValues,
  valueAt,
} from "./mismatch.js";
import { countValues } from "./size.js";
import { isZod4, validateFailFast, zodShape } from "./zod.js";
import { explainUnion } from "./zod-unions.js";

async function shapeOf(schema: StandardSchemaV1, options: SchemaOptions): Promise<TypeShape> {
  const render = (jsonSchema: unknown) => {
    const document = loadDocument(jsonSchema, options);
    return { type: typeRenderer(document).rootType, requiresNothing: requiresNoProperty(document) };
  };
  const side = options.output ? "output" : "input";
  const { vendor, jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  try {
    if (isZod4(schema)) return await zodShape(schema, side, render);
    if (jsonSchema) return render(jsonSchema[side]({ target: "draft-2020-12" }));
  } catch {
    // A schema that cannot be rendered can still validate, and its mismatches tell the model what is required.
  }
  const { description } = schema as { description?: unknown };
  const about = typeof description === "string" ? `${oneLine(description, 300)}; ` : "";
  const note = `${about}checked by a ${oneLine(String(vendor), 40)} schema, which explains any mismatch`;
  return { type: `unknown ${blockComment(note)}` };
}

function mismatchOf(issue: StandardSchemaV1.Issue, value: unknown): Mismatch {
  const keys = (issue.path ?? []).slice(0, 1000).map((step) => (typeof step === "object" ? step?.key : step));
  const message = issueText(issue);
  const actual = valueAt(value, keys);
  const namesValue = actual === undefined && message.endsWith("undefined");
  return {
    path: keys.map(stepOf),
    message: namesValue ? message : `${message}, ${found(actual)}`,
  };
}

export async function compileStandardSchema(schema: StandardSchemaV1, options: SchemaOptions): Promise<CompiledSchema> {
  const standard = schema["~standard"];
  if (standard?.version !== 1 || typeof standard.validate !== "function") {
    throw new UsageError(
      `${options.name} is not a usable Standard Schema: it needs version 1 and a validate function.`,
    );
  }
  const { type, requiresNothing } = await shapeOf(schema, options);
  const mayWrap = standard.vendor === "zod" && /\bFunction\b|^unknown/.test(type);
  return {
    type,
    requiresNothing,
    async check(value) {
      const count = countValues(value);
      if (count > MAX_VALUES) return { problem: tooManyValues(MAX_VALUES) };
      try {
        const result = await (count > FAIL_FAST_VALUES && isZod4(schema)
          ? validateFailFast(schema, value)
          : standard.validate(value));
        if (!result.issues) {
          if (mayWrap) recordWrappers(value, result.value);
          return { value: result.value };
        }
        const mismatches = Array.from(result.issues.slice(0, MAX_LISTED + 1), (issue) =>
          mismatchOf(isZod4(schema) ? explainUnion(issue as never) : issue, value),
        );
        return { problem: describeMismatches(mismatches) || "the schema refused it" };
      } catch (error) {
        if (!(error instanceof RangeError && error.message.includes("call stack"))) throw error;
        return { problem: "it contains itself, is nested too deeply, or has too many mismatches to list" };
      }
    },
  };
}

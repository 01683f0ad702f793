import type { StandardSchemaV1 } from "@standard-schema/spec";
import { isAgentMade } from "../values/agent-code.js";
import { describeLike, globalDescriptionOf } from "../values/describe.js";
import { messageOf, PolicyError, UsageError } from "../values/errors.js";
import { compileForeignSchema, foreignType } from "../values/foreign-schema.js";
import { ownValue } from "../values/inspect-short.js";
import { isObject, isPlainObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { type CompiledSchema, compileSchema } from "../values/schema.js";
import { clip } from "../values/text.js";
import { defineTool, parameterFor, signatureWith, type ToolCall } from "./tool.js";

/** The fields of a tool in AI SDK 4 to 7. Version 4 calls the input schema `parameters`. */
interface SdkTool {
  readonly description?: string | ((options: object) => string);
  readonly inputSchema?: object;
  readonly parameters?: object;
  readonly outputSchema?: object;
  readonly contextSchema?: object;
  readonly needsApproval?: boolean | ((input: unknown, options: object) => unknown);
  execute?(input: unknown, options: object): unknown;
}

/** The result of the SDK's `jsonSchema` and `zodSchema`. */
interface SdkSchema {
  readonly jsonSchema: object | PromiseLike<object>;
  validate?(value: unknown): SdkValidation | PromiseLike<SdkValidation>;
}

type SdkValidation = { success: true; value: unknown } | { success: false; error: unknown };

const SDK_SCHEMA = Symbol.for("vercel.ai.schema");
const CONTEXT_HINT = 'give the tool its context with withToolsContext from "jaz-ts/tools"';
const MAX_PROBLEM_CHARS = 1_000;
const adapted = new WeakMap<object, object>();

const isSchema = (value: unknown) => isObject(value) && (SDK_SCHEMA in value || "~standard" in value);

/** Whether a value is an AI SDK tool, with or without `execute`. An object from agent code never counts. */
export function isSdkTool(value: unknown): value is SdkTool {
  if (!isPlainObject(value)) return false;
  const input = ownValue(value, "inputSchema");
  const hasInput = typeof input === "function" || isSchema(input) || isSchema(ownValue(value, "parameters"));
  return hasInput && !isAgentMade(value) && !Object.keys(value).some((key) => isAgentMade(ownValue(value, key)));
}

export const isRunnableSdkTool = (value: unknown): value is SdkTool =>
  isPlainObject(value) && typeof ownValue(value, "execute") === "function" && isSdkTool(value);

/** Wraps an SDK tool as an async function that passes through the `call` span. The wrapper is cached. */
export const adaptedSdkTool = (sdk: SdkTool): object => cached(adapted, sdk, () => adaptSdkTool(sdk));

/** Like `adaptedSdkTool`, but returns a new function, which passes `context` to the tool. */
export function adaptSdkTool(sdk: SdkTool, context?: unknown): object {
  const { execute, outputSchema } = sdk;
  const own = globalDescriptionOf(sdk) ?? ownDescription(sdk, context);
  const adaptedTool = defineTool({
    description: execute ? own : "It cannot be called here.",
    async inputSchema() {
      const compiled = await compileSdkSchema(sdk.inputSchema ?? sdk.parameters ?? {});
      return { ...compiled, check: (value = {}) => compiled.check(value) };
    },
    async signature(input, previewContext) {
      if (execute && !outputSchema) return signatureWith({ input }, execute, previewContext);
      return `(${parameterFor(input)}): Promise<${await foreignType(outputSchema, compileSdkSchema)}>`;
    },
    run: (input, call, approved) => run(sdk, input, { ...call, context, approved }),
  });
  return describeLike(adaptedTool, sdk);
}

function ownDescription({ description = "" }: SdkTool, context: unknown = {}): string {
  try {
    return typeof description === "string" ? description : description({ context });
  } catch (cause) {
    throw new UsageError(`The description function of a tool failed (${messageOf(cause)}); ${CONTEXT_HINT}.`, {
      cause,
    });
  }
}

/** The context as parsed by `contextSchema`. A missing context is also tried as `{}`, in case of defaults. */
async function checkedContext({ contextSchema }: SdkTool, context: unknown): Promise<unknown> {
  if (!contextSchema) return context;
  const { safeValidateTypes } = await import("@ai-sdk/provider-utils");
  for (const value of context === undefined ? [undefined, {}] : [context]) {
    const result = await safeValidateTypes({ value, schema: contextSchema as never });
    if (result.success) return result.value;
  }
  // The validator's message is left out: the model reads this error, and a context often holds an API key.
  const fault = context === undefined ? "has none" : "was given another";
  const type = await foreignType(contextSchema, compileSdkSchema);
  throw new UsageError(`This tool needs a context of type ${type}, and ${fault}; ${CONTEXT_HINT}.`);
}

async function run(sdk: SdkTool, input: unknown, call: ToolCall & { context: unknown; approved: boolean }) {
  if (!sdk.execute) throw new UsageError("This tool has no execute function, so it cannot be called here.");
  const { signal, callId, approved } = call;
  const context = await checkedContext(sdk, call.context);
  // Versions 5 and 6 call it `experimental_context`.
  const options = { toolCallId: callId, messages: [], abortSignal: signal, context, experimental_context: context };
  const { needsApproval } = sdk;
  if (!approved && (typeof needsApproval === "function" ? await needsApproval(input, options) : needsApproval)) {
    throw new PolicyError("This call needs approval and did not run, because no hook approved it.");
  }
  signal.throwIfAborted();
  const result = await sdk.execute(input, options);
  // A tool may yield progress reports, and then the last value is its result.
  if (!isObject(result) || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>) signal.throwIfAborted();
  return last;
}

/** The JSON Schema of an SDK schema, or of a Zod 3 schema, which needs the SDK to convert it. */
async function jsonSchemaOf(schema: object): Promise<object | undefined> {
  if (SDK_SCHEMA in schema) return (schema as object as SdkSchema).jsonSchema;
  if ((schema as Partial<StandardSchemaV1>)["~standard"]?.vendor !== "zod" || "_zod" in schema) return undefined;
  const { asSchema } = await import("@ai-sdk/provider-utils");
  return asSchema(schema as never).jsonSchema;
}

async function compileSdkSchema(given: object): Promise<CompiledSchema> {
  // The SDK allows a function that returns the schema.
  const schema: object = typeof given === "function" && !isSchema(given) ? given() : given;
  const json = await jsonSchemaOf(schema);
  if (!(SDK_SCHEMA in schema)) {
    const compiled = await compileSchema(schema, { name: "The inputSchema of a tool" });
    if (!json) return compiled;
    const { requiresNothing } = await compileForeignSchema(json);
    return { ...compiled, type: await foreignType(json), requiresNothing };
  }
  const compiled = await compileForeignSchema(json ?? {});
  const { validate } = schema as object as SdkSchema;
  if (!validate) return compiled;
  return {
    ...compiled,
    async check(value) {
      const result = await validate(value);
      if (result.success) return { value: result.value };
      return { problem: clip(messageOf(result.error).replace(/\s+/g, " "), MAX_PROBLEM_CHARS) };
    },
  };
}

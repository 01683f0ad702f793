import { randomUUID } from "node:crypto";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { attachedParts, partsNotice } from "../values/content-parts.js";
import { declareSignature, describe, registerTool } from "../values/describe.js";
import { messageOf, ToolArgumentError, UsageError } from "../values/errors.js";
import { once } from "../values/once.js";
import { checkKeys } from "../values/options.js";
import type { PreviewContext } from "../values/preview-context.js";
import { type CompiledSchema, compileSchema, type Infer, type Schema } from "../values/schema.js";
import { signatureOf } from "../values/signature.js";
import { errorFromThrown } from "../values/thrown.js";
import { callInOtherCopy } from "./ambient.js";
import { currentContext, inContext } from "./context.js";
import { settleDeferral } from "./deferral.js";
import { complete, emit, send, withExit } from "./dispatch.js";
import { type InvokeContext, initiatorOf, type TreePosition } from "./frame.js";
import type { Effects } from "./hook.js";
import { markError } from "./mark-error.js";
import { type FinalResult, propertyFilterOf, usesLanguageV1 } from "./repl.js";
import { CALL_BYTES } from "./run-memory.js";
import { toolName } from "./tool-names.js";
import { reserveMemory } from "./turn-memory.js";

export interface ToolCall {
  /** Aborts when the invoke is cancelled. */
  readonly signal: AbortSignal;
  /** An idempotency key: the same when a run is resumed, or has the `key` of an earlier one, and otherwise new. */
  readonly callId: string;
}

interface ToolBasics<Argument, Result> {
  /** What the model reads. */
  description: string;
  /** What hooks call it. Default: the name of the variable that holds it. */
  name?: string;
  /** Whether running it twice with one `callId` is harmless. */
  idempotent?: boolean;
  run(argument: Argument, call: ToolCall): Result;
}

export type Tool<Argument, Result> = (
  ...argument: undefined extends Argument ? [argument?: Argument] : [argument: Argument]
) => Promise<Awaited<Result>>;

/** A tool of any origin. Its schema is read once, when it is first shown or called. */
interface ToolDefinition extends Omit<ToolBasics<unknown, unknown>, "run"> {
  /** `approved` is true if a hook has approved the call. */
  run(argument: unknown, call: ToolCall, approved: boolean): unknown;
  inputSchema(): Promise<CompiledSchema | undefined>;
  /** What follows the tool's name in the prompt, such as `(argument: string): Promise<number>`. */
  signature(inputSchema: CompiledSchema | undefined, previewContext: PreviewContext): string | Promise<string>;
}

interface ToolOutput<Output> {
  /** The result's type, which the model is shown. The result is not checked against it. */
  output?: Output;
}

/** What `run` must return. */
type RunResult<Output> = Infer<Output> | PromiseLike<Infer<Output>>;

/**
 * A tool that can also be called with nothing, if its schema takes an object with no required field. That is a second
 * signature, so that `Parameters` still gives the argument's own type.
 */
type SchemaTool<Input, Argument, Result> =
  Record<never, never> extends (Input extends StandardSchemaV1 ? StandardSchemaV1.InferInput<Input> : Argument)
    ? Tool<Argument | undefined, Result> & Tool<Argument, Result>
    : Tool<Argument, Result>;

/** Marks an effect on the world. Its argument is checked, and hooks see each call. */
export function tool<Input extends Schema, Result>(
  // Nothing is inferred from `run` here, or TypeScript would widen a "paid" that it returns to `string`.
  definition: Omit<ToolBasics<unknown, unknown>, "run"> & {
    input: Input;
    output: StandardSchemaV1<unknown, Result>;
    run: NoInfer<(argument: Infer<Input>, call: ToolCall) => Result | PromiseLike<Result>>;
  },
): SchemaTool<Input, Infer<Input>, Result>;
export function tool<
  Input extends Schema,
  Result extends RunResult<Output>,
  Argument extends Infer<Input> = Infer<Input>,
  Output extends Schema = Schema,
>(
  definition: ToolBasics<Argument, Result> & ToolOutput<Output> & { input: Input },
): SchemaTool<Input, Argument, unknown extends Infer<Output> ? Result : Infer<Output>>;
export function tool<Argument, Result extends RunResult<Output>, Output extends Schema = Schema>(
  definition: ToolBasics<Argument, Result> & ToolOutput<Output>,
): Tool<Argument, unknown extends Infer<Output> ? Result : Infer<Output>>;
export function tool(
  definition: ToolBasics<unknown, unknown> & ToolOutput<Schema> & { input?: Schema },
): Tool<unknown, unknown> {
  checkKeys("tool", definition, ["description", "input", "output", "idempotent", "name", "run"]);
  const { description, input, output, run } = definition;
  if (typeof description !== "string" || typeof run !== "function") {
    throw new UsageError("A tool needs a description and a run function.");
  }
  const outputSchema = once(async () =>
    output === undefined ? undefined : compileSchema(output, { name: "The output of a tool", output: true }),
  );
  return defineTool({
    description,
    name: definition.name,
    idempotent: definition.idempotent,
    run: (argument, call) => definition.run(argument, call),
    inputSchema: async () =>
      input === undefined ? undefined : compileSchema(input, { name: "The input of a tool", openApi: true }),
    signature: async (inputSchema, previewContext) =>
      signatureWith({ input: inputSchema, output: await outputSchema() }, run, previewContext),
  });
}

/** The parameter of a tool that has an input schema, as the prompt shows it. */
export const parameterFor = (input: CompiledSchema | undefined): string =>
  `argument${input?.requiresNothing ? "?" : ""}: ${input?.type}`;

/** A tool's signature: the types of its schemas, and for a schema that it lacks, the type in the source of `run`. */
export async function signatureWith(
  { input, output }: { input: CompiledSchema | undefined; output?: CompiledSchema | undefined },
  run: object,
  previewContext: PreviewContext,
): Promise<string> {
  const { forms, types } = await signatureOf(run, previewContext.readSources);
  const parameter = input ? parameterFor(input) : (forms[0]?.parameters[0] ?? "");
  const written = /^: ?(.*)/.exec(forms[0]?.result ?? "")?.[1] ?? "";
  const result = written === "" || written.startsWith("Async") ? "unknown" : written;
  // Only type declarations that the shown signature refers to are of use to the model.
  const shown = [`${input ? "" : parameter} ${output ? "" : result}`];
  for (const type of types) {
    if (!shown.some((text) => text.split(/[^\w$]+/).includes(type.split(/[^\w$]+/)[1] ?? ""))) continue;
    shown.push(type);
    previewContext.types.add(type);
  }
  if (output) return `(${parameter}): Promise<${output.type}>`;
  return `(${parameter}): ${result.startsWith("Promise<") ? result : `Promise<${result}>`}`;
}

export function defineTool(definition: ToolDefinition): Tool<unknown, unknown> {
  const inputSchema = once(definition.inputSchema);

  const call = async (...args: unknown[]): Promise<unknown> => {
    const elsewhere = callInOtherCopy(call, definition, args);
    if (elsewhere) return elsewhere;
    const context = currentContext();
    const { position } = context;
    const name = definition.name ?? toolName(position?.frame, call) ?? "tool";
    // `items.map(tool)` passes an index and the array too, which is no mistake.
    if (args.slice(1).some((extra) => extra !== undefined) && !Array.isArray(args[2])) {
      throw new ToolArgumentError(`${name} takes one argument, not ${args.length}.`);
    }
    if (!position) {
      const argument = await checkArgument(name, await inputSchema(), args[0]);
      return definition.run(argument, { signal: new AbortController().signal, callId: randomUUID() }, false);
    }
    const reserved = reserveMemory(position, CALL_BYTES);
    const running = callSpan({ ...context, position }, { definition, name, inputSchema }, args[0]);
    position.frame.pending.add(running);
    position.turn?.pending.add(running);
    const result = await running.catch((error: Error): FinalResult => ({ kind: "throw", error }));
    position.frame.memory.release(reserved);
    if (result.kind === "throw") {
      if (position.turn) markError(position.turn, result.error, true);
      throw result.error;
    }
    // A replay does not run tools, so a notice about a call made by a tool or a hook would be missing from it.
    if (initiatorOf(context) === undefined) announceParts(position, name, result.value);
    return result.value;
  };
  declareSignature(call, async (previewContext) => definition.signature(await inputSchema(), previewContext));
  registerTool(call);
  return describe(call, definition.description);
}

/** Printing a result does not show its content parts, so the turn's output says that they are there. */
function announceParts({ frame, turn }: TreePosition, name: string, result: unknown): void {
  const attached = attachedParts(result);
  if (attached && !frame.repl.hides?.(attached.key)) turn?.notices.add(partsNotice(name, attached));
}

async function checkArgument(
  name: string,
  inputSchema: CompiledSchema | undefined,
  argument: unknown,
  position?: TreePosition,
) {
  if (!inputSchema) return argument;
  // A refinement may throw on a value that it did not expect.
  const check = (value: unknown) => inputSchema.check(value).catch((error: unknown) => ({ problem: messageOf(error) }));
  let verdict = await check(argument);
  if ("problem" in verdict && argument === undefined && !usesLanguageV1(position?.turn?.chance)) {
    const asEmpty = await check({});
    if ("value" in asEmpty || inputSchema.requiresNothing) verdict = asEmpty;
  }
  if ("value" in verdict) return verdict.value;
  // The description of a mismatch quotes keys and values, which may be hidden from the agent.
  const detail = position?.frame.repl.hides ? "." : `: ${verdict.problem}`;
  throw new ToolArgumentError(`${name} takes ${inputSchema.type}, and this argument is wrong${detail}`);
}

interface ResolvedTool {
  readonly definition: ToolDefinition;
  readonly name: string;
  inputSchema(): Promise<CompiledSchema | undefined>;
}

async function callSpan(context: InvokeContext & { position: TreePosition }, called: ResolvedTool, argument: unknown) {
  const { definition, name } = called;
  const { frame, turn: callingTurn, lifetime: outer } = context.position;
  outer.check();
  const waitingLifetime = outer === callingTurn?.lifetime ? callingTurn.callsLifetime : outer;
  const turn = callingTurn?.index ?? frame.turn;
  // Calls made by hooks and tools are numbered separately, because a replay may skip them and ids must not shift.
  const initiator = context.position.callId ?? initiatorOf(context);
  let callId = frame.occurrences.idFor([frame.callIdSeed, frame.earlierTurns + turn, name, argument, initiator]);
  const fixed = { name, idempotent: definition.idempotent === true, indirect: initiator !== undefined };
  const facts = () => ({ ...fixed, callId, argument });
  // The end of the turn cancels a call that has not started. Once it has started, the turn waits for it.
  const span = { frame, turn, skipped: context.skipped, lifetime: waitingLifetime };

  let [approved, deferred, started] = [false, false, false];
  const apply = (effects: Effects<"callSend">) => {
    if ("argument" in effects) {
      if (approved || deferred)
        throw new Error("it changed the argument of a call that another hook had been asked about");
      argument = effects.argument;
    }
    approved ||= effects.approved === true;
    deferred ||= effects.defer === true;
  };
  const admit = () => {
    // If the tool runs after all, a hook has approved it.
    approved ||= deferred;
    return deferred ? settleDeferral(span, facts()) : undefined;
  };
  const commit = () => {
    waitingLifetime.check();
    span.lifetime = frame.lifetime;
  };
  const run = async (): Promise<FinalResult> => {
    const { lifetime } = frame;
    lifetime.check();
    const inside = { ...context, position: { ...context.position, lifetime, callId } };
    try {
      started = true;
      const running = inContext(inside, () => definition.run(argument, { signal: lifetime.signal, callId }, approved));
      return { kind: "return", value: await lifetime.race(running) };
    } catch (thrown) {
      lifetime.check();
      return { kind: "throw", error: errorFromThrown(thrown, propertyFilterOf(frame.repl)) };
    }
  };
  const stages = async () => {
    const proposed = argument;
    await emit(span, "callEnter", facts, (effects) => {
      if ("argument" in effects) argument = effects.argument;
      callId = effects.callId ?? callId;
    });
    const editedArgument = !Object.is(argument, proposed);
    argument = await checkArgument(name, await called.inputSchema(), argument, context.position);
    const supplied = await send(span, "call", facts, { apply, admit, commit });
    return complete(span, "call", {
      ...facts(),
      editedArgument,
      result: supplied ?? (await run()),
      supplied: supplied !== undefined,
    });
  };
  return withExit(span, "callExit", () => ({ ...facts(), started }), stages);
}

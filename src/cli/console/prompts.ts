import { quoted } from "../../files/format.js";
import { currentOptions } from "../../index.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { isObject } from "../../values/kinds.js";
import { compileSchema, type Schema } from "../../values/schema.js";
import { untilAborted } from "../../values/until-aborted.js";
import { assertNoKeys, invokePrompt } from "../invoke-prompt.js";
import type { CliRunner } from "../runner.js";
import { CONVERSATION_NAME, variableNameFor } from "../variable-names.js";
import type { ConsoleAgent } from "./agent.js";
import { type EvalContext, evaluate } from "./evaluate.js";
import type { NamedTypes } from "./named-types.js";
import type { PromptHistory } from "./prompt-history.js";
import type { PromptStatement } from "./statements.js";
import { parseCode } from "./syntax.js";

export interface ConsoleContext extends EvalContext {
  readonly runner: CliRunner;
  readonly types: NamedTypes;
  readonly prompts: PromptHistory;
  /** Absent if each prompt is an invoke of its own. */
  readonly agent: ConsoleAgent | undefined;
}

/** Runs a `>` or `<-` line and adds it to the conversation, whether it succeeds or fails. */
export async function runPrompt(context: ConsoleContext, statement: PromptStatement, signal: AbortSignal) {
  const { runner, prompts } = context;
  const { text: prompt, target, type, line } = statement;
  const returns = type === undefined ? runner.flags.returns : await schemaFor(context, type, line);
  const { task, inputs } = await interpolate(context, statement);
  await assertNoKeys(task, inputs);
  try {
    const asking = ask(context, task, inputs, { json: runner.flags.json && !target, returns });
    // The next prompt can be typed while a cancelled one is still being stored.
    const result = await untilAborted(asking, signal);
    prompts.add({ prompt, inputs, target, result });
    return { result };
  } catch (error) {
    prompts.add({ prompt, inputs, target, error: signal.aborted ? signal.reason : error });
    throw error;
  }
}

/** Sends a prompt to the agent if there is one, and otherwise to a new invoke. */
export function ask(
  { runner, prompts, agent }: Pick<ConsoleContext, "runner" | "prompts" | "agent">,
  task: string,
  inputs: Readonly<Record<string, unknown>>,
  options: { json: boolean | undefined; returns: Schema | undefined },
): Promise<unknown> {
  const history = prompts.entries.length > 0 && {
    [CONVERSATION_NAME]: agent ? prompts.asInputWithoutTranscript() : prompts.asInput(),
  };
  if (!agent) return invokePrompt(task, { ...inputs, ...history }, options);
  const fromFlags = (is: boolean) =>
    Object.fromEntries(Object.entries(inputs).filter(([name]) => Object.hasOwn(runner.inputs, name) === is));
  return agent.send(task, { ...options, lasting: { ...fromFlags(true), ...history }, inputs: fromFlags(false) });
}

/** Evaluates each `${expression}` into an input, and puts that input's name in its place in the task. */
async function interpolate(context: ConsoleContext, { pieces }: PromptStatement) {
  const { repl = sandboxRepl(), scope = {} } = currentOptions();
  const inputs = new Map(Object.keys(context.runner.inputs).map((name) => [name, context.variables[name]]));
  const shared = new Map(Object.entries(scope));
  let task = "";
  for (const piece of pieces) {
    if (typeof piece === "string") {
      task += piece;
      continue;
    }
    const { trailing: value } = await evaluate(context, piece.parsed, piece.line);
    const name = variableNameFor(piece.expression, repl, (name) => {
      const holder = [inputs, shared].find((values) => values.has(name));
      return !holder || Object.is(holder.get(name), value);
    });
    if (!shared.has(name)) inputs.set(name, value);
    task += `\`${name}\``;
  }
  return { task, inputs: Object.fromEntries(inputs) };
}

/** Reads the `T` of `name: T <- prompt` as a type, or failing that as an expression that gives a schema or class. */
async function schemaFor(context: ConsoleContext, written: string, line: number): Promise<Schema> {
  const name = `The type ${quoted(written)}`;
  try {
    const type = context.types.expand(written);
    await compileSchema(type, { name });
    return type;
  } catch (error) {
    // Never evaluate a literal: as an object, `{ row: Row }` would be a JSON Schema that allows anything.
    const code = /^[{[]/.test(written) ? undefined : await parseCode(written, line).catch(() => undefined);
    const schema = code && (await evaluate(context, code, line).catch(() => undefined))?.trailing;
    if (isObject(schema)) {
      await compileSchema(schema, { name });
      return schema as Schema;
    }
    throw error instanceof UsageError ? error : new UsageError(`${name} cannot be used: ${messageOf(error)}.`);
  }
}

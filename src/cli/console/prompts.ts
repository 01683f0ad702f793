import { configured } from "../../core/context.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { isObject } from "../../values/kinds.js";
import { compileSchema, type Schema } from "../../values/schema.js";
import { ask, refuseKeys } from "../ask.js";
import { quoted } from "../inputs/reading.js";
import { HISTORY_NAME, nameFor } from "../names.js";
import type { Runner } from "../runner.js";
import type { Conversation } from "./conversation.js";
import { evaluate, type Workspace } from "./evaluate.js";
import type { NamedTypes } from "./named-types.js";
import type { PromptStatement } from "./statements.js";
import { parseCode } from "./syntax.js";

export interface Surroundings extends Workspace {
  readonly runner: Runner;
  readonly types: NamedTypes;
  readonly conversation: Conversation;
}

/** Runs a `>` or `<-` line and adds it to the conversation, however it ends. */
export async function runPrompt(around: Surroundings, statement: PromptStatement, signal: AbortSignal) {
  const { runner, conversation } = around;
  const { text: prompt, target, type, line } = statement;
  const returns = type === undefined ? runner.flags.returns : await schemaFor(around, type, line);
  const { task, inputs } = await fillHoles(around, statement);
  await refuseKeys(task, inputs);
  const history = conversation.entries.length > 0 && { [HISTORY_NAME]: conversation.forModel() };
  try {
    const result = await ask(task, { ...inputs, ...history }, { json: runner.flags.json && !target, returns });
    conversation.add({ prompt, inputs, target, result });
    return { result };
  } catch (error) {
    conversation.add({ prompt, inputs, target, error: signal.aborted ? signal.reason : error });
    throw error;
  }
}

async function fillHoles(around: Surroundings, { pieces }: PromptStatement) {
  const { repl = sandboxRepl(), scope = {} } = configured();
  const inputs = new Map(Object.keys(around.runner.inputs).map((name) => [name, around.variables[name]]));
  const shared = new Map(Object.entries({ ...around.runner.scope, ...scope }));
  let task = "";
  for (const piece of pieces) {
    if (typeof piece === "string") {
      task += piece;
      continue;
    }
    const { trailing: value } = await evaluate(around, piece.parsed, piece.line);
    const name = nameFor(piece.expression, repl, (name) => {
      const holder = [inputs, shared].find((values) => values.has(name));
      return !holder || Object.is(holder.get(name), value);
    });
    if (!shared.has(name)) inputs.set(name, value);
    task += `\`${name}\``;
  }
  return { task, inputs: Object.fromEntries(inputs) };
}

/** What stands after the colon is a type, or else an expression for a schema or a class. */
async function schemaFor(around: Surroundings, written: string, line: number): Promise<Schema> {
  const name = `The type ${quoted(written)}`;
  try {
    const type = around.types.expand(written);
    await compileSchema(type, { name });
    return type;
  } catch (fault) {
    // Braces are always a type, or `{ row: Row }` could pass for a JSON Schema that allows anything.
    const code = /^[{[]/.test(written) ? undefined : await parseCode(written, line).catch(() => undefined);
    const schema = code && (await evaluate(around, code, line).catch(() => undefined))?.trailing;
    if (isObject(schema)) {
      await compileSchema(schema, { name });
      return schema as Schema;
    }
    throw fault instanceof UsageError ? fault : new UsageError(`${name} cannot be used: ${messageOf(fault)}.`);
  }
}

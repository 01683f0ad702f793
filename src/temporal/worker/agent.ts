import { recursionLimit } from "../../hooks/limits/recursion-limit.js";
import { type Hook, invoke, type ModelChoice, withOptions } from "../../index.js";
import { FatalError, messageOf, ReturnTypeError, toError } from "../../values/errors.js";
import type { LoadedArgs } from "../invoke-args.js";
import type { InvokeOutcome, InvokeTask } from "../messages.js";
import { detailsText, errorOutcome } from "../outcomes.js";
import type { PayloadWriter } from "../payloads.js";
import type { SecretRedactor } from "../secrets.js";
import { CLIENT_NAMES, type NameTable, serialize } from "../serialize.js";
import type { WorkerConfig } from "./module.js";

interface AgentContext {
  readonly task: InvokeTask;
  readonly config: WorkerConfig;
  /** `outer` hooks come before the module's hooks, and `inner` hooks after them. */
  readonly hooks: { readonly outer: readonly Hook[]; readonly inner: readonly Hook[] };
  readonly signal: AbortSignal;
  readonly writer: PayloadWriter;
  readonly redactor: SecretRedactor;
  onExit(): void;
}

/** Runs a workflow's invoke under the module's options, to its end or until the signal aborts. */
export async function runAgent(args: LoadedArgs, context: AgentContext): Promise<InvokeOutcome> {
  const { task, config, hooks, signal, writer, redactor } = context;
  const given = config.options;
  const names = task.depth === 1 ? CLIENT_NAMES : config.names;
  const { maxDepth } = task.job;
  let completed = false;
  const exitHook: Hook = {
    name: "activityExit",
    phase: "record",
    invokeExit({ outcome }) {
      completed = outcome === "completed";
      context.onExit();
    },
  };
  const model = args.model as ModelChoice | undefined;
  const [repl, parentRepl] = [task.depth, task.depth - 1].map((depth) => given.byDepth?.[depth]?.repl ?? given.repl);
  const hides = repl?.hides !== undefined;
  const options = {
    key: task.key,
    parentDepth: task.depth - 1,
    returns: args.returns,
    scope: args.scope,
    model: args.inheritsModel ? undefined : model,
    signal,
    hooks: [...(maxDepth ? [recursionLimit({ maxDepth })] : []), ...hooks.inner],
    local: { hooks: [requireSerializableResult(names, hides), exitHook] },
  };
  const start = () => invoke(args.inputs, options);
  const fail = (error: Error) => errorOutcome(error, { writer, redactor, names });
  let value: unknown;
  try {
    const outer = { ...given, model: model ?? given.model, hooks: [...hooks.outer, ...(given.hooks ?? [])] };
    value = await withOptions(outer, start);
  } catch (error) {
    // Agent code may catch a fatal error above its subtree and throw it again, as an ordinary one.
    const fatal = error instanceof FatalError && !completed && !signal.aborted;
    const isForParent = task.depth > 1 && !fatal && !signal.aborted;
    // In another REPL the child may have printed what its parent's hides.
    const text = isForParent && detailsText(toError(error), !parentRepl?.hides || parentRepl === repl);
    return { ...fail(toError(error)), fatal, ...(text && { details: writer.toRef(text) }) };
  }
  try {
    return { value: writer.toRef(serialize(value, "result", names)) };
  } catch (cause) {
    return fail(new ReturnTypeError(`The result cannot leave its worker: ${messageOf(cause)}.`));
  }
}

/** Gives the model another turn if its result cannot be serialized. `hides` keeps property names out of the error. */
function requireSerializableResult(names: NameTable, hides: boolean): Hook {
  return {
    name: "serializableResult",
    execComplete({ result, unchecked, output }) {
      if (result.kind !== "return" || unchecked.kind !== "return") return undefined;
      try {
        return void serialize(unchecked.value, "result", names);
      } catch (cause) {
        const fault = hides ? "it is not all data" : messageOf(cause);
        const error = new ReturnTypeError(`The result goes to another process, but ${fault}. Return plain data.`);
        return { replace: { kind: "continue", output, error } };
      }
    },
  };
}

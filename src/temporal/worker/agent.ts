import { withOptions } from "../../core/context.js";
import type { Defaults, RemoteDispatcher } from "../../core/frame.js";
import type { Hook } from "../../core/hook.js";
import { startInvoke } from "../../core/invoke.js";
import type { ModelChoice } from "../../core/model.js";
import { recursionLimit } from "../../hooks/limits/recursion-limit.js";
import { resolveModel } from "../../models/resolve.js";
import { codeOnly } from "../../protocol/code-only.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";
import { FatalError, messageOf, ReturnTypeError, toError } from "../../values/errors.js";
import type { LoadedArgs } from "../invoke-args.js";
import type { InvokeOutcome, InvokeTask } from "../messages.js";
import { errorOutcome } from "../outcomes.js";
import type { PayloadWriter } from "../payloads.js";
import type { SecretRedactor } from "../secrets.js";
import { CLIENT_NAMES, type NameTable, serialize } from "../serialize.js";
import type { WorkerConfig } from "./module.js";

const baseDefaults = { resolveModel, repl: sandboxRepl(), protocol: codeOnly() };

export const defaultsWith = (spread: RemoteDispatcher): Defaults => ({ ...baseDefaults, spread });

interface AgentContext {
  readonly task: InvokeTask;
  readonly config: WorkerConfig;
  readonly defaults: Defaults;
  /** `outer` hooks come before the module's hooks, and `inner` hooks after them. */
  readonly hooks: { readonly outer: readonly Hook[]; readonly inner: readonly Hook[] };
  readonly signal: AbortSignal;
  readonly writer: PayloadWriter;
  readonly redactor: SecretRedactor;
  onExit(): void;
}

/** Runs a workflow's invoke under the module's options, to its end or until the signal aborts. */
export async function runAgent(args: LoadedArgs, context: AgentContext): Promise<InvokeOutcome> {
  const { task, config, defaults, hooks, signal, writer, redactor } = context;
  const given = config.options;
  const names = task.depth === 1 ? CLIENT_NAMES : config.names;
  const { maxDepth } = task.job;
  let completed = false;
  const exitHook: Hook = {
    name: "ending",
    first: true,
    invokeExit({ outcome }) {
      completed = outcome === "completed";
      context.onExit();
    },
  };
  const model = args.model as ModelChoice | undefined;
  const hides = (given.byDepth?.[task.depth]?.repl ?? given.repl)?.hides !== undefined;
  const options = {
    key: task.key,
    returns: args.returns,
    scope: args.scope,
    model: args.inheritsModel ? undefined : model,
    signal,
    hooks: [...(maxDepth ? [recursionLimit({ maxDepth })] : []), ...hooks.inner],
    local: { hooks: [requireSerializableResult(names, hides), exitHook] },
  };
  const start = () => startInvoke(defaults, { inputs: args.inputs, options, untrusted: task.depth > 1 });
  const fail = (error: Error) => errorOutcome(error, { writer, redactor, names });
  let value: unknown;
  try {
    const outer = { ...given, model: model ?? given.model, hooks: [...hooks.outer, ...(given.hooks ?? [])] };
    value = await withOptions(outer, start);
  } catch (error) {
    // Agent code may catch a fatal error above its subtree and throw it again, as an ordinary one.
    const fatal = error instanceof FatalError && !completed && !signal.aborted;
    return { ...fail(toError(error)), fatal };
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
    name: "travellingResults",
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

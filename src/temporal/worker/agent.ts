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
import type { Outcome, Task } from "../messages.js";
import { failure } from "../outcomes.js";
import type { Sender } from "../parcels.js";
import type { Veil } from "../secrets.js";
import { CLIENT_NAMES, pack } from "../travel.js";
import type { openWork } from "../work.js";
import type { Provisions } from "./module.js";
import { travellingResults } from "./results.js";

const usual = { resolveModel, repl: sandboxRepl(), protocol: codeOnly() };

export const defaultsWith = (spread: RemoteDispatcher): Defaults => ({ ...usual, spread });

interface Setting {
  readonly task: Task;
  readonly provisions: Provisions;
  readonly defaults: Defaults;
  /** Those that come before the module's hooks, and those that come after. */
  readonly hooks: { readonly outer: readonly Hook[]; readonly inner: readonly Hook[] };
  readonly signal: AbortSignal;
  readonly sender: Sender;
  readonly veil: Veil;
  onExit(): void;
}

/** Runs a workflow's invoke under the module's options, to its end or until the signal aborts. */
export async function runAgent(work: Awaited<ReturnType<typeof openWork>>, setting: Setting): Promise<Outcome> {
  const { task, provisions, defaults, hooks, signal, sender, veil } = setting;
  const given = provisions.options;
  const names = task.depth === 1 ? CLIENT_NAMES : provisions.names;
  const { maxDepth } = task.job;
  let completed = false;
  const ending: Hook = {
    name: "ending",
    first: true,
    invokeExit({ outcome }) {
      completed = outcome === "completed";
      setting.onExit();
    },
  };
  const model = work.model as ModelChoice | undefined;
  const hides = (given.byDepth?.[task.depth]?.repl ?? given.repl)?.hides !== undefined;
  const options = {
    key: task.key,
    returns: work.returns,
    scope: work.scope,
    model: work.inheritsModel ? undefined : model,
    signal,
    hooks: [...(maxDepth ? [recursionLimit({ maxDepth })] : []), ...hooks.inner],
    local: { hooks: [travellingResults(names, hides), ending] },
  };
  const start = () => startInvoke(defaults, { inputs: work.inputs, options, untrusted: task.depth > 1 });
  const fail = (error: Error) => failure(error, { sender, veil, names });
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
    return { value: sender.wrap(pack(value, "result", names)) };
  } catch (cause) {
    return fail(new ReturnTypeError(`The result cannot leave its worker: ${messageOf(cause)}.`));
  }
}

import {
  type CodeOnlyOptions,
  codeOnly,
  describe,
  type Hook,
  invoke,
  type Model,
  ModelError,
  UsageError,
} from "jaz-ts";
import { budgetPool, iterationLimit, recursionLimit } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import type { HostFunction, Task } from "../task.js";
import {
  type Attempt,
  type Limits,
  MAX_DEPTH,
  MAX_OUTPUT_CHARS,
  type Runtime,
  TURN_SECONDS,
  type Turn,
} from "./runtime.js";

interface JazTsOptions {
  readonly name: string;
  readonly model: Model;
  /** What tells this model from another with its id, such as its server and temperature. */
  readonly modelSettings?: unknown;
  readonly limits: Limits;
  readonly prompt?: CodeOnlyOptions;
  readonly hooks?: readonly Hook[];
}

const STOPS: Readonly<Record<string, Attempt["stop"]>> = {
  IterationLimitError: "out of turns",
  NoProgressError: "out of turns",
  BudgetExhaustedError: "out of calls",
  ContextOverflowError: "context overflow",
  ContentFilterError: "filtered",
};

/** A prompt takes parameter names from a function's text, so the text is made to hold them. */
function asFunction({ doc, parameters, call }: HostFunction): object {
  const make = new Function("call", `return function (${parameters.join(", ")}) { return call([...arguments]); }`);
  return describe(make(call), doc);
}

function inputsOf({ task, data, functions = {} }: Task): object {
  const named = Object.entries(functions).map(([name, host]) => [name, asFunction(host)]);
  return { task, ...structuredClone(data), ...Object.fromEntries(named) };
}

/** Notes the turns and sub-invokes of one attempt, and any failure of the model that outlasted its retries. */
function watcher() {
  const seen = { turns: [] as Turn[], subInvokes: 0, outage: undefined as Error | undefined };
  const lastRead = new Map<string, string>();
  const hook: Hook = {
    name: "eval",
    // Streaming keeps fetch from giving up on a slow local server.
    onText() {},
    querySend({ queryId, messages }) {
      lastRead.set(queryId, messages.at(-1)?.content ?? "");
    },
    queryExit({ queryId, depth, original }) {
      if (!original) return;
      const { inputTokens = null, outputTokens = null } = original.usage ?? {};
      seen.turns.push({ depth, read: lastRead.get(queryId) ?? "", reply: original.text, inputTokens, outputTokens });
    },
    invokeExit({ depth, result, error }) {
      if (depth > 1 && result?.kind === "return") seen.subInvokes++;
      const ours = depth === 1 && error instanceof UsageError;
      if (ours || (error instanceof ModelError && !STOPS[error.name])) seen.outage ??= error;
    },
  };
  return { seen, hook };
}

export function jazTs({ name, model, modelSettings, limits, prompt, hooks = [] }: JazTsOptions): Runtime {
  const protocol = codeOnly({ maxOutputChars: MAX_OUTPUT_CHARS, ...prompt });
  const repl = sandboxRepl({ timeoutMs: TURN_SECONDS * 1_000 });
  return {
    name,
    async fingerprint(task) {
      const listener = scripted(['throw new Error("Only the prompt is wanted.")']);
      await invoke(inputsOf(task), { model: listener, protocol, repl, returns: task.returns }).catch((error) => {
        if (listener.requests.length === 0) throw error;
      });
      return [model.id, modelSettings, limits, prompt, listener.requests[0]?.messages];
    },
    async attempt(task) {
      const { seen, hook } = watcher();
      const limiters = [
        iterationLimit({ max: limits.turns }),
        budgetPool({ calls: limits.calls }),
        recursionLimit({ maxDepth: MAX_DEPTH }),
      ];
      const options = { model, protocol, repl, returns: task.returns, hooks: [...limiters, hook, ...hooks] };
      const ending = await invoke(inputsOf(task), options).then(
        (value) => ({ value }),
        (error) => ({ stop: STOPS[error?.name] ?? "threw", error: String(error) }),
      );
      if (seen.outage) throw seen.outage;
      return { ...ending, subInvokes: seen.subInvokes, turns: seen.turns };
    },
  };
}

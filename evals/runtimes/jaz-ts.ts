import {
  type CodeOnlyOptions,
  codeOnly,
  describe,
  type Hook,
  type InvokeOptions,
  invoke,
  type Model,
  ModelError,
  tool,
  UsageError,
} from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { iterationLimit, recursionLimit } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { z } from "zod";
import { packageHash, sourceHash } from "../hashes.js";
import { metered } from "../meter.js";
import { type Episode, goesOn, toolsAt } from "../suite.js";
import type { HostFunction } from "../task.js";
import { charLimits, DEFAULT_DEPTH, type Limits, type Runtime, type Stop, TURN_SECONDS } from "./runtime.js";

interface JazTsOptions {
  readonly name: string;
  readonly model: Model;
  /** What tells this model from another with its id, such as its server and temperature. */
  readonly modelSettings?: unknown;
  readonly limits: Limits;
  readonly prompt?: CodeOnlyOptions;
  readonly hooks?: readonly Hook[];
}

type Settings = Pick<InvokeOptions, "model" | "protocol" | "repl" | "hooks" | "signal">;

const STOPS: Readonly<Record<string, Stop>> = {
  IterationLimitError: "out of turns",
  NoProgressError: "out of turns",
  ContextOverflowError: "context overflow",
  ContentFilterError: "filtered",
};

/** A prompt takes parameter names from a function's text, so the text is made to hold them. */
function asFunction({ doc, parameters, call }: HostFunction): object {
  const make = new Function("call", `return function (${parameters.join(", ")}) { return call([...arguments]); }`);
  return describe(make(call), doc);
}

function inputsAt(episode: Episode, index: number): Record<string, unknown> {
  const functions = Object.entries(episode.functions ?? {}).map(([name, host]) => [name, asFunction(host)]);
  const tools = toolsAt(episode, index).map(([name, { description, input, output, run }]) => [
    name,
    tool({ description, input, output, run: (argument: Record<string, unknown>) => run(argument) }),
  ]);
  return { ...structuredClone(episode.data), ...Object.fromEntries([...functions, ...tools]) };
}

async function converse(episode: Episode, { signal, ...settings }: Settings, limits: Limits): Promise<string[]> {
  const [inputs, answers]: [Record<string, unknown>, string[]] = [inputsAt(episode, 0), []];
  await using chat = conversation(inputs, { ...settings, instructions: episode.task });
  for (const [index, { text, newTools = [] }] of (episode.messages ?? []).entries()) {
    for (const name of newTools) inputs[name] = inputsAt(episode, index)[name];
    const answer = await chat.send(text, { signal }).catch((error) => {
      // To throw is the agent's way to say that it cannot do what was asked, and the user goes on.
      if (signal?.aborted || STOPS[error?.name] || error instanceof ModelError) throw error;
      return String(error);
    });
    answers.push(typeof answer === "string" ? answer : (JSON.stringify(answer) ?? ""));
    if (!(await goesOn(episode, index, limits))) break;
  }
  return answers;
}

/** Counts the sub-invokes of one attempt, and notes any failure of the model that outlasted its retries. */
function watcher() {
  const seen = { subInvokes: 0, outage: undefined as Error | undefined };
  const hook: Hook = {
    name: "eval",
    invokeExit({ depth, result, error }) {
      if (depth > 1 && result?.kind === "return") seen.subInvokes++;
      const ours = depth === 1 && error instanceof UsageError;
      if (ours || (error instanceof ModelError && !STOPS[error.name])) seen.outage ??= error;
    },
  };
  return { seen, hook };
}

export function jazTs({ name, model, modelSettings, limits, prompt, hooks = [] }: JazTsOptions): Runtime {
  const protocol = codeOnly({ ...charLimits(limits), ...prompt });
  const repl = sandboxRepl({ timeoutMs: TURN_SECONDS * 1_000 });
  return {
    name,
    limits,
    async fingerprint() {
      // A variant may hold functions, so it is known by the prompt that it gives.
      const listener = scripted(["return 0"]);
      await invoke({ task: "Give 0" }, { model: listener, protocol, repl, returns: Number });
      const code = [packageHash(), await sourceHash(import.meta.url)];
      return [model.id, modelSettings, prompt, listener.requests[0]?.messages, hooks.map((hook) => hook.name), code];
    },
    async attempt(episode, meter) {
      const [{ seen, hook }, { signal }] = [watcher(), meter];
      const limiters = [
        iterationLimit({ max: limits.turns }),
        recursionLimit({ maxDepth: limits.depth ?? DEFAULT_DEPTH }),
      ];
      const settings = { model: metered(model, meter, limits), protocol, repl, hooks: [...limiters, hook, ...hooks] };
      const { task, messages, returns = z.string() } = episode;
      const running = messages
        ? converse(episode, { ...settings, signal }, limits)
        : invoke({ task, ...inputsAt(episode, 0) }, { ...settings, returns, signal });
      const ending = await running.then(
        (value) => ({ value }),
        (error) => ({ stop: STOPS[error?.name] ?? "threw", error: String(error) }),
      );
      if (seen.outage && !signal.aborted) throw seen.outage;
      return { ...ending, subInvokes: seen.subInvokes };
    },
  };
}

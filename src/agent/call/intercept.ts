// Shows an interceptor each call that an agent's code makes to the host, whether of a tool or of a plain function.
import { types } from "node:util";
import type { Hook, HookEvent } from "../../core/hook.js";
import type { FinalResult } from "../../core/repl.js";
import { toError } from "../../values/errors.js";
import { agentContext, withAgentContext } from "../context.js";
import { type NamedData, wrapScope } from "./scope.js";

export interface HostCallRequest {
  readonly name: string;
  /** The arguments of a plain function, or a list of a tool's one. */
  readonly args: readonly unknown[];
  /** Whether it is a tool that is not marked as idempotent. */
  readonly isEffect: boolean;
}

export interface HostCallOutcome {
  readonly result: FinalResult;
  /** Whether the result came through a promise. */
  readonly isAsync: boolean;
}

/** Is told how a call ended, or that it never ran. It may give an error for the code to get instead. */
export type HostCallObserver = (outcome: HostCallOutcome | undefined) => Error | undefined;

export interface CallInterceptor {
  /** Gives an outcome if the call is not to run. */
  onCall(request: HostCallRequest): HostCallOutcome | HostCallObserver;
  /** May give an error that refuses it. */
  onFileWrite(): Error | undefined;
}

const ownHooks = new WeakSet<Hook>();

/** Marks a hook as made for one run, so that no learning inherits it. */
export function forOneRun(hook: Hook): Hook {
  ownHooks.add(hook);
  return hook;
}

export const isForOneRun = (hook: Hook): boolean => ownHooks.has(hook);

export const refused = (error: Error): HostCallOutcome => ({ result: { kind: "throw", error }, isAsync: false });

function deliver({ result, isAsync }: HostCallOutcome): unknown {
  if (result.kind === "return") return isAsync ? Promise.resolve(result.value) : result.value;
  if (isAsync) return Promise.reject(result.error);
  throw result.error;
}

function observed(run: () => unknown, observe: HostCallObserver): unknown {
  const returned = (isAsync: boolean) => (value: unknown) => {
    const error = observe({ result: { kind: "return", value }, isAsync });
    if (error) throw error;
    return value;
  };
  const threw = (isAsync: boolean) => (thrown: unknown) => {
    throw observe({ result: { kind: "throw", error: toError(thrown) }, isAsync }) ?? thrown;
  };
  let value: unknown;
  try {
    value = run();
  } catch (thrown) {
    threw(false)(thrown);
  }
  return types.isPromise(value) ? value.then(returned(true), threw(true)) : returned(false)(value);
}

function toolCallHook(interceptor: CallInterceptor, phase: Hook["phase"]): Hook {
  /** The root, and the sub-invokes that agent code started. One that a tool or a function starts is part of that call. */
  const watched = new Set<string | undefined>();
  const observers = new Map<string, HostCallObserver>();
  const end = ({ invokeId, callId }: HookEvent<"callComplete" | "callExit">, outcome?: HostCallOutcome) => {
    const observe = observers.get(invokeId + callId);
    observers.delete(invokeId + callId);
    return observe?.(outcome);
  };
  return forOneRun({
    name: "agent",
    phase,
    setup: ({ invokeId }) => void watched.add(invokeId),
    invokeEnter({ invokeId, parentId, startedBy }) {
      if (startedBy === "agent" && watched.has(parentId)) watched.add(invokeId);
    },
    callSend({ invokeId, callId, name, argument, idempotent, indirect }) {
      if (indirect || !watched.has(invokeId) || agentContext().inside?.includes(interceptor)) return undefined;
      const answer = interceptor.onCall({ name, args: [argument], isEffect: !idempotent });
      if (typeof answer !== "function") return { supply: answer.result };
      return void observers.set(invokeId + callId, answer);
    },
    callComplete(event) {
      const error = end(event, { result: event.original, isAsync: true });
      return error && { replace: { kind: "throw", error } };
    },
    callExit: (event) => void end(event),
    onFile({ writes, indirect }) {
      const error = writes && !indirect ? interceptor.onFileWrite() : undefined;
      return error && { supply: { kind: "throw", error } };
    },
  });
}

/** The scope and the hook for an invoke whose calls are intercepted. Throws an `UnwatchableError`. */
export function intercept(scope: NamedData, interceptor: CallInterceptor, phase?: Hook["phase"]) {
  const wrapped = wrapScope(scope, (name, args, run) => {
    const answer = interceptor.onCall({ name, args, isEffect: false });
    if (typeof answer !== "function") return deliver(answer);
    const inside = [...(agentContext().inside ?? []), interceptor];
    return observed(() => withAgentContext({ inside }, run), answer);
  });
  return { scope: wrapped, hook: toolCallHook(interceptor, phase) };
}

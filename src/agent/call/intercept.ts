// Shows an interceptor what an agent's code does to the host: its calls, of tools and of plain functions, and its writes.
import { types } from "node:util";
import type { Hook, HookEvent, HostAccessEvent } from "../../core/hook.js";
import type { FinalResult } from "../../core/repl.js";
import { toError } from "../../values/errors.js";
import { ownValue } from "../../values/inspect-short.js";
import { className, isObject } from "../../values/kinds.js";
import { agentContext, withAgentContext } from "../context.js";
import { isIterator, methodNamed } from "../data/objects.js";
import { RunData } from "../data/run-data.js";
import type { ScopeState } from "../data/scope-state.js";

export interface HostCallRequest {
  readonly name: string;
  /** For a plain function: the function, and the object that it is called on. */
  readonly target?: object;
  readonly self?: unknown;
  /** The arguments of a plain function, or a list of a tool's one. */
  readonly args: readonly unknown[];
  /** Set for a tool that is marked as idempotent. Any other call may be an effect. */
  readonly idempotentId?: string | undefined;
}

export interface HostCallOutcome {
  readonly result: FinalResult;
  /** Whether the result came through a promise. */
  readonly isAsync: boolean;
}

/**
 * Called with a call's outcome, or with undefined if it never ran. If it returns an error, the code gets that instead.
 */
type HostCallObserver = (outcome: HostCallOutcome | undefined) => Error | undefined;

export interface CallInterceptor {
  /** Whether all calls are answered from a record, so that no host function may run. */
  readonly isReplay?: boolean;
  /** Returns an outcome to use in place of the call, or an observer if the call should run. */
  onCall(request: HostCallRequest): HostCallOutcome | HostCallObserver;
  /**
   * Called before a write that outlasts the run, with a phrase such as "writes a file". Returning an error refuses it.
   */
  onWrite(what: string): Error | undefined;
  /** Called when code modifies plain data that a call or a sub-invoke returned. */
  onResultWrite?(): void;
  /** May return the id that a call of an idempotent tool should use. */
  onIdempotentCall?(event: HookEvent<"callEnter">): string | undefined;
}

const hooksOfOneRun = new WeakSet<Hook>();
const uninterceptedFunctions = new WeakSet<object>();

/** Marks a hook as belonging to one run, so that the learning and trials after that run do not inherit it. */
export function forOneRun(hook: Hook): Hook {
  hooksOfOneRun.add(hook);
  return hook;
}

export const isForOneRun = (hook: Hook): boolean => hooksOfOneRun.has(hook);

/** Marks a helper that the runtime gives a program, so that calls of it are not intercepted. */
export function unintercepted<Fn extends object>(fn: Fn): Fn {
  uninterceptedFunctions.add(fn);
  return fn;
}

export const refused = (error: Error): HostCallOutcome => ({ result: { kind: "throw", error }, isAsync: false });

export const valueIn = (outcome: HostCallOutcome | undefined): unknown =>
  outcome?.result.kind === "return" ? outcome.result.value : undefined;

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

/** A name that is the same in every process, such as `rate` or `bank.pay`. */
function nameOf({ kind, target, self }: HostAccessEvent, scope: object): string {
  const keyOf = (holder: unknown, value: unknown) =>
    isObject(holder) && !types.isProxy(holder)
      ? Object.keys(holder).find((key) => ownValue(holder, key) === value)
      : undefined;
  const own = keyOf(self ?? scope, target) ?? ownValue(target, "name");
  const owner = isObject(self) ? `${keyOf(scope, self) ?? className(self)}.` : "";
  return `${kind === "construct" ? "new " : ""}${owner}${typeof own === "string" && own ? own : "function"}`;
}

/** The hook that reports agent code's calls and writes to `interceptor`, and applies what that returns. */
export function interceptingHook(interceptor: CallInterceptor, state: ScopeState, phase?: Hook["phase"]): Hook {
  /** The root, and the sub-invokes that agent code started. One that a tool or a function starts is part of that call. */
  const ownInvokes = new Set<string | undefined>();
  const runData = new RunData();
  const observers = new Map<string, HostCallObserver>();
  const isOwn = ({ invokeId, indirect }: { invokeId: string; indirect: boolean }) =>
    !indirect && ownInvokes.has(invokeId) && !agentContext().inside?.includes(interceptor);

  function begin(request: HostCallRequest): HostCallOutcome | HostCallObserver {
    const answer = interceptor.onCall(request);
    if (typeof answer !== "function") {
      runData.add(valueIn(answer));
      return answer;
    }
    return (outcome) => {
      runData.add(valueIn(outcome));
      return answer(outcome);
    };
  }

  function endCall({ invokeId, callId }: HookEvent<"callComplete" | "callExit">, outcome?: HostCallOutcome) {
    const observe = observers.get(invokeId + callId);
    observers.delete(invokeId + callId);
    return observe?.(outcome);
  }

  function access(event: HostAccessEvent, perform: () => unknown): unknown {
    const { kind, target, self, args = [] } = event;
    if (kind === "write") {
      if (runData.has(target) && !state.mayHold(target)) return interceptor.onResultWrite?.();
      const error = interceptor.onWrite("changes an object itself, and not by a call");
      if (error) throw error;
      return perform();
    }
    // Leaving a loop early calls the iterator's `return`. Two runs need not agree on that call.
    if (isIterator(self) && target === methodNamed(self, "return"))
      return interceptor.isReplay ? { done: true } : perform();
    const answer = begin({ name: nameOf(event, state.scope), target, self, args });
    if (typeof answer !== "function") return deliver(answer);
    const inside = [...(agentContext().inside ?? []), interceptor];
    return observed(() => withAgentContext({ inside }, perform), answer);
  }

  return forOneRun({
    name: "agentCalls",
    phase,
    setup: ({ invokeId }) => void ownInvokes.add(invokeId),
    invokeEnter({ invokeId, parentId, startedBy, inputs }) {
      if (startedBy !== "agent" || !ownInvokes.has(parentId)) return;
      ownInvokes.add(invokeId);
      for (const value of Object.values(inputs)) runData.add(value);
    },
    invokeExit({ invokeId, result }) {
      if (ownInvokes.delete(invokeId) && result?.kind === "return") runData.add(result.value);
    },
    callEnter: (event) =>
      event.idempotent && isOwn(event) ? { callId: interceptor.onIdempotentCall?.(event) } : undefined,
    callSend(event) {
      const { invokeId, callId, name, argument, idempotent } = event;
      if (!isOwn(event)) return undefined;
      const answer = begin({ name, args: [argument], idempotentId: idempotent ? callId : undefined });
      if (typeof answer !== "function") return { supply: answer.result };
      return void observers.set(invokeId + callId, answer);
    },
    callComplete(event) {
      const error = endCall(event, { result: event.original, isAsync: true });
      return error && { replace: { kind: "throw", error } };
    },
    callExit: (event) => void endCall(event),
    onHostAccess: (event) =>
      isOwn(event) && !uninterceptedFunctions.has(event.target)
        ? { wrap: (perform) => access(event, perform) }
        : undefined,
    onFile(event) {
      const error = event.writes && isOwn(event) ? interceptor.onWrite("writes a file") : undefined;
      return error && { supply: { kind: "throw", error } };
    },
  });
}

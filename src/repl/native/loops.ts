import { isAgentMade } from "../../values/agent-code.js";
import { isObject } from "../../values/kinds.js";
import { isCollection } from "../../values/plain-data.js";
import { hasReturn } from "../iterators/closable.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { ReplTask } from "../task.js";

interface LoopDependencies {
  readonly iterators: OpenIterators;
  currentTask(): ReplTask;
  isAgentFunction(fn: object): boolean;
  runAsHost<T>(code: () => T): T;
}

/** Returns what a `for…of` iterates in place of `source`, so that `OpenIterators` sees the loop start and end. */
export type LoopInterceptor = (name: string, isAwait: boolean, source: unknown) => unknown;

export function loopInterceptor(dependencies: LoopDependencies): LoopInterceptor {
  const { iterators, currentTask, isAgentFunction, runAsHost } = dependencies;
  function trackedIterator(iterator: Required<Iterator<unknown>>, isAsync: boolean) {
    const trackStep = (step: IteratorResult<unknown>) => {
      if (step?.done) iterators.onFinished(iterator);
      return step;
    };
    return {
      next: isAsync ? () => runAsHost(async () => trackStep(await iterator.next())) : () => trackStep(iterator.next()),
      // Stopped code may unwind to here after `OpenIterators` has already closed the iterator.
      return: () => (iterators.onFinished(iterator) ? iterator.return() : { done: true }),
    };
  }

  return (name, isAwait, source) => {
    if (isCollection(source) || typeof source === "string") return source;
    const methodOf = (key: symbol): unknown => (isObject(source) ? Reflect.get(source, key) : undefined);
    const getAsyncIterator = isAwait ? methodOf(Symbol.asyncIterator) : undefined;
    const getIterator = getAsyncIterator ?? methodOf(Symbol.iterator);
    if (typeof getIterator !== "function") throw new TypeError(`${name} is not ${isAwait ? "async " : ""}iterable`);
    if (isAgentMade(source) || isAgentFunction(getIterator)) return source;
    const iterator: object = getIterator.call(source);
    const key = getAsyncIterator ? Symbol.asyncIterator : Symbol.iterator;
    if (!hasReturn(iterator)) return { [key]: () => iterator };
    iterators.onLoopStart(currentTask(), iterator, source as object);
    return { [key]: () => trackedIterator(iterator, Boolean(getAsyncIterator)) };
  };
}

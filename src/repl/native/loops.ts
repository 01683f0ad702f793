import { types } from "node:util";
import { isAgentMade } from "../../values/agent-code.js";
import { isObject } from "../../values/kinds.js";
import { hasReturn } from "../iterators/closable.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { Task } from "../task.js";

interface LoopParts {
  readonly iterators: OpenIterators;
  current(): Task;
  isOwn(fn: object): boolean;
  hostCode<T>(code: () => T): T;
}

/** Gives what a `for…of` iterates in place of `source`, so that the loop's start and end are seen. */
export type Loop = (name: string, isAwait: boolean, source: unknown) => unknown;

export function followLoops({ iterators, current, isOwn, hostCode }: LoopParts): Loop {
  function followed(iterator: Required<Iterator<unknown>>, isAsync: boolean) {
    const seen = (step: IteratorResult<unknown>) => {
      if (step?.done) iterators.finished(iterator);
      return step;
    };
    return {
      next: isAsync ? () => hostCode(async () => seen(await iterator.next())) : () => seen(iterator.next()),
      // Code that is stopped may get here after its iterators were closed for it.
      return: () => (iterators.finished(iterator) ? iterator.return() : { done: true }),
    };
  }

  return (name, isAwait, source) => {
    if (Array.isArray(source) || typeof source === "string" || types.isMap(source) || types.isSet(source))
      return source;
    const methodOf = (key: symbol): unknown => (isObject(source) ? Reflect.get(source, key) : undefined);
    const startAsync = isAwait ? methodOf(Symbol.asyncIterator) : undefined;
    const start = startAsync ?? methodOf(Symbol.iterator);
    if (typeof start !== "function") throw new TypeError(`${name} is not ${isAwait ? "async " : ""}iterable`);
    if (isAgentMade(source) || isOwn(start)) return source;
    const iterator: object = start.call(source);
    const key = startAsync ? Symbol.asyncIterator : Symbol.iterator;
    if (!hasReturn(iterator)) return { [key]: () => iterator };
    iterators.looping(current(), iterator, source as object);
    return { [key]: () => followed(iterator, Boolean(startAsync)) };
  };
}

import { define } from "../../channel/wire.js";
import { withoutImportCalls } from "../no-import.js";

const { apply, getPrototypeOf, setPrototypeOf } = Reflect;
const toText = String;

/** Replaces a constructor of functions, wherever agent code could find it, by one that compiles no `import()`. */
function guardConstructor(example: object): object {
  const prototype = getPrototypeOf(example) as { constructor: FunctionConstructor };
  const real = prototype.constructor;
  function guarded(...parts: unknown[]) {
    const texts: string[] = [];
    for (let at = 0; at < parts.length; at++) define(texts, at, withoutImportCalls(toText(parts[at])));
    return apply(real, undefined, texts);
  }
  define(guarded, "name", real.name, false);
  guarded.prototype = prototype;
  Reflect.defineProperty(prototype, "constructor", { value: guarded });
  return guarded;
}

export function guardCompilers(): void {
  const guardedFunction = guardConstructor(() => {});
  define(globalThis, "Function", guardedFunction, false);
  for (const example of [async () => {}, function* () {}, async function* () {}]) {
    setPrototypeOf(guardConstructor(example), guardedFunction);
  }
  const realEval = Reflect.get(globalThis, "eval");
  const guardedEval = (source: unknown) => (typeof source === "string" ? realEval(withoutImportCalls(source)) : source);
  define(globalThis, "eval", guardedEval, false);
}

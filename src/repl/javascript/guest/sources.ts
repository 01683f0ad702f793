// What `toString` gives for a function.
import { withoutSteps } from "../step-code.js";
import { builtIns, defineBuiltIns } from "./built-in-methods.js";
import { askHost } from "./channel.js";
import { language } from "./language.js";

const engineSourceOf = Function.prototype.toString;
const ENDS_WITH_MARK = /\*\/[)}]$/;
const MARK_CHARS = 64;

export const compiledSourceOf = (fn: unknown): string => engineSourceOf.call(fn);

export function showWrittenSources(): void {
  defineBuiltIns(Function.prototype, {
    toString(this: () => unknown) {
      const compiled = compiledSourceOf(this);
      if (language.isV1) return withoutSteps(compiled);
      if (builtIns.has(this)) return `function ${this.name}() {\n    [native code]\n}`;
      const end = compiled.slice(-MARK_CHARS);
      return (ENDS_WITH_MARK.test(end) && askHost("writtenSource", end)) || compiled;
    },
  });
}

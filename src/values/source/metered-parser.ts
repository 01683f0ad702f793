import { tsPlugin } from "@sveltejs/acorn-typescript";
import { Parser } from "acorn";

/** Parses TypeScript that a model wrote. Throws a RangeError if that takes too long. */
export class MeteredParser extends Parser.extend(tsPlugin()) {
  /** Bounds the parser's backtracking, with which a few nested `(a = <T>(` would take hours. */
  tokensLeft = 10 * this.input.length;

  nextToken(): void {
    if (--this.tokensLeft < 0) throw new RangeError("it is too intricate");
    // @ts-expect-error Acorn's types leave out the methods that plugins override.
    super.nextToken();
  }
}

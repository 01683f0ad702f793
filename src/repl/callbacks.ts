import { types } from "node:util";
import { isObject } from "../values/kinds.js";
import { RUNTIME } from "../values/runtime.js";
import { type CallSite, callSiteOf } from "./call-site.js";
import { asError, printNote, unhandledNote } from "./outcome.js";
import type { ReplSettings } from "./settings.js";
import type { ReplTask } from "./task.js";
import { surviveIfUncaught } from "./uncaught.js";

const MAX_WARNINGS = 10;

/** Any proxy counts, since looking into one would run the agent's code. */
const mayBeThenable = (value: unknown) => isObject(value) && (types.isProxy(value) || "then" in value);

/** Keeps the process alive when Node itself calls a function of the agent's, such as a listener, and that fails. */
export class CallbackGuard {
  /** The latest turn, which is told of failures while it runs. */
  turn: ReplTask | undefined;
  readonly #warned = new Set<string>();

  constructor(private readonly settings: ReplSettings) {}

  /** Runs `work` as the body of `callee`, the function that the host called. The stack below that shows the caller. */
  call(callee: object, work: () => unknown): unknown {
    // Bun drops the frame of a function that ends with a call, as each `callee` ends with this one.
    const topFrame = RUNTIME === "bun" ? this.call : callee;
    let result: unknown;
    try {
      result = work();
    } catch (thrown) {
      return this.failed(thrown, callSiteOf(topFrame));
    }
    if (!mayBeThenable(result)) return result;
    const { isDispatch, isUnknown } = callSiteOf(topFrame);
    if (isUnknown && types.isPromise(result)) {
      // The caller may be a promise that needs the result, or an event that would make its rejection uncaught.
      result.catch((thrown) => {
        surviveIfUncaught(thrown, () => {});
        this.report(thrown);
      });
    }
    if (!isDispatch) return result;
    // Node would listen to the result, and make an uncaught error of its rejection.
    if (types.isPromise(result)) result.catch(this.report);
    return undefined;
  }

  /** Rethrows if some caller could catch the error, and otherwise reports it. */
  failed(thrown: unknown, site: CallSite): undefined {
    if (!site.canCatch) return void this.report(thrown);
    if (site.isNode) surviveIfUncaught(thrown, this.report);
    throw thrown;
  }

  readonly report = (thrown: unknown): void => {
    const note = this.#noteOf(thrown);
    if (note === "") return;
    if (this.turn && !this.turn.ended) printNote(this.turn.caller, note);
    else if (this.#warned.size < MAX_WARNINGS && !this.#warned.has(note)) {
      this.#warned.add(note);
      process.emitWarning(
        `A callback that an agent gave to the host failed. ${note.trimEnd()}`,
        "AgentCallbackWarning",
      );
    }
  };

  #noteOf(thrown: unknown): string {
    try {
      return unhandledNote(asError(thrown, this.settings), undefined);
    } catch {
      // Reading what was thrown ran more of the agent's code.
      return unhandledNote(new Error("What was thrown could not be read."), undefined);
    }
  }
}

import { type Caller, type CellResult, type ReplSession, type ReplStart, usesLanguageV1 } from "../../core/repl.js";
import { ReplError } from "../../values/errors.js";
import { lazyImport } from "../../values/lazy-import.js";
import { withAsyncContext } from "../async-context.js";
import { compileCell } from "../cell/compile.js";
import { COUNTING_PASSES, SANDBOX_PASSES } from "../javascript/step-passes.js";
import { printNote } from "../outcome.js";
import { isAtLimit } from "../steps.js";
import { RESTART_NOTE } from "./notes.js";
import { refreshReadonlyData } from "./readonly-changes.js";
import { Sandbox, type SandboxStart } from "./sandbox.js";

interface SessionSetup extends Omit<SandboxStart, "variables" | "currentCaller"> {
  /** Called when a turn meets its time or memory limit after reading much of the host's data. */
  onTooLarge?(error: Error): void;
}

const loadSaving = lazyImport(() => import("./saving.js"));

const MAX_ENGINE_FAILURES = 3;
/** About 10,000 rows. */
const LARGE_INPUT_CHARS = 200_000;

export function openSession(setup: SessionSetup, start: ReplStart): ReplSession {
  const variables = new Map(Object.entries(start.variables));
  const currentCaller = () => withAsyncContext(start.currentCaller());
  let sandbox: Sandbox | undefined;
  let failures = 0;
  let closed = false;

  function checked({ engineFailed, bulkChars }: Sandbox, result: CellResult): CellResult {
    const error = "error" in result ? (result.error as Error) : undefined;
    failures = engineFailed ? failures + 1 : 0;
    if (failures >= MAX_ENGINE_FAILURES) throw error;
    if (isAtLimit(result) && bulkChars > LARGE_INPUT_CHARS) setup.onTooLarge?.(error as Error);
    return result;
  }

  function liveSandbox(caller: Caller): Sandbox {
    if (sandbox?.snapshots.isLost) {
      if (sandbox.snapshots.hasUnreportedRollback) printNote(caller, RESTART_NOTE);
      sandbox.close();
      sandbox = undefined;
    }
    sandbox ??= new Sandbox({ ...setup, variables, currentCaller });
    return sandbox;
  }

  function set(name: string, value: unknown): void {
    variables.set(name, value);
    sandbox?.notify(["set", name]);
  }

  function drop(name: string): void {
    variables.delete(name);
    sandbox?.notify(["drop", name]);
  }

  function saving(caller: Caller) {
    if (closed) throw new ReplError("The REPL has been closed.");
    // An empty save would take the place of the last good one.
    if (sandbox?.snapshots.isLost) throw new ReplError("The engine was restarted.");
    return { sandbox: liveSandbox(caller), given: variables, set, drop };
  }

  return {
    async exec(code, turn, caller) {
      const passes = caller.chance ? COUNTING_PASSES : SANDBOX_PASSES;
      const cell = await compileCell(code, passes, usesLanguageV1(caller.chance)).catch((error: Error) => error);
      if (cell instanceof Error) return { kind: "continue", error: cell };
      if (closed) return { kind: "continue" };
      const live = liveSandbox(caller);
      return checked(live, await live.runCell(cell, turn, withAsyncContext(caller)));
    },
    save: async (request, caller) => (await loadSaving()).save(saving(caller), request, withAsyncContext(caller)),
    restore: async (data, names, caller) =>
      (await loadSaving()).restore(saving(caller), data, names, withAsyncContext(caller)),
    refresh: () => sandbox && refreshReadonlyData(sandbox.membrane.exports),
    set,
    drop,
    close() {
      closed = true;
      sandbox?.close();
    },
  };
}

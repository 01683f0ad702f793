import type { ReplSession, ReplStart } from "../../core/repl.js";
import { compileCell } from "../cell/compile.js";
import { COUNTING_PASSES, SANDBOX_PASSES } from "../javascript/step-passes.js";
import { Sandbox, type SandboxStart } from "./sandbox.js";

export function openSession(
  setup: Pick<SandboxStart, "pool" | "settings" | "memoryBytes">,
  start: ReplStart,
): ReplSession {
  const variables = new Map(Object.entries(start.variables));
  let sandbox: Sandbox | undefined;
  let closed = false;
  return {
    async exec(code, turn, caller) {
      const cell = await compileCell(code, caller.chance ? COUNTING_PASSES : SANDBOX_PASSES).catch(
        (error: Error) => error,
      );
      if (cell instanceof Error) return { kind: "continue", error: cell };
      if (closed) return { kind: "continue" };
      sandbox ??= new Sandbox({ ...setup, variables, currentCaller: start.currentCaller });
      return sandbox.runCell(cell, turn, caller);
    },
    set(name, value) {
      variables.set(name, value);
      sandbox?.notify(["set", name]);
    },
    drop(name) {
      variables.delete(name);
      sandbox?.notify(["drop", name]);
    },
    close() {
      closed = true;
      sandbox?.close();
    },
  };
}

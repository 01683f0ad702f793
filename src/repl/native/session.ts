import { compileFunction } from "node:vm";
import type { Caller, CellResult, ReplSession, ReplStart } from "../../core/repl.js";
import { functionText, originOf } from "../../values/agent-code.js";
import { CallbackGuard } from "../callbacks.js";
import { type Cell, compileCell } from "../cell/compile.js";
import { CellCompletion, type CompiledCell } from "../cell/runtime.js";
import { CellLog } from "../cell/trace.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { asError, printNote, strayNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import { propertyGuard } from "../policy/guard.js";
import { importModule } from "../policy/imports.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import { isAtLimit, StepCounter } from "../steps.js";
import { type Task, TURN_ENDED } from "../task.js";
import { define } from "../wire.js";
import { makeNamespace } from "./globals.js";
import { NATIVE_PASSES } from "./passes.js";
import { switchTo } from "./running.js";
import { nativeRuntime } from "./runtime.js";
import { Tasks } from "./tasks.js";

const stackOf = (thrown: unknown) => (thrown instanceof Error ? thrown.stack : "");

/** V8 quotes the compiled code in some messages. */
function inTheModelsWords(error: Error): Error {
  const message = String(error.message)
    .replace(/\$vars\.|\$jaz\.global\./g, "")
    .replace(/\$jaz\.\w+\(\.\.\.\)/g, "(...)");
  if (message !== error.message) define(error, "message", message, false);
  return error;
}

export function openSession(settings: ReplSettings, start: ReplStart): ReplSession {
  const iterators = new OpenIterators(() => Object.values(start.variables));
  const tasks = new Tasks(start.currentCaller, settings.timeoutMs, iterators);
  const cells = new CellLog();
  const callbacks = new CallbackGuard(settings);
  const guard = propertyGuard(settings.properties, callbacks);
  const { variables, global, declared, provided, show } = makeNamespace(tasks);
  const fileUser = { settings, currentCaller: start.currentCaller };
  const runtime = nativeRuntime({
    tasks,
    callbacks,
    iterators,
    variables,
    global,
    isOwn(fn) {
      const origin = provided.has(fn) ? undefined : originOf(fn, functionText(fn));
      return origin ? cells.has(origin.source) : provided.has(fn);
    },
    importModule: async (specifier) => guard.wrap(await importModule(fileUser, specifier)),
  });
  const set = (name: string, value: unknown) =>
    void define(variables, name, name === "__history__" ? value : guard.wrap(value));
  for (const [name, value] of Object.entries(start.variables)) set(name, value);
  if (grantsFiles(settings)) define(variables, "fs", fileApi(fileUser));

  /** Gives how the cell's own code ended. What it started may go on. */
  async function runBody(cell: Cell, task: Task, turn: number): Promise<CellResult> {
    try {
      // Traces may hold the frames of several REPLs, so the file is named after the cell too.
      const filename = cells.add(cell.source, turn, true);
      // V8 would keep a script in its cache for good, but not a function.
      const compiled: CompiledCell = compileFunction(`return ${cell.code}`, [], { filename })();
      for (const name of cell.declared) declared.add(name);
      runtime.receivers.length = 0;
      tasks.resume(task);
      const running = compiled(runtime, variables);
      switchTo(undefined);
      const result = await running;
      tasks.resume(task);
      if (!(result instanceof CellCompletion)) return { kind: "return", value: guard.unwrap(result) };
      if (result.trailing !== undefined) {
        define(variables, "_", result.trailing);
        show("log", [result.trailing]);
      }
      return { kind: "continue" };
    } catch (thrown) {
      const error = inTheModelsWords(asError(thrown, settings));
      if (thrown && thrown === runtime.finalError && settings.allowThrow) return { kind: "throw", error };
      return { kind: "continue", error, trace: cells.trace(stackOf(thrown), turn) };
    } finally {
      switchTo(undefined);
    }
  }

  async function runCell(cell: Cell, turn: number, caller: Caller): Promise<CellResult> {
    const task = tasks.start(caller, timeLimitOf(cell.source.text, "//", settings), true);
    callbacks.turn = task;
    let result: CellResult = { kind: "continue" };
    const steps = StepCounter.of(task);
    runtime.countSteps(steps);
    tasks.whenEnded(task, () => runtime.countSteps(undefined));
    runtime.finalError = runtime.at.statement = undefined;
    caller
      .run(() => runBody(cell, task, turn))
      .then((ending) => {
        result = ending;
        task.bodyDone = true;
        if (ending.kind !== "continue" || ending.error) task.end(TURN_ENDED);
        else tasks.restSoon(task);
      });
    const stopped = await new Promise<Error | undefined>((resolve) => tasks.whenEnded(task, resolve));
    for (const reason of tasks.takeStrays()) {
      if (reason === stopped) continue;
      printNote(caller, strayNote(asError(reason, settings), cells.trace(stackOf(reason), turn)));
    }
    const cut = stopped && stopped !== TURN_ENDED;
    const ending: CellResult = cut
      ? { kind: "continue", error: stopped }
      : { ...result, statement: runtime.at.statement };
    iterators.afterTurn(task, ending);
    return steps && isAtLimit(ending) ? { ...ending, stoppedAt: { steps: steps.taken } } : ending;
  }

  return {
    async exec(code, turn, caller) {
      const cell = await compileCell(code, NATIVE_PASSES).catch((error: Error) => error);
      return cell instanceof Error ? { kind: "continue", error: cell } : runCell(cell, turn, caller);
    },
    set,
    drop: (name) => void Reflect.deleteProperty(variables, name),
    close: () => iterators.end(),
  };
}

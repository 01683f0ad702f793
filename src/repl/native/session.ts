import { compileFunction } from "node:vm";
import { tailCallOf } from "../../core/agent-invoke.js";
import { type Caller, type CellResult, type ReplSession, type ReplStart, usesLanguageV1 } from "../../core/repl.js";
import { functionText, originOf } from "../../values/agent-code.js";
import { lazyImport } from "../../values/lazy-import.js";
import { CallbackGuard } from "../callbacks.js";
import { CellRegistry } from "../cell/cell-registry.js";
import { compileCell, type TransformedCell } from "../cell/compile.js";
import { printHint } from "../cell/hints.js";
import { CellCompletion, type CompiledCell } from "../cell/runtime.js";
import { define } from "../channel/wire.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { asError, printNote, unhandledNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import { importModule } from "../policy/imports.js";
import { propertyGuard } from "../policy/property-guard.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import { isAtLimit, StepCounter } from "../steps.js";
import { type ReplTask, TURN_ENDED } from "../task.js";
import { switchTo } from "./active-task.js";
import { makeNamespace } from "./globals.js";
import { NATIVE_PASSES } from "./passes.js";
import { nativePrintedForm } from "./printing.js";
import { viewBoundary } from "./readonly.js";
import { type NativeRuntime, nativeRuntime } from "./runtime.js";
import { showSourcesIn } from "./sources.js";
import { NativeTasks } from "./tasks.js";

const loadSaving = lazyImport(() => import("./saving.js"));

const stackOf = (thrown: unknown) => (thrown instanceof Error ? thrown.stack : "");

/** V8 quotes compiled code in some messages. This removes `$vars` and `$jaz`, which the model did not write. */
function hideCompiledNames(error: Error): Error {
  const message = String(error.message)
    .replace(/\$vars\.|\$jaz\.(global|constants)\./g, "")
    .replace(/\$jaz\.\w+\(\.\.\.\)/g, "(...)");
  if (message !== error.message) define(error, "message", message, false);
  return error;
}

export function openSession(settings: ReplSettings, start: ReplStart): ReplSession {
  const iterators = new OpenIterators(() => Object.values(start.variables));
  const tasks = new NativeTasks(start.currentCaller, settings.timeoutMs, iterators);
  const cells = new CellRegistry();
  const callbacks = new CallbackGuard(settings);
  const views = viewBoundary(start.currentCaller().readonlyData);
  const guard = propertyGuard(settings.properties, callbacks, views);
  const { variables, global, declared, replFunctions, printValues, showLibraries } = makeNamespace(tasks, (value) =>
    nativePrintedForm(value, { settings, guard, runtime, caller: tasks.current().caller }),
  );
  let isLanguageV1 = false;
  const fileContext = { settings, currentCaller: start.currentCaller };
  const runtime: NativeRuntime = nativeRuntime({
    tasks,
    callbacks,
    iterators,
    // Under a policy, the guard converts once it has taken its own proxies off.
    converter: settings.properties ? undefined : views,
    variables,
    global,
    isAgentFunction(fn) {
      if (replFunctions.has(fn)) return true;
      const origin = originOf(fn, functionText(fn));
      return origin !== undefined && cells.has(origin.source);
    },
    importModule: async (specifier) => guard.wrap(await importModule(fileContext, specifier)),
    usesLanguageV1: () => isLanguageV1,
    tail: (fn) => guard.wrap(tailCallOf(guard.unwrap(fn))) ?? fn,
  });
  /** What the host has set, and each of those values as agent code got it. */
  const given = new Map<string, unknown>();
  const bound = new Map<string, unknown>();
  const toAgent = (value: unknown) => guard.wrap(views.toAgent(value));
  function set(name: string, value: unknown): void {
    given.set(name, value);
    bound.set(name, name === "__history__" ? value : toAgent(value));
    define(variables, name, bound.get(name));
  }
  function drop(name: string): void {
    for (const holder of [given, bound]) holder.delete(name);
    Reflect.deleteProperty(variables, name);
  }
  for (const [name, value] of Object.entries(start.variables)) set(name, value);
  if (grantsFiles(settings)) define(variables, "fs", bound.set("fs", fileApi(fileContext)).get("fs"));
  const realm = { settings, variables, given, bound, cells, runtime, tasks, guard, toAgent, drop };

  /** Runs the cell's top-level code. Timers and promises that the code started may outlive the result. */
  async function runBody(cell: TransformedCell, task: ReplTask, turn: number): Promise<CellResult> {
    try {
      // A stack trace may hold frames of several REPLs, so the file name must be unique in the process.
      const filename = cells.add(cell.source, turn, true);
      // Compiled as a function, because V8 would keep a script in its compilation cache for ever.
      const compiled: CompiledCell = compileFunction(`return ${cell.code}`, [], { filename })();
      for (const name of cell.declared) declared.add(name);
      runtime.receivers.length = 0;
      tasks.resume(task);
      const running = compiled.call(isLanguageV1 ? undefined : global, runtime, variables);
      switchTo(undefined);
      const result = await running;
      tasks.resume(task);
      if (!(result instanceof CellCompletion)) {
        if (!isLanguageV1) showSourcesIn(result);
        return { kind: "return", value: views.toHost(guard.unwrap(result)) };
      }
      if (result.trailing !== undefined) {
        define(variables, "_", result.trailing);
        printValues("log", [result.trailing]);
      }
      return { kind: "continue" };
    } catch (thrown) {
      runtime.explainConstant(thrown);
      const error = hideCompiledNames(asError(thrown, settings, task.caller));
      const kind = thrown && thrown === runtime.finalError && settings.allowThrow ? "throw" : "continue";
      return { kind, error, trace: cells.trace(stackOf(thrown), turn) };
    } finally {
      switchTo(undefined);
    }
  }

  async function runCell(cell: TransformedCell, turn: number, caller: Caller): Promise<CellResult> {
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
        else tasks.suspendSoon(task);
      });
    const endReason = await new Promise<Error | undefined>((resolve) => tasks.whenEnded(task, resolve));
    for (const reason of tasks.takeUnhandledRejections()) {
      if (reason === endReason) continue;
      printNote(caller, unhandledNote(asError(reason, settings), cells.trace(stackOf(reason), turn)));
    }
    const wasStopped = endReason && endReason !== TURN_ENDED;
    const ending: CellResult = wasStopped
      ? { kind: "continue", error: endReason }
      : { ...result, statement: runtime.at.statement };
    iterators.afterTurn(task, ending);
    await printHint(caller, ending);
    return steps && isAtLimit(ending) ? { ...ending, stoppedAt: { steps: steps.taken } } : ending;
  }

  return {
    async exec(code, turn, caller) {
      isLanguageV1 = usesLanguageV1(caller.chance);
      showLibraries(!isLanguageV1);
      const cell = await compileCell(code, NATIVE_PASSES, isLanguageV1).catch((error: Error) => error);
      return cell instanceof Error ? { kind: "continue", error: cell } : runCell(cell, turn, caller);
    },
    save: async (request) => (await loadSaving()).save(realm, request),
    async restore(data, names, caller) {
      showLibraries(true);
      return (await loadSaving()).restore(realm, data, names, caller);
    },
    set,
    drop,
    close: () => iterators.end(),
  };
}

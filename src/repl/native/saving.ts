import { types } from "node:util";
import { compileFunction } from "node:vm";
import type { Caller, RestoredVariables, SavedVariables, SaveRequest } from "../../core/repl.js";
import { functionText, originOf } from "../../values/agent-code.js";
import { isView } from "../../values/readonly-view.js";
import { type CellRegistry, RESTORED_TURN } from "../cell/cell-registry.js";
import { compileCell } from "../cell/compile.js";
import type { CompiledCell } from "../cell/runtime.js";
import { hiddenBy } from "../policy/hidden.js";
import type { PropertyGuard } from "../policy/property-guard.js";
import { addSources, takeFactories } from "../saved/definitions.js";
import { completeSave, inputsIndexOf, planRestore, SAVE_TIMEOUT_MS } from "../saved/host.js";
import { type DefinitionFactory, restoreVariables, saveVariables } from "../saved/javascript.js";
import type { ReplSettings } from "../settings.js";
import { switchTo } from "./active-task.js";
import { NATIVE_PASSES } from "./passes.js";
import type { NativeRuntime } from "./runtime.js";
import type { NativeTasks } from "./tasks.js";

interface NativeRealm {
  readonly settings: ReplSettings;
  readonly variables: object;
  readonly given: ReadonlyMap<string, unknown>;
  readonly bound: ReadonlyMap<string, unknown>;
  readonly cells: CellRegistry;
  readonly runtime: NativeRuntime;
  readonly tasks: NativeTasks;
  readonly guard: PropertyGuard;
  toAgent(value: unknown): unknown;
  drop(name: string): void;
}

const hostOf = ({ given, settings }: NativeRealm) => ({ given, hides: hiddenBy(settings.properties) });

/** Leaves out `Temporal`, which is slow to load and is not needed to save its objects. */
function standardGlobals(variables: object): Map<string, unknown> {
  const builtIns = Object.getPrototypeOf(variables) as object;
  const names = Object.getOwnPropertyNames(builtIns).filter((name) => name !== "Temporal");
  return new Map(names.map((name) => [name, Reflect.get(builtIns, name)]));
}

export async function save(realm: NativeRealm, request: SaveRequest): Promise<SavedVariables> {
  const { variables, given, bound, cells, guard } = realm;
  const all = Object.getOwnPropertyNames(variables);
  const isUntouched = (name: string) =>
    bound.has(name) && Object.is(bound.get(name), Object.getOwnPropertyDescriptor(variables, name)?.value);
  const names = all.filter((name) => !isUntouched(name) || request.byValue.includes(name));
  // Here the host's objects look like the agent's, so only a search of the inputs tells them apart.
  const index = names.length > 0 ? inputsIndexOf(hostOf(realm), request) : undefined;
  const { hostObjects, ...saved } = saveVariables(
    {
      variables,
      standard: standardGlobals(variables),
      modules: realm.runtime.modules,
      isLibrary: () => false,
      isHostObject: (object) => types.isProxy(object) || isView(object) || index?.all.has(object) === true,
      agentCodeOf(fn) {
        const code = functionText(fn);
        const origin = originOf(fn, code);
        return origin && cells.has(origin.source) ? code : undefined;
      },
    },
    names,
    request.maxBytes,
  );
  const graph = { ...saved, replaced: all.filter((name) => given.has(name) && !isUntouched(name)) };
  await addSources(graph, (cell) => cells.has(cell));
  const unwrapped = hostObjects.map((object) =>
    types.isProxy(object) && !isView(object) ? guard.unwrap(object) : object,
  );
  return completeSave({ graph, hostObjects: unwrapped, index }, hostOf(realm), request);
}

export async function restore(
  realm: NativeRealm,
  data: string,
  names: readonly string[],
  caller: Caller,
): Promise<RestoredVariables> {
  const { variables, runtime, tasks } = realm;
  const { graph, hostValues, outcome } = planRestore(data, names, hostOf(realm));
  const cell = await compileCell(`return ${takeFactories(graph)}`, NATIVE_PASSES, false);
  const filename = realm.cells.add(cell.source, RESTORED_TURN, true);
  const compiled: CompiledCell = compileFunction(`return ${cell.code}`, [], { filename })();
  const task = tasks.start(caller, SAVE_TIMEOUT_MS, true);
  const inTask = <T>(code: () => T): T => {
    tasks.resume(task);
    try {
      return code();
    } finally {
      switchTo(undefined);
    }
  };
  try {
    const factories = (await inTask(() => compiled(runtime, variables))) as DefinitionFactory[];
    const failed = await restoreVariables(
      {
        variables,
        global: (name) => Reflect.get(Object.getPrototypeOf(variables), name),
        load: (specifier) => inTask(() => runtime.load(specifier)),
      },
      graph,
      hostValues.map(realm.toAgent),
      factories.map((factory) => (base) => inTask(() => factory(base))),
    );
    const restored = outcome(failed);
    for (const { name } of restored.lost) realm.drop(name);
    return restored;
  } finally {
    task.end();
  }
}

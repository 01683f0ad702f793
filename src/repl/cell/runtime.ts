/** The `$jaz` object, which compiled cells call. Each engine implements it. */
export interface CellRuntime {
  /** The index of the top-level statement that the cell has reached. */
  readonly at: { statement?: number };
  /** The task that the running code belongs to. */
  here(): unknown;
  /** Re-enters `task` after an await, and returns `value`. Throws if the task was cancelled meanwhile. */
  back<T>(task: unknown, value?: T): T | undefined;
  /** Called when the cell runs to its end. Returns a `CellCompletion`, to tell that apart from a `return`. */
  done(trailing?: unknown): unknown;
  /** Records the error of a top-level `throw new …`, with which the agent gives up. */
  final<T>(error: T): T;
  /** Called with the `invoke` of a top-level `return invoke(…)`. Gives the function to call in its place. */
  tail(fn: unknown): unknown;
  /** Called before and after an assignment. Returns the stored value, which on a host object is a copy. */
  stored<T>(before?: unknown, value?: T): T;
  named<T extends object>(fn: T, name: string): T;
  /** Assigning a property of this declares a top-level constant. */
  readonly constants: object;
  /** Makes these variables assignable, if they are constants, because the cell declares them again. */
  unlock(names: readonly string[]): void;
  /** Called with an object that is about to be assigned to. If it is `globalThis`, a constant in it gives way. */
  assignable(object: unknown): unknown;
  /** Notes the variables that a cell assigns, for `explainConstant`. */
  assigns(names: readonly string[]): void;
  /** Rewords the engine's error if it is that of assigning a top-level constant. */
  explainConstant(thrown: unknown): void;
  /** `self[name]` as a function of the list of its arguments, which may be longer than a call can take. */
  method(self: never, name: string): (args: unknown[]) => unknown;
  /** Imports a module. `variables` lists `[variable, export]` pairs to assign; a null export is the whole module. */
  load(specifier: string, variables?: unknown): Promise<unknown>;
  /** What has been imported, by specifier. */
  readonly modules: ReadonlyMap<string, object>;
}

export type CompiledCell = (runtime: CellRuntime, variables: object) => Promise<unknown>;

export class CellCompletion {
  constructor(readonly trailing: unknown) {}
}
// A promise would never resolve with one if agent code gave `Object.prototype` a `then`.
Object.setPrototypeOf(CellCompletion.prototype, null);

/** The parts of the runtime that are the same in every engine. */
export function commonRuntime(variables: object, importModule: (specifier: string) => PromiseLike<unknown>) {
  const modules = new Map<string, object>();
  return {
    modules,
    at: {} as CellRuntime["at"],
    done: (trailing?: unknown) => new CellCompletion(trailing),
    named: <T extends object>(fn: T, name: string) => Object.defineProperty(fn, "name", { value: name }),
    async load(specifier: string, wanted?: unknown) {
      const module = (await importModule(String(specifier))) as object;
      modules.set(String(specifier), module);
      for (const [variable, name] of Array.isArray(wanted) ? wanted : []) {
        if (name !== null && !(name in module)) throw new SyntaxError(`"${specifier}" has no export named ${name}`);
        Reflect.set(variables, variable, name === null ? module : Reflect.get(module, name));
      }
      return module;
    },
  };
}

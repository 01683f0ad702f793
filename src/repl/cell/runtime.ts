/** `$jaz`: what a compiled cell calls. */
export interface CellRuntime {
  /** The top-level statement that the cell has come to. */
  readonly at: { statement?: number };
  /** The task that the running code belongs to. */
  here(): unknown;
  /** Goes on after an await, in that task again. Throws if the task was cancelled meanwhile. */
  back<T>(task: unknown, value?: T): T | undefined;
  /** The cell ran to its end. The result tells this apart from a `return`. */
  done(trailing?: unknown): unknown;
  /** Marks the error of a top-level `throw new …`. */
  final<T>(error: T): T;
  /** Called before and after an assignment. Gives what it stored, which on a host object is a copy of the value. */
  stored<T>(before?: unknown, value?: T): T;
  named<T extends object>(fn: T, name: string): T;
  /** Imports a module, and sets each variable to one of its exports, or for null to the whole module. */
  load(specifier: string, variables?: unknown): Promise<unknown>;
}

export type CompiledCell = (runtime: CellRuntime, variables: object) => Promise<unknown>;

export class CellCompletion {
  constructor(readonly trailing: unknown) {}
}

/** The parts of the runtime that are the same in every engine. */
export function commonRuntime(variables: object, importModule: (specifier: string) => PromiseLike<unknown>) {
  return {
    at: {} as CellRuntime["at"],
    done: (trailing?: unknown) => new CellCompletion(trailing),
    named: <T extends object>(fn: T, name: string) => Object.defineProperty(fn, "name", { value: name }),
    async load(specifier: string, wanted?: unknown) {
      const module = (await importModule(String(specifier))) as object;
      for (const [variable, name] of Array.isArray(wanted) ? wanted : []) {
        if (name !== null && !(name in module)) throw new SyntaxError(`"${specifier}" has no export named ${name}`);
        Reflect.set(variables, variable, name === null ? module : Reflect.get(module, name));
      }
      return module;
    },
  };
}

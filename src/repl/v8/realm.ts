// One REPL in the child process: a V8 context with the guest runtime in it.
import { types } from "node:util";
import { compileFunction, constants, createContext, Script } from "node:vm";
import type { install, OuterFunctions } from "./guest/prelude.js";
import { withoutImportCalls } from "./no-import.js";

/** The two bundles, which the build puts here. Each is an expression. */
declare const GUEST_SCRIPTS: { readonly prelude: string; readonly runtime: string };

interface RuntimeEntries {
  notify(notices: string): void;
  receive(message: string): unknown;
  evaluated(cell: unknown): void;
  rejected(promise: unknown, reason: unknown, handled: number): void;
}

export interface GuestRealm extends RuntimeEntries {
  seed(low: number, high: number): void;
  evaluate(code: string, file: string): void;
  runJobs(): void;
  /** For a realm that has closed. V8 never frees a context that has a job queued. */
  emptyJobQueue(): void;
  /** Deletes global variables, and returns whether any of them existed. */
  drop(variables: readonly string[]): boolean;
  /** V8 does not tell whether a job is queued, so this is false only after they have all run. */
  mayHaveJobs: boolean;
  stopsInARow: number;
  /** Whether a clean-up has left it too full, and no command since has found room. */
  wasLeftFull: boolean;
  heldBytes: number;
}

const prelude = new Script(GUEST_SCRIPTS.prelude, { filename: "prelude" });
const runtime = new Script(GUEST_SCRIPTS.runtime, { filename: "runtime" });
/** A context runs its own queue of jobs after every script. */
export const EMPTY_SCRIPT = new Script("");
/** The time limit of each attempt to empty a closed realm's queue. An attempt that ends in time has emptied it. */
const LAST_JOBS_MS = [2, 20, 200];
const byObjectPrototype = new WeakMap<object, GuestRealm>();

export function createRealm(outer: OuterFunctions): GuestRealm {
  // An ordinary global object makes the agent's top-level variables many times faster.
  const global = createContext(constants.DONT_CONTEXTIFY, {
    microtaskMode: "afterEvaluate",
    codeGeneration: { strings: true, wasm: false },
  });
  const setUp = prelude.runInContext(global).install as typeof install;
  const { seed, objectPrototype, syntaxError } = setUp(outer, "fromBase64" in Uint8Array);
  runtime.runInContext(global);
  const { notify, receive, evaluated, rejected } = global.entries as RuntimeEntries;
  Reflect.deleteProperty(global, "entries");
  const realm: GuestRealm = {
    ...{ notify, receive, evaluated, rejected, seed },
    mayHaveJobs: false,
    stopsInARow: 0,
    wasLeftFull: false,
    heldBytes: 0,
    evaluate(code, filename) {
      let cell: unknown;
      try {
        cell = compileFunction(`return ${withoutImportCalls(code)}`, [], { parsingContext: global, filename })();
      } catch (error) {
        cell = syntaxError(String((error as Error).message));
      }
      evaluated(cell);
    },
    drop: (variables) =>
      variables.filter((name) => Object.hasOwn(global, name) && Reflect.deleteProperty(global, name)).length > 0,
    runJobs() {
      // If they are terminated, V8 drops the rest.
      realm.mayHaveJobs = false;
      EMPTY_SCRIPT.runInContext(global);
      realm.mayHaveJobs = false;
    },
    emptyJobQueue() {
      try {
        // The jobs of an ended task throw before they reach the agent's code.
        notify('[["endAllTasks"]]');
      } catch {
        // The agent has damaged the runtime, so its jobs run.
      }
      for (const timeout of LAST_JOBS_MS) {
        try {
          return void EMPTY_SCRIPT.runInContext(global, { timeout });
        } catch {
          // The jobs were terminated and dropped or, on a busy machine, had not begun.
        }
      }
    },
  };
  byObjectPrototype.set(objectPrototype, realm);
  return realm;
}

/** The realm that made a promise. No agent has another's prototypes, so none can pass a promise off as another's. */
export function realmOf(promise: object): GuestRealm | undefined {
  for (let holder = promise; holder && !types.isProxy(holder); holder = Object.getPrototypeOf(holder)) {
    if (byObjectPrototype.has(holder)) return byObjectPrototype.get(holder);
  }
  return undefined;
}

// Which process serves whom: one for each root, and one for each installation that only checks replies.
import { collectGarbage } from "../../../core/heap.js";
import { cached } from "../../../values/once.js";
import { Tenant } from "../../tenant.js";
import type { InterpreterLease, PythonEngine } from "../interpreter.js";
import type { PythonInstallation } from "./installation.js";
import { ProcessInterpreter } from "./interpreter.js";
import type { PythonMemoryLimits } from "./memory.js";

const CHECKER_LIMITS = { memoryBytes: 2 ** 30, totalBytes: 2 ** 30 };
const MIN_IDLE_FOR_COLLECTION = 8;

/** The processes whose REPLs are closed, and which run only because the host may hold a function of theirs. */
const idle = new Set<RootProcess>();
let collectAt = MIN_IDLE_FOR_COLLECTION;

/** V8 does not know that a small proxy holds a whole process, and so may see no reason to collect it for hours. */
function collectIfManyAreIdle(): void {
  collectAt = Math.min(collectAt, 2 * idle.size + MIN_IDLE_FOR_COLLECTION);
  if (idle.size < collectAt) return;
  collectAt = 2 * idle.size;
  collectGarbage();
}

/** A process that is started again after a crash, and ended once it has no users. */
class RootProcess {
  #python: ProcessInterpreter | undefined;
  #leases = 0;
  #retainers = 0;

  constructor(
    private readonly installation: PythonInstallation,
    private readonly limits: PythonMemoryLimits,
    private readonly tenant: Tenant,
  ) {}

  running(): ProcessInterpreter {
    if (this.#python && !this.#python.isClosed) return this.#python;
    this.#retainers = 0;
    const python: ProcessInterpreter = new ProcessInterpreter(this.installation, this.limits, this.tenant, () =>
      this.#retain(python),
    );
    this.#python = python;
    return python;
  }

  lease(): InterpreterLease {
    this.running();
    this.#leases++;
    idle.delete(this);
    return {
      acquire: (onWaiting) => this.running().started(onWaiting),
      release: () => {
        this.#leases--;
        this.#endIfUnused();
        if (idle.has(this)) collectIfManyAreIdle();
      },
    };
  }

  #retain(python: ProcessInterpreter): () => void {
    if (python === this.#python) this.#retainers++;
    return () => {
      if (python === this.#python) this.#retainers--;
      this.#endIfUnused();
    };
  }

  #endIfUnused(): void {
    if (this.#leases > 0) return;
    if (this.#retainers > 0 && !this.#python?.isClosed) return void idle.add(this);
    idle.delete(this);
    this.#python?.close();
  }
}

const checkers = new Map<PythonInstallation, RootProcess>();
const byRoot = new WeakMap<object, Map<string, RootProcess>>();

export function processEngine(installation: PythonInstallation, limits: PythonMemoryLimits): PythonEngine {
  // The REPLs of a root share a process even if they were made by separate calls, as under `byDepth`.
  const key = JSON.stringify([installation.file, installation.env, limits]);
  const checker = cached(checkers, installation, () => new RootProcess(installation, CHECKER_LIMITS, new Tenant()));
  return {
    lease(root) {
      checker.running();
      const processes = cached(byRoot, root, () => new Map());
      return cached(processes, key, () => new RootProcess(installation, limits, Tenant.of(root))).lease();
    },
    checker: () => checker.running().started(),
  };
}

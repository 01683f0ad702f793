// Which process serves whom: one for each root, and one for each installation that only checks replies.
import { cached } from "../../../values/once.js";
import { Tenant } from "../../tenant.js";
import type { InterpreterLease, PythonEngine } from "../interpreter.js";
import type { PythonInstallation } from "./installation.js";
import { ProcessInterpreter } from "./interpreter.js";
import type { PythonMemoryLimits } from "./memory.js";

const CHECKER_LIMITS = { memoryBytes: 2 ** 30, totalBytes: 2 ** 30 };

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
    return {
      acquire: (onWaiting) => this.running().started(onWaiting),
      release: () => {
        this.#leases--;
        this.#endIfUnused();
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
    if (this.#leases + this.#retainers === 0) this.#python?.close();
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

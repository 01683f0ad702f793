import { performance } from "../../values/real-time.js";
import { threadCpuMs } from "../channel/cpu-time.js";

/**
 * Two upper bounds on the time that code has worked. Elapsed time includes waits for a core. Processor time does not,
 * but it comes in steps of several milliseconds, and may include other threads.
 */
export interface WorkTime {
  readonly elapsedMs: number;
  readonly cpuMs: number;
}

export const NO_WORK: WorkTime = { elapsedMs: 0, cpuMs: 0 };

export const workMs = ({ elapsedMs, cpuMs }: WorkTime): number => Math.min(elapsedMs, cpuMs);

/** What the host's thread is doing: work for the agent, waiting for the agent's engine, or anything else. */
export type MeterState = "serving" | "waiting" | "paused";

/** The host looks at running code far more often than this, so a longer gap means that the process was stopped. */
const MAX_WAIT_MS = 250;

/** Adds up the work of one REPL: its engine's, and the runtime's on its behalf. */
export class WorkMeter {
  #elapsedMs = 0;
  #cpuMs = 0;
  #state: MeterState = "paused";
  #lastAt = 0;
  #lastThreadMs = 0;

  /** Returns the previous state. */
  enter(state: MeterState): MeterState {
    const before = this.#state;
    const at = performance.now();
    const threadMs = threadCpuMs(at);
    if (before === "waiting") this.#elapsedMs += Math.min(at - this.#lastAt, MAX_WAIT_MS);
    else if (before === "serving") {
      this.#elapsedMs += at - this.#lastAt;
      this.#cpuMs += threadMs - this.#lastThreadMs;
    }
    this.#lastAt = at;
    this.#lastThreadMs = threadMs;
    this.#state = state;
    return before;
  }

  addEngineCpu(ms: number): void {
    this.#cpuMs += ms;
  }

  /** `base`, plus the work since the reading `start`. */
  read(start = NO_WORK, base = NO_WORK): WorkTime {
    this.enter(this.#state);
    return {
      elapsedMs: base.elapsedMs + this.#elapsedMs - start.elapsedMs,
      cpuMs: base.cpuMs + this.#cpuMs - start.cpuMs,
    };
  }
}

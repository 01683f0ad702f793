// The clock of a Python process. It runs while agent code computes or blocks, and while the host works for it.
import { closeSync } from "node:fs";
import { performance } from "../../../values/real-time.js";
import { openProc, readStat } from "../../channel/cpu-time.js";

/** Python has nothing to do, runs, or waits while the host serves its request. */
type ProcessState = "idle" | "running" | "served";

const SAMPLE_EVERY_MS = 5;
/** A longer gap between two samples means that the host was busy or stopped, and says nothing about Python. */
const MAX_GAP_MS = 250;

function hostCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * On Linux it adds the main thread's processor time to the time for which samples find that thread asleep. So a wait
 * for a core or in a stopped process is free, and so is a library's use of several cores. Other systems do not tell
 * a thread's state cheaply, and there all the time for which the host waits for Python counts.
 */
export class AgentClock {
  #statFile: number | undefined;
  #totalMs = 0;
  #cpuMs = 0;
  #state: ProcessState = "idle";
  #stateSince = performance.now();
  #sampledAt = this.#stateSince;
  /** The host's processor time when it began to serve. */
  #hostCpuMs = 0;

  constructor(pid: number | undefined) {
    this.#statFile = openProc(`${pid}/task/${pid}/stat`);
  }

  now(): number {
    if (this.#state !== "served") return this.#totalMs;
    const ms = performance.now() - this.#stateSince;
    return this.#totalMs + (ms < 0.5 ? ms : Math.min(ms, hostCpuMs() - this.#hostCpuMs));
  }

  /** Returns the state before. Samples are spaced by running time alone, so that many short runs get their share. */
  setState(state: ProcessState): ProcessState {
    const before = this.#state;
    const now = performance.now();
    this.#totalMs = this.now();
    if (before !== "running") this.#sampledAt += now - this.#stateSince;
    [this.#state, this.#stateSince] = [state, now];
    if (state === "served") this.#hostCpuMs = hostCpuMs();
    return before;
  }

  get nextSampleInMs(): number {
    return Math.max(this.#sampledAt + SAMPLE_EVERY_MS - performance.now(), 0);
  }

  /** `waitsForHost` is asked after the state is read, since Python also sleeps once it has sent a request. */
  sample(waitsForHost: () => boolean): void {
    const now = performance.now();
    const gapMs = Math.min(now - this.#sampledAt, MAX_GAP_MS);
    this.#sampledAt = now;
    const isBlocked = this.#statFile === undefined || /[SD]/.test(this.#readState(this.#statFile));
    if (isBlocked && (!waitsForHost() || (this.#statFile === undefined && gapMs < 2 * SAMPLE_EVERY_MS))) {
      this.#totalMs += gapMs;
    }
  }

  /** Drops the processor time that starting took, which is nobody's. */
  reset(): void {
    if (this.#statFile !== undefined) this.#readState(this.#statFile);
    this.#totalMs = 0;
  }

  close(): void {
    if (this.#statFile !== undefined) closeSync(this.#statFile);
    this.#statFile = undefined;
  }

  /** Also adds the processor time that is new. */
  #readState(file: number): string {
    try {
      const { state, cpuMs } = readStat(file);
      this.#totalMs += cpuMs - this.#cpuMs;
      this.#cpuMs = cpuMs;
      return state;
    } catch {
      // The process has gone.
      return "";
    }
  }
}

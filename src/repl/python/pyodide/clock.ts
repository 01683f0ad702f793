import { performance } from "../../../values/real-time.js";
import { threadCpuMs } from "../../channel/cpu-time.js";

/**
 * The processor time of the caller's thread, plus the sleep that agent code asks for. Processor time comes in steps and
 * may include other threads, so this clock advances no faster than real time.
 */
export class ThreadClock {
  #readAt = performance.now();
  #ms = threadCpuMs();
  #sleptMs = 0;

  now(): number {
    const at = performance.now();
    this.#ms = Math.min(this.#ms + at - this.#readAt, threadCpuMs(at) + this.#sleptMs);
    this.#readAt = at;
    return this.#ms;
  }

  countSleep(ms: number): void {
    this.#sleptMs += ms;
  }
}

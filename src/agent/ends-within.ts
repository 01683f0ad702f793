import { clearTimeout, setTimeout } from "../values/real-time.js";

/** Waits at most `ms` for work that never rejects, and returns whether it ended in time. */
export function endsWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), ms);
    void work.then(() => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}

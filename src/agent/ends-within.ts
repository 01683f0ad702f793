import { clearTimeout, setTimeout } from "../values/real-time.js";

/** Waits for work that never rejects, but no longer than `ms`. Gives whether it has ended. */
export function endsWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), ms);
    void work.then(() => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}

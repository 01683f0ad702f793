import { cached } from "../values/once.js";
import { sharedState } from "../values/shared-state.js";
import type { Store } from "./store.js";

const queues = sharedState("storeQueues", () => new WeakMap<Store, Map<string, Promise<unknown>>>());

/** Runs `work` after all that this process has queued for the id, so that it does not find itself the other writer. */
export function enqueue<T>(store: Store, id: string, work: () => Promise<T>): Promise<T> {
  const tails = cached(queues, store, () => new Map());
  const running = Promise.resolve(tails.get(id)).then(work);
  const forget = () => void (tails.get(id) === tail && tails.delete(id));
  const tail = running.then(forget, forget);
  tails.set(id, tail);
  return running;
}

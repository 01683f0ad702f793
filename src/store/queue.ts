import { cached } from "../values/once.js";
import { performance, setTimeout } from "../values/real-time.js";
import { sharedState } from "../values/shared-state.js";
import type { RecordAddress, Store, StoreWriter } from "./store.js";

/** The pauses while another process updates a record, and how long they may add up to. */
const BUSY_MS = { min: 4, max: 200, total: 60_000 };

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

/** Waits while another process holds the id. Gives undefined once it is no longer wanted, as after a cancellation. */
export async function openWhenFree(
  { store, id }: RecordAddress,
  isWanted = () => true,
): Promise<StoreWriter | undefined> {
  const deadline = performance.now() + BUSY_MS.total;
  for (let pauseMs = BUSY_MS.min; isWanted(); pauseMs = Math.min(2 * pauseMs, BUSY_MS.max)) {
    const writer = await store.open(id);
    if (writer) return writer;
    if (performance.now() > deadline) {
      throw new Error(`another process has held ${JSON.stringify(id)} for ${BUSY_MS.total / 1000} seconds`);
    }
    await new Promise<void>((resolve) => setTimeout(resolve, pauseMs * Math.random()));
  }
  return undefined;
}

import { budgetPool } from "jaz-ts/hooks";
import { describe, expect, test, vi } from "vitest";
import { budgetIn, dollarModel, linesOf, run, storeProcess } from "./support.js";

const countOf = (processes, event) => processes.flatMap(({ events }) => events).filter((one) => one === event).length;

/** Opens an id once a killed process's hold on it has ended. */
export function openOnceFree(store, id) {
  return vi.waitUntil(() => store.open(id), { timeout: 20_000 });
}

/** What a store that processes share must do. `newStore` gives an empty `store`, and its `spec` for `storeProcess`. */
export function processConformance(newStore) {
  describe("across processes", () => {
    test("an id is held until its process is killed, and what that flushed is kept", async () => {
      const { store, spec } = newStore();
      const other = storeProcess(spec);
      await other.ask("open", "a");
      await other.ask("append", "1");
      expect(await store.open("a")).toBeUndefined();
      await other.kill();
      const writer = await openOnceFree(store, "a");
      writer.append("2");
      await writer.close();
      expect(await linesOf(store, "a")).toEqual(["1", "2"]);
    });

    test("a process that still holds an id can exit", async () => {
      const other = storeProcess(newStore().spec);
      await other.ask("open", "a");
      other.disconnect();
      expect(await other.exited).toEqual([0, null]);
    });

    test("neither a reader nor a kill finds half a replace", async () => {
      const { store, spec } = newStore();
      for (let kills = 0; kills < 3; kills++) {
        const other = storeProcess(spec);
        await expect.poll(() => other.ask("open", "a")).toBe(true);
        other.ask("replaceForever");
        await expect.poll(() => other.events).toEqual(["replaced"]);
        for (let reads = 0; reads <= 10; reads++) {
          if (reads === 10) await other.kill();
          const lines = await linesOf(store, "a");
          expect([lines.length, new Set(lines).size]).toEqual([20, 1]);
        }
      }
    });

    test("a killed run goes on in another process, with no call made again", async () => {
      const { store, spec } = newStore();
      const [first, second] = [storeProcess(spec), storeProcess(spec)];
      const code = "await step(1); await step(2).catch(() => {}); return step(3)";
      first.ask("resume", "a", code, 2);
      await expect.poll(() => first.events).toEqual(["model", "step 1", "step 2"]);
      await expect(second.ask("resume", "a", code)).rejects.toThrow(/being written by another process/);
      await first.kill();
      await (await openOnceFree(store, "journal/a")).close();
      expect([await second.ask("resume", "a", code), second.events]).toEqual([3, ["step 3"]]);
    });

    test("processes use all of one budget and no more", async () => {
      const { store, spec } = newStore();
      const processes = [1, 2, 3].map(() => storeProcess(spec));
      await Promise.all(processes.map((one) => one.ask("ready")));
      const endings = processes.flatMap((one) => [1, 2, 3].map(() => one.ask("spend", { usd: 100, key: "k" })));
      expect(new Set(await Promise.all(endings))).toEqual(new Set(["BudgetExhaustedError"]));
      expect([countOf(processes, "model"), (await budgetIn(store, "k")).spent.usd]).toEqual([99, 99]);
    });

    test("a budget counts every call of processes that are killed, and waits until their reservations expire", async () => {
      const { store, spec } = newStore();
      const limits = { usd: 400, key: "k" };
      const live = storeProcess(spec);
      live.ask("spend", limits, { hang: true });
      await expect.poll(() => live.events).toEqual(["model"]);
      const [[liveId, { expiresAt }]] = Object.entries((await budgetIn(store, "k")).reservations);

      const killed = [];
      for (let kills = 0; kills < 4; kills++) {
        const other = storeProcess(spec);
        killed.push(other);
        other.ask("spend", limits, { hang: true });
        for (let n = 0; n < 3; n++) other.ask("spend", limits);
        await expect.poll(() => other.events.length, { interval: 5 }).toBeGreaterThan(5);
        await other.kill();
      }
      const last = storeProcess(spec);
      const ending = last.ask("spend", limits);
      const now = () => budgetIn(store, "k");
      const counted = ({ spent, reservations }) => spent.usd + 2 * Object.keys(reservations).length;
      await expect.poll(async () => counted(await now()), { timeout: 60_000 }).toBeGreaterThan(398);
      await expect.poll(async () => (await now()).reservations[liveId].expiresAt).toBeGreaterThan(expiresAt);
      expect(await Promise.race([ending, "waiting"])).toBe("waiting");
      await live.kill();
      expect(await ending).toBe("BudgetExhaustedError");

      const pool = budgetPool({ ...limits, store });
      await expect(run(dollarModel(), pool)).rejects.toThrow(/unknown usage counted in full/);
      expect([pool.spent.usd, counted(await now())]).toEqual([399, 399]);
      expect(Object.keys((await now()).reservations).length).toBeGreaterThanOrEqual(5);
      expect(countOf([live, ...killed, last], "model")).toBeLessThanOrEqual(pool.spent.calls);
    });
  });
}

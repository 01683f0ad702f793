// Decides which replicas are compared with their shadows. This file also runs inside the sandbox.
import { scanCost, shadowMembers } from "./patches.js";

/** The replicas of one side, by export id. */
export interface ScannedReplicas {
  shadowAt(id: number): object | undefined;
  idOf(value: object): number | undefined;
  /** Compares one, and returns whether it has changed. */
  check(id: number): boolean;
  /** Compares all. Returns whether any but these has changed, and the `scanCost` of them all. */
  checkAll(except: ReadonlySet<number>): readonly [changed: boolean, cost: number];
}

/** In units of `scanCost`: what a turn may spend on scans, and what each call adds to that. */
const CREDIT = { reserve: 16_000_000, perCall: 500 };
const RECENT = { count: 8, maxCost: 200 };

/**
 * A scan at every call would make a loop of calls over much stored data quadratic. So scans are paid for from a credit,
 * and without credit only the newest replicas are compared.
 */
export class ScanSchedule {
  hasSkipped = false;
  /** What scans have cost since `pruned`. */
  spent = 0;
  #foundLate = false;
  #credit = CREDIT.reserve;
  #cost = 0;
  #recent: number[] = [];

  constructor(
    private readonly replicas: ScannedReplicas,
    private readonly speed = 1,
  ) {}

  /** Called once unused replicas are gone. What was spent on those is given back, since it will not recur. */
  pruned(): void {
    const before = this.#cost;
    this.#cost = this.replicas.checkAll(new Set())[1];
    this.#credit += before > 0 ? this.spent * Math.max(0, 1 - this.#cost / before) : 0;
    this.spent = 0;
  }

  /** Whether a scan is so cheap that none is ever skipped. */
  get isCheap(): boolean {
    return this.#cost <= CREDIT.perCall;
  }

  /** Returns whether a change was found after scans had been skipped, so that some code may have seen an old value. */
  endTurn(): boolean {
    const foundLate = this.#foundLate;
    this.#credit = CREDIT.reserve;
    this.#foundLate = false;
    return foundLate;
  }

  add(id: number | undefined, cost: number): void {
    this.#cost += cost;
    if (id === undefined || cost > RECENT.maxCost) return;
    if (this.#recent.push(id) > RECENT.count) this.#recent.shift();
  }

  /** Compares these replicas and all that are inside them, whatever the credit. */
  scanFrom(ids: Iterable<number>): void {
    const seen = new Set(ids);
    for (const id of seen) {
      const shadow = this.replicas.shadowAt(id);
      if (!shadow) continue;
      this.replicas.check(id);
      this.spent += scanCost(shadow);
      for (const member of shadowMembers(shadow)) {
        const inner = typeof member === "object" && member !== null ? this.replicas.idOf(member) : undefined;
        if (inner !== undefined) seen.add(inner);
      }
    }
  }

  scan(force: boolean): void {
    this.#credit = Math.min(this.#credit + CREDIT.perCall * this.speed, CREDIT.reserve);
    const isDue = force || this.#cost <= this.#credit;
    const checked = new Set<number>();
    if (!isDue || this.hasSkipped) {
      for (const id of this.#recent) {
        const shadow = this.replicas.shadowAt(id);
        if (!shadow || checked.has(id) || scanCost(shadow) > RECENT.maxCost) continue;
        checked.add(id);
        this.replicas.check(id);
      }
    }
    if (isDue) {
      const [changed, cost] = this.replicas.checkAll(checked);
      this.#foundLate ||= changed && this.hasSkipped;
      this.#cost = cost;
      this.spent += cost;
      if (!force) this.#credit -= cost;
    }
    this.hasSkipped = !isDue;
  }
}

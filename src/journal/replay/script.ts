import type { TraceChance } from "../trace.js";
import type { Hold, Watch } from "./watch.js";

type Pass = (scripted: boolean) => void;

interface Setting {
  readonly watch: Watch;
  readonly patienceMs: number;
  /** Whether the record holds all of the turn, so that nothing else may settle in it. */
  readonly whole: boolean;
  /** Whether the code ran out of time, as it must again: then the clock stops where its record does. */
  readonly timedOut: boolean;
}

/** Gives a turn's code the times that it read, and lets things settle in the order in which they did. */
export class Script implements Hold {
  readonly patienceMs: number;
  /** How many settlements have been repeated. */
  position = 0;
  /** How often the code could not go on in the recorded order. */
  slips = 0;
  #following = true;
  readonly #held = new Map<number, Pass[]>();
  #skipped = new Set<number>();
  #time = 0;
  #readsLeft = 0;
  #clockAt = 0;

  constructor(
    readonly recorded: TraceChance,
    private readonly setting: Setting,
  ) {
    this.patienceMs = setting.patienceMs;
  }

  /** Whether the record has settlements that are still to be repeated. */
  get hasMore(): boolean {
    return this.#following && this.position < this.recorded.settled.length;
  }

  /** Undefined where the record ends. */
  now(): number | undefined {
    const { clock } = this.recorded;
    if (this.#readsLeft <= 0) {
      if (this.#clockAt >= clock.length) return this.setting.timedOut && clock.length > 0 ? this.#time : undefined;
      this.#time += clock[this.#clockAt++] as number;
      this.#readsLeft = clock[this.#clockAt++] as number;
    }
    this.#readsLeft--;
    return this.#time;
  }

  due(wait: number, pass: Pass): void {
    if (!this.#following || this.#skipped.has(wait)) return void pass(false);
    const waiting = this.#held.get(wait);
    if (waiting) waiting.push(pass);
    else this.#held.set(wait, [pass]);
    this.#advance();
  }

  /** A timer that was cleared just as it fell due may be missing, so the first gap is stepped over. */
  giveUp(): void {
    const next = this.recorded.settled.findIndex((wait, at) => at >= this.position && this.#held.has(wait));
    if (++this.slips > 1 || next < 0) return void this.abandon();
    const later = new Set(this.recorded.settled.slice(next));
    this.#skipped = new Set(this.recorded.settled.slice(this.position, next).filter((wait) => !later.has(wait)));
    this.position = next;
    this.#advance();
  }

  /** From here on, things settle as they come. */
  abandon(): void {
    this.#following = false;
    this.setting.watch.remove(this);
    const held = [...this.#held.values()].flat();
    this.#held.clear();
    for (const pass of held) pass(false);
  }

  #advance(): void {
    const { settled } = this.recorded;
    const { watch, whole } = this.setting;
    for (;;) {
      const wait = settled[this.position] ?? -1;
      const waiting = this.#held.get(wait);
      const pass = waiting?.shift();
      if (!pass) break;
      if (waiting?.length === 0) this.#held.delete(wait);
      this.position++;
      watch.stir();
      pass(true);
    }
    if (this.position >= settled.length && !whole) this.abandon();
    else if (this.#held.size > 0) watch.add(this);
    else watch.remove(this);
  }
}

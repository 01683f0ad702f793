import { markError } from "../../core/mark-error.js";
import { performance } from "../../values/real-time.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { asError } from "../outcome.js";
import { refusal } from "../policy/allow-list.js";
import type { Task } from "../task.js";
import type { Wire } from "../wire.js";
import { COLLECTIONS } from "./collections.js";
import type { Visitor } from "./interpreter.js";
import type { Job } from "./job.js";
import { OBJECTS } from "./objects.js";
import type { Realm } from "./realm.js";
import type { Operations, Scene } from "./scene.js";
import { LOOP, SERVICES } from "./services.js";
import type { ToPython } from "./to-python.js";

const OPERATIONS: Operations<Visit> = { ...COLLECTIONS, ...OBJECTS, ...SERVICES, ...LOOP };
const STOP = JSON.stringify(["stop", null, 0]);

/** One stay of Python code on the stack: its clock, and the requests that it makes. */
export class Visit implements Visitor, Scene {
  readonly refs: ToPython;
  readonly iterators: OpenIterators;
  #since = performance.now();
  #pauses = 0;
  #hostCodeRan = false;
  #spentMs = 0;

  /** Without a job it is housekeeping, in which a destructor may run but can neither print nor call the host. */
  constructor(
    readonly realm: Realm,
    readonly job: Job | undefined,
  ) {
    this.refs = realm.refs;
    this.iterators = realm.iterators;
  }

  get task(): Task {
    if (!this.job) throw new Error("The turn that started this has ended.");
    return this.job.task;
  }

  get leftMs(): number {
    const left = this.job?.task.leftMs ?? Math.max(this.realm.settings.timeoutMs, 1000) - this.#spentMs;
    return this.#pauses > 0 ? left : left - (performance.now() - this.#since);
  }

  pause(): void {
    if (this.#pauses++ > 0) return;
    const ms = performance.now() - this.#since;
    this.#spentMs += ms;
    this.realm.totalMs += ms;
    if (this.job) this.job.task.spentMs += ms;
  }

  resume(): void {
    if (--this.#pauses === 0) this.#since = performance.now();
  }

  overdue(betweenSteps = false): boolean {
    if (this.#pauses > 0) return false;
    const task = this.job?.task;
    if (!task) return this.leftMs < 0 || this.realm.python.failure !== undefined;
    if (task.isOverdue(performance.now() - this.#since - (betweenSteps ? 0 : task.graceMs))) task.end(task.outOfTime());
    return task.error !== undefined;
  }

  print(text: string): void {
    if (!this.job?.task.error) this.job?.task.caller.print(text);
  }

  hostCode<T>(code: () => T): T {
    const { task } = this;
    this.pause();
    const before = this.realm.totalMs;
    try {
      return code();
    } finally {
      this.#hostCodeRan = true;
      // The time in callbacks is the agent's after all.
      task.spentMs += this.realm.totalMs - before;
      this.resume();
    }
  }

  checkProperty(object: object, key: string): void {
    const { properties } = this.realm.settings;
    if (properties && this.refs.hides(object, key)) throw refusal("Using the property", key, properties);
  }

  watch(promise: Promise<unknown>): void {
    this.job?.watch(promise);
  }

  serve(message: string): string {
    const [name, nodes, wires, released] = JSON.parse(message) as [string, Wire[], Wire[], number[]];
    // The event loop's bookkeeping goes on, so that stopped tasks can unwind.
    const stops = () => !(name in LOOP) && this.overdue();
    let reply: [string, Wire];
    this.#hostCodeRan = false;
    try {
      this.job?.task.caller.checkMemory?.(2 * message.length);
      // A request names its target and a key, or a function and its object, before what it passes on.
      const values = this.realm.decode(wires, nodes, released, 2) as never[];
      if (stops()) return STOP;
      const result = OPERATIONS[name]?.(this, ...values);
      if (stops()) return STOP;
      reply = ["ok", this.refs.encode(result)];
    } catch (thrown) {
      if (stops()) return STOP;
      if (this.job) markError(this.job.task.caller, thrown, this.#hostCodeRan);
      reply = ["error", this.refs.encode(asError(thrown, this.realm.settings))];
    }
    return JSON.stringify([...reply, Number(this.#hostCodeRan)]);
  }
}

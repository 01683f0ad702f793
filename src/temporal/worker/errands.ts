import type { Answer, Place, Request } from "../messages.js";
import type { Link } from "./link.js";
import type { Precedents } from "./precedents.js";

export interface ChildEnd {
  /** Gives its result, or throws its error. */
  result(): unknown;
  readonly fatal: boolean;
}

type Settlement = Answer | ChildEnd;

interface Errand {
  readonly kind: keyof typeof MAX_OUT;
  /** Called only if the workflow does not have the errand yet. */
  request(): Request;
}

/** Temporal allows a workflow 2,000 running children, and the questions must fit in one payload. */
const MAX_OUT = { child: 200, question: 100 };

interface Waiter {
  readonly kind: Errand["kind"];
  /** The errand that it waits for: its own, or an earlier child that is reused in its place. */
  target: string;
  resolve(settlement: Settlement): void;
}

/** What an invoke has asked its workflow for, and waits for: children and approvals. */
export class Errands {
  /** By the id of the errand, from the log and then from the news. */
  readonly settled = new Map<string, Settlement>();
  /** The children that the workflow has started. */
  readonly started = new Set<string>();
  readonly #waiters = new Map<string, Waiter>();
  /** The id of the waiter that each reused child answers, by the child's id. */
  readonly #reusedBy = new Map<string, string>();
  readonly #out = { child: new Set<string>(), question: new Set<string>() };
  readonly #queued = { child: new Map<string, Request>(), question: new Map<string, Request>() };
  #advancing = false;

  constructor(
    private readonly link: Link,
    private readonly precedents: Precedents,
    private readonly onChange: () => void,
  ) {}

  get count(): number {
    return this.#waiters.size;
  }

  get hasQuestions(): boolean {
    return this.#out.question.size > 0;
  }

  /** Where a child is that differs from its precedents, and so has not been started. */
  get heldBack(): Place | undefined {
    for (const request of this.#queued.child.values()) if (this.#isHeld(request)) return request.place;
    return undefined;
  }

  /** Has earlier children answer those that are held back, and gives how many do. */
  reuseForHeldBack(): number {
    const held = new Map<string, Place>();
    for (const [id, request] of this.#queued.child) if (this.#isHeld(request)) held.set(id, request.place);
    const pairs = this.precedents.pair(held);
    for (const [id, earlier] of pairs) {
      Object.assign(this.#waiters.get(id) ?? {}, { target: earlier });
      this.#queued.child.delete(id);
      this.#reusedBy.set(earlier, id);
      this.#out.child.add(earlier);
      const known = this.settled.get(earlier);
      if (known !== undefined) this.settle(earlier, known);
    }
    if (pairs.size > 0) this.#advanceSoon();
    return pairs.size;
  }

  startHeldBack(): void {
    this.precedents.waive();
    this.#advanceSoon();
  }

  /** `onCancel` subscribes to the end of whatever wants the errand, and gives a function that unsubscribes. */
  run(id: string, errand: Errand, onCancel: (stop: (reason: Error) => void) => () => void): Promise<Settlement> {
    const { kind } = errand;
    const known = this.settled.get(id);
    this.precedents.reach(id);
    this.#advanceSoon();
    if (known !== undefined) return Promise.resolve(known);
    return new Promise((resolve, reject) => {
      if (this.started.has(id)) this.#out[kind].add(id);
      else this.#queued[kind].set(id, errand.request());
      let unsubscribe = () => {};
      const waiter: Waiter = { kind, target: id, resolve: (settlement) => [unsubscribe(), resolve(settlement)] };
      this.#waiters.set(id, waiter);
      unsubscribe = onCancel((reason) => {
        const wasOut = this.#out[kind].has(waiter.target);
        this.#forget(id, waiter);
        if (wasOut && !this.#out[kind].has(waiter.target)) this.link.request({ withdraw: waiter.target });
        reject(reason);
      });
    });
  }

  settle(id: string, settlement: Settlement): void {
    // A child that was reused for another may still be asked for by its own id.
    if (!this.#waiters.has(id)) this.settled.set(id, settlement);
    for (const [waiterId, waiter] of this.#waitersFor(id)) {
      this.#forget(waiterId, waiter);
      waiter.resolve(settlement);
    }
  }

  #waitersFor(target: string): [id: string, waiter: Waiter][] {
    return [...new Set([this.#reusedBy.get(target) ?? target, target])].flatMap((id) => {
      const waiter = this.#waiters.get(id);
      return waiter ? [[id, waiter]] : [];
    });
  }

  #forget(id: string, { kind, target }: Waiter): void {
    this.#waiters.delete(id);
    this.#queued[kind].delete(id);
    if (this.#waitersFor(target).length === 0) this.#out[kind].delete(target);
    this.#advanceSoon();
  }

  /** Later, so that of many which are cancelled together none is started in the place of another. */
  #advanceSoon(): void {
    if (this.#advancing) return;
    this.#advancing = true;
    queueMicrotask(() => {
      this.#advancing = false;
      this.#advance("child");
      this.#advance("question");
      this.onChange();
    });
  }

  #isHeld(request: Request): request is Request & { place: Place } {
    return "place" in request && this.precedents.holdsBack(request.place);
  }

  #advance(kind: Errand["kind"]): void {
    for (const [id, request] of this.#queued[kind]) {
      if (this.#out[kind].size >= MAX_OUT[kind]) break;
      if (this.#isHeld(request)) continue;
      this.#queued[kind].delete(id);
      this.#out[kind].add(id);
      this.link.request(request);
    }
  }
}

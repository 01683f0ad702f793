import type { ApprovalAnswer, ChildPosition, WorkflowRequest } from "../messages.js";
import type { ChildReplayGuard } from "./child-replay-guard.js";
import type { WorkflowChannel } from "./workflow-channel.js";

export interface ChildWorkflowEnd {
  /** Returns the child's result, or throws its error. */
  result(): unknown;
  readonly fatal: boolean;
}

type RequestResponse = ApprovalAnswer | ChildWorkflowEnd;

interface RequestSpec {
  readonly kind: keyof typeof MAX_ACTIVE;
  /** Builds the request. Not called if the child has already started or the response is known. */
  request(): WorkflowRequest;
}

/** Temporal allows a workflow 2,000 running children, and all pending approvals must fit in one payload. */
const MAX_ACTIVE = { child: 200, approval: 100 };

interface RequestWaiter {
  readonly kind: RequestSpec["kind"];
  /** The id that it waits for: its own, or that of an earlier child that is reused in its place. */
  target: string;
  resolve(response: RequestResponse): void;
}

/** The child workflows and approvals that an invoke waits for. Requests beyond `MAX_ACTIVE` are queued. */
export class PendingRequests {
  /** The responses by request id, from the log and then from notifications. */
  readonly #settled = new Map<string, RequestResponse>();
  /** The children that the workflow has started. */
  readonly started = new Set<string>();
  readonly #waiters = new Map<string, RequestWaiter>();
  /** The id of the waiter that each reused child answers, by the child's id. */
  readonly #reusedBy = new Map<string, string>();
  /** The requests that the workflow has been sent and has not answered. */
  readonly #active = { child: new Set<string>(), approval: new Set<string>() };
  readonly #queued = { child: new Map<string, WorkflowRequest>(), approval: new Map<string, WorkflowRequest>() };
  #sendScheduled = false;

  constructor(
    private readonly channel: WorkflowChannel,
    private readonly replayGuard: ChildReplayGuard,
    private readonly onChange: () => void,
  ) {}

  get count(): number {
    return this.#waiters.size;
  }

  get hasApprovals(): boolean {
    return this.#active.approval.size > 0;
  }

  /** The position of the first queued child that the replay guard keeps from starting. */
  get heldBack(): ChildPosition | undefined {
    for (const request of this.#queued.child.values()) if (this.#isHeld(request)) return request.place;
    return undefined;
  }

  /** Makes held-back children wait for unclaimed earlier children instead. Returns how many were paired. */
  reuseForHeldBack(): number {
    const held = new Map<string, ChildPosition>();
    for (const [id, request] of this.#queued.child) if (this.#isHeld(request)) held.set(id, request.place);
    const pairs = this.replayGuard.pair(held);
    for (const [id, earlier] of pairs) {
      Object.assign(this.#waiters.get(id) ?? {}, { target: earlier });
      this.#queued.child.delete(id);
      this.#reusedBy.set(earlier, id);
      this.#active.child.add(earlier);
      const known = this.#settled.get(earlier);
      if (known !== undefined) this.settle(earlier, known);
    }
    if (pairs.size > 0) this.#scheduleSend();
    return pairs.size;
  }

  startHeldBack(): void {
    this.replayGuard.allowNewChildren();
    this.#scheduleSend();
  }

  /** Resolves with the response. If `signal` aborts first, it withdraws the request and rejects. */
  run(id: string, spec: RequestSpec, signal: AbortSignal): Promise<RequestResponse> {
    const { kind } = spec;
    const known = this.#settled.get(id);
    this.replayGuard.claim(id);
    this.#scheduleSend();
    if (known !== undefined) return Promise.resolve(known);
    return new Promise((resolve, reject) => {
      if (this.started.has(id)) this.#active[kind].add(id);
      else this.#queued[kind].set(id, spec.request());
      const unsubscribe = () => signal.removeEventListener("abort", withdraw);
      const waiter: RequestWaiter = { kind, target: id, resolve: (response) => [unsubscribe(), resolve(response)] };
      this.#waiters.set(id, waiter);
      const withdraw = () => {
        const wasActive = this.#active[kind].has(waiter.target);
        this.#forget(id, waiter);
        if (wasActive && !this.#active[kind].has(waiter.target)) this.channel.request({ withdraw: waiter.target });
        reject(signal.reason);
      };
      if (signal.aborted) withdraw();
      else signal.addEventListener("abort", withdraw);
    });
  }

  settle(id: string, response: RequestResponse): void {
    // Keep the result of a reused child, since it may still be requested under its own id.
    if (!this.#waiters.has(id)) this.#settled.set(id, response);
    for (const [waiterId, waiter] of this.#waitersFor(id)) {
      this.#forget(waiterId, waiter);
      waiter.resolve(response);
    }
  }

  #waitersFor(target: string): [id: string, waiter: RequestWaiter][] {
    return [...new Set([this.#reusedBy.get(target) ?? target, target])].flatMap((id) => {
      const waiter = this.#waiters.get(id);
      return waiter ? [[id, waiter]] : [];
    });
  }

  #forget(id: string, { kind, target }: RequestWaiter): void {
    this.#waiters.delete(id);
    this.#queued[kind].delete(id);
    if (this.#waitersFor(target).length === 0) this.#active[kind].delete(target);
    this.#scheduleSend();
  }

  /** Deferred, so that cancelling many requests together does not send a queued one that is about to be cancelled. */
  #scheduleSend(): void {
    if (this.#sendScheduled) return;
    this.#sendScheduled = true;
    queueMicrotask(() => {
      this.#sendScheduled = false;
      this.#sendQueued("child");
      this.#sendQueued("approval");
      this.onChange();
    });
  }

  #isHeld(request: WorkflowRequest): request is WorkflowRequest & { place: ChildPosition } {
    return "place" in request && this.replayGuard.holdsBack(request.place);
  }

  #sendQueued(kind: RequestSpec["kind"]): void {
    for (const [id, request] of this.#queued[kind]) {
      if (this.#active[kind].size >= MAX_ACTIVE[kind]) break;
      if (this.#isHeld(request)) continue;
      this.#queued[kind].delete(id);
      this.#active[kind].add(id);
      this.channel.request(request);
    }
  }
}

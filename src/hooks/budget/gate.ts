import type { Hook, HookEvent } from "../../core/hook.js";
import { sharedState } from "../../values/shared-state.js";

type Sending = HookEvent<"querySend">;
export type CallOutcome = Awaited<Sending["settled"]>;

/** Leave to make one model call. */
export interface Permit {
  readonly maxOutputTokens?: number;
  release(settlement: CallOutcome): void;
}

/**
 * Called once as a call joins the queue. What it gives is asked whenever the call is first in line: for a pass, an
 * error to end with, or undefined to wait until some other pass is released.
 */
type Admit = (event: Sending, maxOutputTokens: number | undefined) => () => Permit | Error | undefined;

interface Gate {
  readonly rank: number;
  enter(event: Sending, maxOutputTokens: number | undefined): Promise<Permit | Error>;
}

type GateHandlers = Required<Pick<Hook, "last" | "queryEnter" | "querySend" | "queryExit">>;

interface Route {
  readonly gates: Gate[];
  verdicts?: Promise<Map<Gate, Permit | Error>>;
}

/** `routes` has the gates that each model call has to pass, by `queryId`. All copies of the package keep one order. */
const gates = sharedState("gates", () => ({ routes: new Map<string, Route>(), made: 0 }));
const { routes } = gates;

/**
 * The handlers of a hook that admits model calls, first come first served. A call passes all its gates in one
 * order, whatever the order of its hooks, so two runs never each hold what the other waits for. Slots come before
 * budgets, so that a call reserves nothing while it waits for a slot.
 */
export function gate(kind: "slots" | "budget", admit: Admit): GateHandlers {
  const self: Gate = { rank: kind === "slots" ? -++gates.made : ++gates.made, enter: queueFor(admit) };
  return {
    // So that a reply which another hook supplies needs no pass.
    last: true,
    queryEnter({ queryId }): void {
      routes.set(queryId, { gates: [...(routes.get(queryId)?.gates ?? []), self] });
    },
    async querySend(event) {
      const route = routes.get(event.queryId) ?? { gates: [self] };
      if (event.supplied) return;
      route.verdicts ??= passAll(route.gates, event);
      const verdict = (await route.verdicts).get(self);
      // Each hook returns its own refusal, because that decides which subtree ends.
      return verdict instanceof Error ? { abort: verdict } : { maxOutputTokens: verdict?.maxOutputTokens };
    },
    queryExit({ queryId }): void {
      routes.delete(queryId);
    },
  };
}

async function passAll(gates: readonly Gate[], event: Sending): Promise<Map<Gate, Permit | Error>> {
  const verdicts = new Map<Gate, Permit | Error>();
  let ceiling = event.maxOutputTokens;
  for (const next of gates.toSorted((a, b) => a.rank - b.rank)) {
    const verdict = await next.enter(event, ceiling);
    verdicts.set(next, verdict);
    if (verdict instanceof Error) break;
    ceiling = verdict.maxOutputTokens ?? ceiling;
  }
  return verdicts;
}

function queueFor(admit: Admit): Gate["enter"] {
  /** Each tries to get in, and says whether it has stopped waiting. */
  const waiting = new Set<() => boolean>();
  function advance(): void {
    for (const attempt of waiting) {
      if (!attempt()) break;
      waiting.delete(attempt);
    }
  }
  return (event, ceiling) =>
    new Promise((resolve, reject) => {
      const { signal, settled } = event;
      const ask = admit(event, ceiling);
      function attempt(): boolean {
        try {
          signal.throwIfAborted();
          const verdict = ask();
          if (verdict === undefined) return false;
          if (!(verdict instanceof Error)) {
            // Why a call was cancelled says nothing of what the provider did with it.
            settled.then((end) => verdict.release(signal.aborted ? { ...end, error: undefined } : end)).then(advance);
          }
          resolve(verdict);
        } catch (error) {
          reject(error);
        }
        return true;
      }
      waiting.add(attempt);
      // A call that is cancelled while it waits must not hold up those behind it.
      settled.then(() => waiting.delete(attempt) && advance());
      advance();
    });
}

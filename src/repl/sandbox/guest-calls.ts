// Runs guest code for the host outside a cell, such as a function that the agent handed out.
import { types } from "node:util";
import type { Caller } from "../../core/repl.js";
import { ReplError } from "../../values/errors.js";
import type { EncodedValues } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { ExportOrigin } from "../membrane/language.js";
import type { Membrane } from "../membrane/membrane.js";
import type { TurnSync } from "../membrane/turn-sync.js";
import type { ReplSettings } from "../settings.js";
import type { ReplTask } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import type { EngineLimiter } from "./limiter.js";
import type { Scheduler } from "./scheduler.js";
import type { Snapshots } from "./snapshots.js";

interface CalledGuest {
  readonly settings: ReplSettings;
  readonly tenant: Tenant;
  readonly limiter: EngineLimiter;
  readonly scheduler: Scheduler;
  readonly membrane: Membrane;
  readonly iterators: OpenIterators;
  readonly snapshots: Snapshots;
  readonly turnSync: TurnSync;
  decode(task: ReplTask, encoded: EncodedValues): unknown[];
}

interface GuestCall {
  /** An operation of `javascript/guest/main.ts`. */
  readonly operation: string;
  readonly values: readonly unknown[];
  readonly caller: Caller;
  readonly runsJobs?: boolean;
  readonly limitMs?: number;
}

export function encodeAll(membrane: Membrane, values: readonly unknown[], origin?: ExportOrigin): Wire[] {
  return values.map((value) => {
    try {
      return membrane.encode(value, origin);
    } catch {
      // Only a revoked proxy or an error with a throwing getter gets here, and the engine is not at fault.
      return [];
    }
  });
}

/** Makes the call under a fresh time limit, which also covers what it leaves running. */
export function* runInGuest(guest: CalledGuest, call: GuestCall): Computation<unknown> {
  const { limiter, scheduler } = guest;
  const { operation, values, caller, runsJobs = false, limitMs = guest.settings.timeoutMs } = call;
  const task = scheduler.start(caller, limitMs, false);
  let result: unknown;
  let resumable = false;
  try {
    const encode = () => encodeAll(guest.membrane, values);
    const [threw, mayResume, encoded] = yield* scheduler.send(task, operation, encode, { runsJobs });
    resumable = mayResume;
    [result] = guest.decode(task, encoded as EncodedValues);
    if (threw) throw result;
    guest.iterators.markShared([result]);
    return result;
  } finally {
    const done = () => {
      task.bodyDone = true;
      scheduler.drainFor(task);
    };
    if (types.isPromise(result)) {
      scheduler.drainFor(task);
      result.then(done, done);
    } else if (resumable || (limiter.hasJobs && !limiter.runs.task)) done();
    else task.end();
  }
}

/** Like `runInGuest`, for an operation whose first value is the host's proxy for an object of the agent's. */
export function* runOnProxy(guest: CalledGuest, call: GuestCall): Computation<unknown> {
  const { snapshots, tenant } = guest;
  yield* guest.limiter.prepare();
  if (snapshots.isLost) throw new ReplError("The agent made this before its REPL restarted, so it no longer exists.");
  if (guest.membrane.imports.idOf(call.values[0] as object) === undefined) {
    throw new ReplError("The agent made this in a turn that was undone, so it no longer exists.");
  }
  snapshots.beforeCall();
  tenant.nestedCalls++;
  try {
    return yield* runInGuest(guest, call);
  } finally {
    tenant.nestedCalls--;
    guest.turnSync.afterCall(call.caller);
  }
}

import type { Spending } from "../../hooks/budget/ledger.js";
import { checkStream } from "../../hooks/checks.js";
import { pathFor } from "../../journal/read.js";
import { CancelledError, ReturnTypeError, UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import { type Client, isNamed, persist } from "../connection.js";
import { ClusterError } from "../errors.js";
import type { Answer, Ask, Ending, Outcome, Status } from "../messages.js";
import { endingOf, openOutcome } from "../outcomes.js";
import { Reader, severalAtOnce } from "../parcels.js";
import { CLIENT_NAMES, unpack } from "../travel.js";
import { shapeHere } from "./plan.js";
import { showProgress } from "./progress.js";
import { askOrRead, checkJob, type Remote } from "./remote.js";
import { saveJournal, traceOfJob } from "./trace.js";
import type { Job, JobStatus, PendingCall } from "./types.js";

export function jobOf<Result>(remote: Remote, id: string, returns: unknown): Job<Result> {
  let checked = false;
  const call = <T>(act: (client: Client, signal: AbortSignal) => Promise<T>) =>
    remote.call(id, async (client, signal) => {
      if (!checked) await checkJob(client, id);
      checked = true;
      return act(client, signal);
    });
  const status = () => call((client) => statusOf(client, id));
  return {
    id,
    status,
    async result(options = {}) {
      checkKeys("result", options, ["progress", "signal"]);
      if (options.signal !== undefined && !(options.signal instanceof AbortSignal))
        throw new UsageError("signal must be an AbortSignal, such as controller.signal.");
      const stream = options.progress === true ? process.stderr : options.progress || undefined;
      checkStream("progress", stream);
      const stop = stream && showProgress(stream, status);
      try {
        const outcome = await call(async (client, closing) => {
          const signal = options.signal ? AbortSignal.any([closing, options.signal]) : closing;
          const ending = await persist(client, signal, () => endingOf(client, id)).catch((cause: unknown) => {
            if (!options.signal?.aborted) throw cause;
            throw new CancelledError("The wait was cancelled. The job goes on; attach to it again by its id.", {
              cause,
            });
          });
          return resultOf(ending, new Reader(client), returns);
        });
        if (outcome.status === "rejected") throw outcome.reason;
        return outcome.value as Result;
      } finally {
        await stop?.();
      }
    },
    cancel: () =>
      call(async (client) => {
        await client.workflow.getHandle(id).cancel();
      }),
    approvals: () => call((client) => approvalsBelow(client, id, call)),
    trace: () => call((client) => traceOfJob(client, id)),
    async saveTrace(path) {
      const file = pathFor("saveTrace", path);
      await call((client) => saveJournal(client, id, file));
    },
  };
}

async function resultOf(ending: Ending, reader: Reader, returns: unknown): Promise<PromiseSettledResult<unknown>> {
  const shape = await shapeHere(returns);
  const settle = async (outcome: Outcome): Promise<PromiseSettledResult<unknown>> => {
    const give = await openOutcome(outcome, (parcel) => reader.open(parcel), CLIENT_NAMES);
    try {
      const value = give();
      const verdict = (await shape?.check(value)) ?? { value };
      if ("value" in verdict) return { status: "fulfilled", value: verdict.value };
      const message = `The result fits the JSON Schema of returns, but not returns itself: ${verdict.problem}`;
      throw new ReturnTypeError(message, { cause: value });
    } catch (reason) {
      return { status: "rejected", reason };
    }
  };
  const { total } = ending.counts;
  if (total === undefined) return settle(ending.outcome);

  // An item that never started has the error that stopped the batch.
  const outcomes = Array.from({ length: total }, () => ending.outcome);
  const items = new Map<string, number | undefined>();
  for (const entry of await reader.entriesOf(ending.log)) {
    if ("started" in entry) items.set(entry.started, entry.item);
    if ("ended" in entry) outcomes[items.get(entry.ended) as number] = entry.outcome;
  }
  const value: PromiseSettledResult<unknown>[] = new Array(total);
  await severalAtOnce(outcomes, async (outcome, at) => {
    value[at] = await settle(outcome);
  });
  return { status: "fulfilled", value };
}

async function statusOf(client: Client, id: string): Promise<JobStatus> {
  const { live, final } = await askOrRead<Status>(client, id, "status");
  const { counts, budgetId } = live ?? final;
  const budget = budgetId
    ? await askOrRead<Spending, Spending>(client, budgetId, "spent").catch(unlessGone)
    : undefined;
  const spent = budget?.live ?? budget?.final;
  const error = final?.outcome.error;
  const state = live ? "running" : !error ? "done" : error.name === "CancelledError" ? "cancelled" : "failed";
  return { state, running: live?.children.length ?? 0, ...counts, ...(spent?.calls !== undefined && { spent }) };
}

/** A workflow is listed as soon as it is asked for, which is a little before it exists. */
function unlessGone(error: unknown): undefined {
  if (isNamed(error, "WorkflowNotFoundError")) return undefined;
  throw error;
}

type Call = <T>(act: (client: Client) => Promise<T>) => Promise<T>;

async function approvalsBelow(client: Client, id: string, call: Call): Promise<PendingCall[]> {
  const reader = new Reader(client);
  const pending: PendingCall[] = [];
  for (let level = [id]; level.length > 0; ) {
    const found: (Status | undefined)[] = [];
    await severalAtOnce(level, async (workflowId, at) => {
      found[at] = (await askOrRead<Status>(client, workflowId, "status").catch(unlessGone))?.live;
    });
    for (const [at, workflowId] of level.entries()) {
      for (const ask of found[at]?.asks ?? []) {
        const argument = ask.argument && unpack(await reader.open(ask.argument), CLIENT_NAMES);
        pending.push(pendingCall({ ask, workflowId, argument }, call));
      }
    }
    level = found.flatMap((status) => status?.children ?? []);
  }
  return pending;
}

function pendingCall({ ask, workflowId, argument }: { ask: Ask; workflowId: string; argument: unknown }, call: Call) {
  const { id, name, preview } = ask;
  const give = (answer: Answer) =>
    call(async (client) => {
      try {
        await client.workflow.getHandle(workflowId).executeUpdate("answer", { args: [{ id, answer }] });
      } catch (cause) {
        if (!isNamed(cause, "WorkflowUpdateFailedError") && !isNamed(cause, "WorkflowNotFoundError")) throw cause;
        throw new ClusterError(`This call of ${name} waits no longer: it was answered or cancelled.`, { cause });
      }
    });
  const refuse = async (reason?: string) => {
    if (reason !== undefined && typeof reason !== "string") throw new UsageError("The reason must be a string.");
    await give(reason || false);
  };
  return { id, workflowId, name, argument, preview, approve: () => give(true), refuse } satisfies PendingCall;
}

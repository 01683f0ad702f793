import type { Spending } from "../../hooks/budget/ledger.js";
import { checkStream } from "../../hooks/checks.js";
import { resolveTracePath } from "../../journal/location.js";
import { CancelledError, ReturnTypeError, UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import { hasErrorName, ifNotFound, retryTransient, type SdkClient } from "../connection.js";
import { ClusterError } from "../errors.js";
import type { ApprovalAnswer, InvokeOutcome, PendingApproval, WorkflowResult, WorkflowStatus } from "../messages.js";
import { awaitResult, loadOutcome } from "../outcomes.js";
import { forEachConcurrently, PayloadReader } from "../payloads.js";
import { CLIENT_NAMES, deserialize } from "../serialize.js";
import { checkJob, type LazyConnection, queryOrResult } from "./lazy-connection.js";
import { clientSchema } from "./prepare.js";
import { showProgress } from "./progress.js";
import { saveJournal, traceOfJob } from "./trace.js";
import type { Job, JobStatus, PendingCall } from "./types.js";

export function jobHandle<Result>(connection: LazyConnection, id: string, returns: unknown): Job<Result> {
  let checked = false;
  const call = <T>(act: (client: SdkClient, signal: AbortSignal) => Promise<T>) =>
    connection.call(id, async (client, signal) => {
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
          const result = await retryTransient(client, signal, () => awaitResult(client, id)).catch((cause: unknown) => {
            if (!options.signal?.aborted) throw cause;
            throw new CancelledError("The wait was cancelled. The job goes on; attach to it again by its id.", {
              cause,
            });
          });
          return settleResult(result, new PayloadReader(client), returns);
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
    approvals: () => call((client) => collectApprovals(client, id, call)),
    trace: () => call((client) => traceOfJob(client, id)),
    async saveTrace(path) {
      const file = resolveTracePath("saveTrace", path);
      await call((client) => saveJournal(client, id, file));
    },
  };
}

async function settleResult(
  result: WorkflowResult,
  reader: PayloadReader,
  returns: unknown,
): Promise<PromiseSettledResult<unknown>> {
  const schema = await clientSchema(returns);
  const settle = async (outcome: InvokeOutcome): Promise<PromiseSettledResult<unknown>> => {
    const valueOrThrow = await loadOutcome(outcome, (ref) => reader.read(ref), CLIENT_NAMES);
    try {
      const value = valueOrThrow();
      const verdict = (await schema?.check(value)) ?? { value };
      if ("value" in verdict) return { status: "fulfilled", value: verdict.value };
      const message = `The result fits the JSON Schema of returns, but not returns itself: ${verdict.problem}`;
      throw new ReturnTypeError(message, { cause: value });
    } catch (reason) {
      return { status: "rejected", reason };
    }
  };
  const { total } = result.counts;
  if (total === undefined) return settle(result.outcome);

  // An item that never started has the error that stopped the batch.
  const outcomes = Array.from({ length: total }, () => result.outcome);
  const items = new Map<string, number | undefined>();
  for (const entry of await reader.readEntries(result.log)) {
    if ("started" in entry) items.set(entry.started, entry.item);
    if ("ended" in entry) outcomes[items.get(entry.ended) as number] = entry.outcome;
  }
  const value: PromiseSettledResult<unknown>[] = new Array(total);
  await forEachConcurrently(outcomes, async (outcome, at) => {
    value[at] = await settle(outcome);
  });
  return { status: "fulfilled", value };
}

async function statusOf(client: SdkClient, id: string): Promise<JobStatus> {
  const { live, final } = await queryOrResult<WorkflowStatus>(client, id, "status");
  const { counts, budgetId } = live ?? final;
  const budget = budgetId
    ? await queryOrResult<Spending, Spending>(client, budgetId, "spent").catch(ifNotFound(undefined))
    : undefined;
  const spent = budget?.live ?? budget?.final;
  const error = final?.outcome.error;
  const state = live ? "running" : !error ? "done" : error.name === "CancelledError" ? "cancelled" : "failed";
  return { state, running: live?.children.length ?? 0, ...counts, ...(spent?.calls !== undefined && { spent }) };
}

type JobRequest = <T>(act: (client: SdkClient) => Promise<T>) => Promise<T>;

async function collectApprovals(client: SdkClient, id: string, call: JobRequest): Promise<PendingCall[]> {
  const reader = new PayloadReader(client);
  const pending: PendingCall[] = [];
  for (let level = [id]; level.length > 0; ) {
    const found: (WorkflowStatus | undefined)[] = [];
    await forEachConcurrently(level, async (workflowId, at) => {
      // A parent lists a child shortly before the child exists.
      const status = await queryOrResult<WorkflowStatus>(client, workflowId, "status").catch(ifNotFound(undefined));
      found[at] = status?.live;
    });
    for (const [at, workflowId] of level.entries()) {
      for (const ask of found[at]?.asks ?? []) {
        const argument = ask.argument && deserialize(await reader.read(ask.argument), CLIENT_NAMES);
        pending.push(pendingCall({ ask, workflowId, argument }, call));
      }
    }
    level = found.flatMap((status) => status?.children ?? []);
  }
  return pending;
}

function pendingCall(
  { ask, workflowId, argument }: { ask: PendingApproval; workflowId: string; argument: unknown },
  call: JobRequest,
) {
  const { id, name, preview } = ask;
  const sendAnswer = (answer: ApprovalAnswer) =>
    call(async (client) => {
      try {
        await client.workflow.getHandle(workflowId).executeUpdate("answer", { args: [{ id, answer }] });
      } catch (cause) {
        if (!hasErrorName(cause, "WorkflowUpdateFailedError") && !hasErrorName(cause, "WorkflowNotFoundError"))
          throw cause;
        throw new ClusterError(`This call of ${name} waits no longer: it was answered or cancelled.`, { cause });
      }
    });
  const refuse = async (reason?: string) => {
    if (reason !== undefined && typeof reason !== "string") throw new UsageError("The reason must be a string.");
    await sendAnswer(reason || false);
  };
  return { id, workflowId, name, argument, preview, approve: () => sendAnswer(true), refuse } satisfies PendingCall;
}

import { setMaxListeners } from "node:events";
import { JazError } from "../../values/errors.js";
import { connect, hasErrorName, isRunning, isUnanswered, reasonOf, type SdkClient } from "../connection.js";
import { ClusterError } from "../errors.js";
import { WORKFLOWS, type WorkflowResult } from "../messages.js";
import type { ConnectOptions } from "../options.js";
import { awaitResult } from "../outcomes.js";

/** Temporal never redelivers a query, so one that a dying worker took must be sent again. */
const QUERY_TIMEOUT_MS = { first: 15_000, again: 30_000 };

/** A client's connection, opened on first use. It turns Temporal's errors into `ClusterError`s. */
export class LazyConnection {
  #connecting: Promise<SdkClient> | undefined;
  #closing = new AbortController();

  constructor(private readonly options: ConnectOptions) {}

  /** The signal aborts if the client is closed. */
  async call<T>(jobId: string, act: (client: SdkClient, signal: AbortSignal) => Promise<T>): Promise<T> {
    const { signal } = this.#closing;
    setMaxListeners(0, signal);
    this.#connecting ??= connect(this.options).then(
      ({ client }) => client,
      (error: unknown) => {
        this.#connecting = undefined;
        throw error;
      },
    );
    const client = await this.#connecting;
    try {
      return await act(client, signal);
    } catch (cause) {
      signal.throwIfAborted();
      if (cause instanceof JazError) throw cause;
      const job = JSON.stringify(jobId);
      if (!hasErrorName(cause, "WorkflowNotFoundError")) {
        throw new ClusterError(`A request to Temporal for the job ${job} failed: ${reasonOf(cause)}.`, { cause });
      }
      const why = "Check the id and the namespace; a job that has ended is deleted after the namespace's retention.";
      throw new ClusterError(`Temporal has no job named ${job}. ${why}`, { cause });
    }
  }

  async close(): Promise<void> {
    const connecting = this.#connecting?.catch(() => undefined);
    this.#closing.abort(new ClusterError("The client was closed. The job goes on; attach to it again by its id."));
    [this.#closing, this.#connecting] = [new AbortController(), undefined];
    await (await connecting)?.connection.close();
  }
}

/** Throws if the workflow is not one of this package's jobs. */
export async function checkJob(client: SdkClient, id: string): Promise<void> {
  const { type } = await client.workflow.getHandle(id).describe();
  if (type === WORKFLOWS.invoke || type === WORKFLOWS.map) return;
  throw new ClusterError(`${JSON.stringify(id)} is a workflow of the type ${JSON.stringify(type)}, not a job.`);
}

/** Queries a running workflow, which needs a worker, or reads a closed workflow's result from the server. */
export async function queryOrResult<Live, Final = WorkflowResult>(
  client: SdkClient,
  workflowId: string,
  query: string,
): Promise<{ live: Live; final?: undefined } | { final: Final; live?: undefined }> {
  if (!(await isRunning(client, workflowId))) return { final: (await awaitResult(client, workflowId)) as Final };
  try {
    const ask = (ms: number) =>
      client.withDeadline(Date.now() + ms, () => client.workflow.getHandle(workflowId).query(query));
    const again = (error: unknown) => (isUnanswered(error) ? ask(QUERY_TIMEOUT_MS.again) : Promise.reject(error));
    return { live: (await ask(QUERY_TIMEOUT_MS.first).catch(again)) as Live };
  } catch (cause) {
    if (!isUnanswered(cause)) throw cause;
    const fix = "Check that jaz worker runs, on the job's task queue";
    throw new ClusterError(`No worker answered for ${JSON.stringify(workflowId)}. ${fix}.`, { cause });
  }
}

import { UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import type { Infer, Schema } from "../../values/schema.js";
import { apiKeyOf, hasErrorName, ifNotFound } from "../connection.js";
import { type InvokeArgs, mapArgs } from "../invoke-args.js";
import { type BatchTask, type InvokeTask, WORKFLOWS } from "../messages.js";
import { type ConnectOptions, taskQueueOf } from "../options.js";
import { PayloadWriter } from "../payloads.js";
import { knownSecrets } from "../secrets.js";
import { jobHandle } from "./job.js";
import { LazyConnection } from "./lazy-connection.js";
import { checkId, type JobOptions, jobConfigOf, type MapOptions, serializeItems } from "./prepare.js";
import type { Job } from "./types.js";

export interface TemporalClient {
  /** Starts one invoke on the workers. It goes on whether or not this process does. */
  start<Returns extends Schema = string>(inputs: object, options?: JobOptions<Returns>): Promise<Job<Infer<Returns>>>;
  /** Starts an invoke for each object of inputs. The results come in the same order, and one failure stops no other. */
  map<Returns extends Schema = string>(
    items: readonly object[],
    options?: MapOptions<Returns>,
  ): Promise<Job<PromiseSettledResult<Infer<Returns>>[]>>;
  /** A job that was started earlier, by any process. Give `returns` again if it was a Standard Schema. */
  attach<Result = unknown>(id: string, options?: { returns?: Schema }): Job<Result>;
  /** Closes the connection. Jobs go on running. */
  close(): Promise<void>;
}

const PAGE_CHARS = 256 * 2 ** 10;
/** Small, because a batch's list of pages must fit in one gRPC message, and so must a hundred of its tasks. */
const INLINE_PAGE_BYTES = 2_000;
const REFERENCE_BYTES = 250;

/** Starts and follows jobs on workers that `jaz worker` runs. It connects when it is first used. */
export function temporalClient(options: ConnectOptions = {}): TemporalClient {
  const texts = ["address", "namespace", "apiKey", "profile", "taskQueue"] as const;
  checkKeys("temporalClient", options, [...texts, "tls"]);
  const bad = texts.find((key) => options[key] !== undefined && (typeof options[key] !== "string" || !options[key]));
  if (bad) throw new UsageError(`temporalClient's ${bad} must be a string that is not empty.`);
  const connection = new LazyConnection(options);
  const secrets = async () => knownSecrets([await apiKeyOf(options)]);

  function launch(type: string, task: InvokeTask | BatchTask, writer: PayloadWriter): Promise<void> {
    const { id } = task.job;
    const taskQueue = taskQueueOf(options);
    const taken = () =>
      new UsageError(`There is a job named ${JSON.stringify(id)}; attach to it, or choose another id.`);
    return connection.call(id, async (client, signal) => {
      if (await client.workflow.getHandle(id).describe().catch(ifNotFound(undefined))) throw taken();
      await writer.upload(client, taskQueue, signal);
      await client.workflow
        .start(type, { workflowId: id, taskQueue, args: [task], workflowIdReusePolicy: "REJECT_DUPLICATE" })
        .catch((error: unknown) =>
          Promise.reject(hasErrorName(error, "WorkflowExecutionAlreadyStartedError") ? taken() : error),
        );
    });
  }

  return {
    async start(inputs, given = {}) {
      const job = jobConfigOf("start", given);
      const writer = new PayloadWriter(job);
      const argsList = await serializeItems({ items: [inputs], pathOf: () => "inputs", options: given, secrets });
      const [{ work }] = paginate(argsList, writer) as [BatchTask["pages"][number]];
      await launch(WORKFLOWS.invoke, { job, key: job.id, depth: 1, work, index: 0 }, writer);
      return jobHandle(connection, job.id, given.returns);
    },
    async map(items, given = {}) {
      const job = jobConfigOf("map", given);
      if (!Array.isArray(items))
        throw new UsageError("map takes an array that has an object of inputs for each invoke.");
      const writer = new PayloadWriter(job);
      const argsList = await serializeItems({ items, pathOf: (at) => `items[${at}]`, options: given, secrets });
      const batch = { job, pages: paginate(argsList, writer), concurrency: given.concurrency ?? 20 };
      await launch(WORKFLOWS.map, batch, writer);
      return jobHandle(connection, job.id, given.returns);
    },
    attach(id, given = {}) {
      checkId(id);
      checkKeys("attach", given, ["returns"]);
      return jobHandle(connection, id, given.returns);
    },
    close: () => connection.close(),
  };
}

function paginate(argsList: readonly InvokeArgs<string>[], writer: PayloadWriter): BatchTask["pages"] {
  const uses = new Map<string, number>();
  for (const args of argsList) mapArgs(args, (text) => uses.set(text, (uses.get(text) ?? 0) + 1));
  // A value is stored separately if its inline copies would fill a page.
  const refs = new Map(
    [...uses].map(([text, count]) => [text, writer.toRef(text, Math.max(PAGE_CHARS / count, REFERENCE_BYTES))]),
  );
  const pages: BatchTask["pages"][number][] = [];
  let page: string[] = [];
  let chars = 0;
  for (const [at, args] of argsList.entries()) {
    const text = JSON.stringify(mapArgs(args, (value) => refs.get(value)));
    page.push(text);
    chars += text.length;
    if (chars < PAGE_CHARS && at < argsList.length - 1) continue;
    const inlineBytes = argsList.length === 1 ? undefined : INLINE_PAGE_BYTES;
    pages.push({ work: writer.toRef(`[${page.join()}]`, inlineBytes), count: page.length });
    [page, chars] = [[], 0];
  }
  return pages;
}

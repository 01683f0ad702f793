import { UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import type { Infer, Schema } from "../../values/schema.js";
import { apiKeyOf, isNamed } from "../connection.js";
import { type Batch, type Task, WORKFLOWS } from "../messages.js";
import { type ConnectOptions, taskQueueOf } from "../options.js";
import { Sender } from "../parcels.js";
import { knownSecrets } from "../secrets.js";
import { mapWork, type Work } from "../work.js";
import { jobOf } from "./job.js";
import { checkId, factsOf, type JobOptions, type MapOptions, worksOf } from "./plan.js";
import { Remote } from "./remote.js";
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
  /** Jobs go on running. */
  close(): Promise<void>;
}

const PAGE_CHARS = 256 * 2 ** 10;
/** The list of a batch's pages, and a hundred of its tasks, must each fit in one message. */
const INLINE_PAGE_BYTES = 2_000;
const REFERENCE_BYTES = 250;

/** Starts and follows jobs on workers that `jaz worker` runs. It connects when it is first used. */
export function temporalClient(options: ConnectOptions = {}): TemporalClient {
  const texts = ["address", "namespace", "apiKey", "profile", "taskQueue"] as const;
  checkKeys("temporalClient", options, [...texts, "tls"]);
  const odd = texts.find((key) => options[key] !== undefined && (typeof options[key] !== "string" || !options[key]));
  if (odd) throw new UsageError(`temporalClient's ${odd} must be a string that is not empty.`);
  const remote = new Remote(options);
  const secrets = async () => knownSecrets([await apiKeyOf(options)]);

  function launch(type: string, plan: Task | Batch, sender: Sender): Promise<void> {
    const { id } = plan.job;
    const taskQueue = taskQueueOf(options);
    const taken = () =>
      new UsageError(`There is a job named ${JSON.stringify(id)}; attach to it, or choose another id.`);
    return remote.call(id, async (client, signal) => {
      const absent = (error: unknown) => (isNamed(error, "WorkflowNotFoundError") ? undefined : Promise.reject(error));
      if (await client.workflow.getHandle(id).describe().catch(absent)) throw taken();
      await sender.send(client, taskQueue, signal);
      await client.workflow
        .start(type, { workflowId: id, taskQueue, args: [plan], workflowIdReusePolicy: "REJECT_DUPLICATE" })
        .catch((error: unknown) =>
          Promise.reject(isNamed(error, "WorkflowExecutionAlreadyStartedError") ? taken() : error),
        );
    });
  }

  return {
    async start(inputs, given = {}) {
      const job = factsOf("start", given);
      const sender = new Sender(job);
      const works = await worksOf({ items: [inputs], pathOf: () => "inputs", options: given, secrets });
      const [{ work }] = pagesOf(works, sender) as [Batch["pages"][number]];
      await launch(WORKFLOWS.invoke, { job, key: job.id, depth: 1, work, index: 0 }, sender);
      return jobOf(remote, job.id, given.returns);
    },
    async map(items, given = {}) {
      const job = factsOf("map", given);
      if (!Array.isArray(items))
        throw new UsageError("map takes an array that has an object of inputs for each invoke.");
      const sender = new Sender(job);
      const works = await worksOf({ items, pathOf: (at) => `items[${at}]`, options: given, secrets });
      await launch(WORKFLOWS.map, { job, pages: pagesOf(works, sender), concurrency: given.concurrency ?? 20 }, sender);
      return jobOf(remote, job.id, given.returns);
    },
    attach(id, given = {}) {
      checkId(id);
      checkKeys("attach", given, ["returns"]);
      return jobOf(remote, id, given.returns);
    },
    close: () => remote.close(),
  };
}

function pagesOf(works: readonly Work<string>[], sender: Sender): Batch["pages"] {
  const uses = new Map<string, number>();
  for (const work of works) mapWork(work, (text) => uses.set(text, (uses.get(text) ?? 0) + 1));
  // A value is kept apart if its copies would fill a page.
  const parcels = new Map(
    [...uses].map(([text, count]) => [text, sender.wrap(text, Math.max(PAGE_CHARS / count, REFERENCE_BYTES))]),
  );
  const pages: Batch["pages"][number][] = [];
  let page: string[] = [];
  let chars = 0;
  for (const [at, work] of works.entries()) {
    const text = JSON.stringify(mapWork(work, (value) => parcels.get(value)));
    page.push(text);
    chars += text.length;
    if (chars < PAGE_CHARS && at < works.length - 1) continue;
    const inlineBytes = works.length === 1 ? undefined : INLINE_PAGE_BYTES;
    pages.push({ work: sender.wrap(`[${page.join()}]`, inlineBytes), count: page.length });
    [page, chars] = [[], 0];
  }
  return pages;
}

import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { fingerprint } from "../core/identity.js";
import { hasErrorName, retryTransient, type SdkClient } from "./connection.js";
import { ClusterError } from "./errors.js";
import { type JobConfig, type PayloadRef, WORKFLOWS, type WorkflowLog, type WorkflowLogEntry } from "./messages.js";
import type { SecretRedactor } from "./secrets.js";

/** Temporal refuses a payload over 2 MB. */
const CHUNK_BYTES = 500 * 2 ** 10;
const MAX_INLINE_BYTES = 32 * 2 ** 10;
const CONCURRENCY = 4;
const GRPC_NOT_FOUND = 5;

/** Compressed bytes and, in a payload's first chunk, the ids of the workflows that store the other chunks. */
type PayloadChunk = readonly [bytes: Uint8Array, otherIds: readonly string[]];

/** Makes a job's payload references. A text too long to go inline is stored in `jazKeep` workflows. */
export class PayloadWriter {
  readonly #unsent = new Map<string, string>();
  readonly #known = new Set<string>();

  constructor(
    private readonly job: JobConfig,
    private readonly redactor?: SecretRedactor,
  ) {}

  /** No other process can read the reference until `upload` has resolved. */
  toRef(plain: string, inlineBytes = MAX_INLINE_BYTES): PayloadRef {
    const text = this.redactor?.redact(plain) ?? plain;
    if (text.length <= inlineBytes && Buffer.byteLength(JSON.stringify(text)) <= inlineBytes) return { text };
    const kept = `${this.job.prefix}/data/${fingerprint(text)}`;
    if (!this.#known.has(kept)) this.#unsent.set(kept, text);
    this.#known.add(kept);
    return { kept };
  }

  /** Records that a payload is already stored, so that the same text is not uploaded again. */
  markStored(ref: PayloadRef): void {
    if ("kept" in ref) this.#known.add(ref.kept);
  }

  async upload(client: SdkClient, taskQueue: string, signal: AbortSignal): Promise<void> {
    const store = (workflowId: string, [chunk, otherIds]: PayloadChunk) =>
      client.workflow
        .start(WORKFLOWS.keep, { workflowId, taskQueue, args: [this.job.id, chunk, otherIds] })
        .catch((error: unknown) => {
          if (!hasErrorName(error, "WorkflowExecutionAlreadyStartedError")) throw error;
        });
    await forEachConcurrently([...this.#unsent], async ([kept, text]) => {
      // JSON escapes lone surrogates, which UTF-8 encoding would corrupt.
      const bytes = await promisify(gzip)(JSON.stringify(text), { level: 3 });
      // Another machine's zlib may produce different bytes. So the first chunk is written last, and lists the others.
      const chunkAt = (at: number) => new Uint8Array(bytes.subarray(at, at + CHUNK_BYTES));
      const otherIds: string[] = [];
      for (let at = CHUNK_BYTES; at < bytes.length; at += CHUNK_BYTES) {
        const chunk = chunkAt(at);
        const id = `${this.job.prefix}/data/${fingerprint(chunk)}`;
        otherIds.push(id);
        await retryTransient(client, signal, () => store(id, [chunk, []]));
      }
      await retryTransient(client, signal, () => store(kept, [chunkAt(0), otherIds]));
      this.#unsent.delete(kept);
    });
  }
}

export async function forEachConcurrently<T>(
  items: readonly T[],
  act: (item: T, at: number) => Promise<void>,
): Promise<void> {
  const queue = items.entries();
  const lane = async () => {
    for (const [at, item] of queue) await act(item, at);
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, lane));
}

const MAX_CACHED_CHARS = 128 * 2 ** 20;

/** Reads payloads and logs straight from the server, so it needs no worker. Payloads go in an LRU cache. */
export class PayloadReader {
  readonly #cache = new Map<string, { text: Promise<string>; chars: number }>();
  #chars = 0;

  constructor(private readonly client: SdkClient) {}

  async read(ref: PayloadRef): Promise<string> {
    if ("text" in ref) return ref.text;
    const { kept } = ref;
    const cached = this.#cache.get(kept) ?? { text: this.#download(kept), chars: 0 };
    this.#cache.delete(kept);
    this.#cache.set(kept, cached);
    const text = await cached.text.catch((error: unknown) => {
      this.#cache.delete(kept);
      throw error;
    });
    if (this.#cache.get(kept) === cached) this.#chars += text.length - cached.chars;
    cached.chars = text.length;
    for (const [oldest, { chars }] of this.#cache) {
      if (this.#chars <= MAX_CACHED_CHARS) break;
      this.#cache.delete(oldest);
      this.#chars -= chars;
    }
    return text;
  }

  async readEntries(log: WorkflowLog): Promise<WorkflowLogEntry[]> {
    const pages = [log.entries];
    for (let { earlier } = log; earlier; ) {
      const [page] = await this.#storedIn<[WorkflowLog]>(earlier);
      pages.push(page.entries);
      earlier = page.earlier;
    }
    return pages.reverse().flat();
  }

  async #download(kept: string): Promise<string> {
    const [first, otherIds] = await this.#storedIn<PayloadChunk>(kept);
    const chunks = [first];
    for (const id of otherIds) chunks.push((await this.#storedIn<PayloadChunk>(id))[0]);
    return JSON.parse(String(await promisify(gunzip)(Buffer.concat(chunks))));
  }

  /** The data that a `jazKeep` workflow stores: its arguments after the job's id. */
  async #storedIn<Stored>(workflowId: string): Promise<Stored> {
    const { namespace, loadedDataConverter } = this.client.options;
    const request = { namespace, execution: { workflowId }, maximumPageSize: 1 };
    const { history } = await this.client.workflowService
      .getWorkflowExecutionHistory(request)
      .catch((cause: { code?: number }) => {
        if (cause.code !== GRPC_NOT_FOUND) throw cause;
        throw new ClusterError(`Temporal no longer has ${workflowId}: it was deleted, or its retention has passed.`);
      });
    const [, ...payloads] = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads ?? [];
    return payloads.map((payload: object) => loadedDataConverter.payloadConverter.fromPayload(payload)) as Stored;
  }
}

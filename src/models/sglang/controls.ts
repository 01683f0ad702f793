import { ModelError, UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { clip } from "../../values/text.js";
import type { InferenceServer } from "../tokens/server.js";

interface CallOptions {
  readonly signal?: AbortSignal;
}

/** The request's body, by SGLang's own names. Fields beyond the listed ones are sent too. */
type Body<Fields> = Readonly<Fields> & Readonly<Record<string, unknown>>;
type Call<Fields, Result = void> = (body: Body<Fields>, options?: CallOptions) => Promise<Result>;
type PlainCall<Fields = unknown> = (body?: Body<Partial<Fields>>, options?: CallOptions) => Promise<void>;
/** Resolves with the weight version that the server reports afterwards. */
type Update<Fields> = Call<Fields & { weight_version?: string }, string>;

/** Each call makes one attempt, and throws a `ModelError` if the server does not report success. */
export interface SglangControls {
  /** The version of the weights that are being served. */
  weightVersion(options?: CallOptions): Promise<string>;
  updateWeightsFromDisk: Update<{ model_path: string }>;
  updateWeightsFromTensor: Update<{ serialized_named_tensors: readonly string[] }>;
  updateWeightsFromDistributed: Update<{
    names: readonly string[];
    dtypes: readonly string[];
    shapes: readonly (readonly number[])[];
  }>;
  updateWeightsFromIpc: Update<{ zmq_handles: Readonly<Record<string, string>> }>;
  /** Changes only the version label, not the weights. */
  updateWeightVersion: Call<{ new_version: string }, string>;
  beginWeightUpdate: PlainCall;
  endWeightUpdate: PlainCall;
  initWeightsUpdateGroup: Call<{
    master_address: string;
    master_port: number;
    rank_offset: number;
    world_size: number;
  }>;
  destroyWeightsUpdateGroup: PlainCall<{ group_name: string }>;
  loadLoraAdapter: Call<{ lora_name: string; lora_path: string }>;
  unloadLoraAdapter: Call<{ lora_name: string }>;
  pauseGeneration: PlainCall<{ mode: "abort" | "retract" | "in_place" }>;
  continueGeneration: PlainCall;
  releaseMemoryOccupation: PlainCall<{ tags: readonly string[] }>;
  resumeMemoryOccupation: PlainCall<{ tags: readonly string[] }>;
  /** Fails while requests run, after waiting `timeout` seconds for them. Default: 0. */
  flushCache: PlainCall<{ timeout: number }>;
}

/** `admin` is the same server with the admin key, which control endpoints require and the other endpoints refuse. */
export function sglangControls(server: InferenceServer, admin: InferenceServer): SglangControls {
  const quoted = (value: unknown) => JSON.stringify(clip(String(value), 300));

  async function weightVersion({ signal }: CallOptions = {}): Promise<string> {
    const { weight_version: version } = await server.json<{ weight_version: string }>("/model_info", { signal });
    if (typeof version === "string") return version;
    throw new ModelError(`${server.id} reports no weight version; check that the base URL is that of SGLang.`);
  }

  const call =
    (path: string): PlainCall =>
    async (body = {}, { signal } = {}) => {
      if (!isPlainObject(body)) throw new UsageError(`The body of ${path} must be an object of SGLang's fields.`);
      const { success, message } = await admin.json<{ success: boolean; message: string }>(path, { body, signal });
      if (success === false) throw new ModelError(`${server.id} refused ${path} with ${quoted(message)}.`);
    };

  const update =
    (path: string, field = "weight_version"): Call<unknown, string> =>
    async (body, options) => {
      await call(path)(body, options);
      const [asked, served] = [body?.[field], await weightVersion(options)];
      if (asked === undefined || asked === null || asked === served) return served;
      throw new ModelError(
        `${server.id} serves version ${quoted(served)} after the update to ${quoted(asked)}; ` +
          "check that nothing else updates it, and that the base URL leads to one server.",
      );
    };

  return {
    weightVersion,
    updateWeightsFromDisk: update("/update_weights_from_disk"),
    updateWeightsFromTensor: update("/update_weights_from_tensor"),
    updateWeightsFromDistributed: update("/update_weights_from_distributed"),
    updateWeightsFromIpc: update("/update_weights_from_ipc"),
    updateWeightVersion: update("/update_weight_version", "new_version"),
    beginWeightUpdate: call("/begin_weight_update"),
    endWeightUpdate: call("/end_weight_update"),
    initWeightsUpdateGroup: call("/init_weights_update_group"),
    destroyWeightsUpdateGroup: call("/destroy_weights_update_group"),
    loadLoraAdapter: call("/load_lora_adapter"),
    unloadLoraAdapter: call("/unload_lora_adapter"),
    pauseGeneration: call("/pause_generation"),
    continueGeneration: call("/continue_generation"),
    releaseMemoryOccupation: call("/release_memory_occupation"),
    resumeMemoryOccupation: call("/resume_memory_occupation"),
    flushCache(body, options) {
      // This endpoint reads its query and ignores its body.
      const query = body?.timeout === undefined ? "" : `?timeout=${encodeURIComponent(body.timeout)}`;
      return call(`/flush_cache${query}`)(body, options);
    },
  };
}

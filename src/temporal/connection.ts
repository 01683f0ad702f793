import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type * as Sdk from "@temporalio/client";
import { messageOf, UsageError } from "../values/errors.js";
import { orMissing } from "../values/peers.js";
import { ClusterError } from "./errors.js";
import type { ConnectOptions } from "./options.js";

export type SdkClient = InstanceType<typeof Sdk.Client>;

const PEER_PACKAGES = ["client", "envconfig", "worker", "workflow", "activity"].map((name) => `@temporalio/${name}`);
/** The gRPC codes worth retrying: unknown, deadline, exhausted, aborted, internal and unavailable. */
const TRANSIENT_CODES = [2, 4, 8, 10, 13, 14];
const GRPC_CANCELLED = 1;
/** The gRPC codes of a query that no worker took: cancelled, deadline exceeded, or refused for lack of a poller. */
const UNANSWERED_CODES = [GRPC_CANCELLED, 4, 9];
const MAX_RETRY_DELAY_MS = 5_000;

export const loadPeer = <T>(loading: Promise<T>): Promise<T> =>
  orMissing(
    loading,
    `Distributed runs need packages that are not installed; run: npm install ${PEER_PACKAGES.join(" ")}`,
  );

/** Reads Temporal's profile file and environment variables. The options override them. */
async function settingsFor({ profile, address, namespace, apiKey, tls }: ConnectOptions) {
  const { loadClientConnectConfig } = await loadPeer(import("@temporalio/envconfig"));
  try {
    const { connectionOptions: found, namespace: foundNamespace } = loadClientConnectConfig({ profile });
    const connection = {
      metadata: found.metadata,
      address: address ?? found.address ?? "localhost:7233",
      apiKey: apiKey ?? found.apiKey,
      tls: tls ?? found.tls,
    };
    return { connection, namespace: namespace ?? foundNamespace ?? "default" };
  } catch (cause) {
    // The rest of a parser's message quotes the file, which may contain a key.
    throw new UsageError(`Temporal's client configuration cannot be used: ${messageOf(cause).split("\n")[0]}`);
  }
}

/** The API key that a connection would use. Unreadable settings are left for `connect` to report. */
export const apiKeyOf = (options: ConnectOptions): Promise<string | undefined> =>
  settingsFor(options).then(
    ({ connection }) => (typeof connection.apiKey === "string" ? connection.apiKey : undefined),
    () => options.apiKey,
  );

type GrpcInterceptor<Options, Call, Made> = (options: Options, nextCall: (options: Options) => Call) => Made;

/** The SDK retries from a timer. If the connection has closed by then, the retry throws and would crash the process. */
function tolerateClose<Options, Call, Made>(retrying: GrpcInterceptor<Options, Call, Made>): typeof retrying {
  const cancelled = {
    start(metadata: unknown, listener: { onReceiveStatus(status: object): void }) {
      listener.onReceiveStatus({ code: GRPC_CANCELLED, details: "The connection is closed", metadata });
    },
    sendMessage() {},
    halfClose() {},
  };
  return (options, nextCall) => {
    let attempts = 0;
    return retrying(options, (given) => {
      const isRetry = attempts++ > 0;
      try {
        return nextCall(given);
      } catch (error) {
        if (!isRetry) throw error;
        return cancelled as Call;
      }
    });
  };
}

/** Connects, and makes sure that the namespace can be used. */
export async function connect(options: ConnectOptions) {
  const { Client, Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } = await loadPeer(
    import("@temporalio/client"),
  );
  const settings = await settingsFor(options);
  const { namespace } = settings;
  let client: SdkClient | undefined;
  try {
    const interceptors = [tolerateClose(makeGrpcRetryInterceptor(defaultGrpcRetryOptions()))];
    const connection = Connection.lazy({ ...settings.connection, interceptors, connectTimeout: 5_000 });
    client = new Client({ connection, namespace });
    await connection.ensureConnected();
    await connection.workflowService.describeNamespace({ namespace });
    return { client: client as SdkClient, settings };
  } catch (cause) {
    await client?.connection.close();
    throw connectionError(settings.connection.address, cause);
  }
}

export function connectionError(address: string, cause: unknown): ClusterError {
  const fix = "Check the address, namespace, key and TLS settings, or start a server with: temporal server start-dev";
  return new ClusterError(`Temporal at ${address} cannot be used: ${reasonOf(cause)}. ${fix}`, { cause });
}

function grpcStatusOf(error: unknown): { code: number; details?: string } | undefined {
  for (let cause = error, depth = 0; cause instanceof Error && depth < 4; cause = cause.cause, depth++) {
    if ("code" in cause && typeof cause.code === "number") return cause as { code: number };
  }
  return undefined;
}

/** The server's error message, which the SDK's own message can hide. */
export const reasonOf = (error: unknown): string =>
  (grpcStatusOf(error)?.details || messageOf(error)).replace(/\.\s*$/, "");

export const isUnanswered = (error: unknown): boolean => UNANSWERED_CODES.includes(grpcStatusOf(error)?.code ?? 0);

/** Recognises Temporal's errors by name, so that this file loads without Temporal's packages. */
export const hasErrorName = (error: unknown, name: string): error is Error =>
  error instanceof Error && error.name === name;

/** Returns a rejection handler that turns a missing workflow into `fallback`. */
export function ifNotFound<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (hasErrorName(error, "WorkflowNotFoundError")) return fallback;
    throw error;
  };
}

/** Retries an idempotent call for as long as the server is unreachable or busy. */
export async function retryTransient<T>(client: SdkClient, signal: AbortSignal, call: () => Promise<T>): Promise<T> {
  for (let waitMs = 100; ; waitMs = Math.min(2 * waitMs, MAX_RETRY_DELAY_MS)) {
    signal.throwIfAborted();
    // The SDK never removes its listener, so each call gets a signal of its own.
    const own = new AbortController();
    setMaxListeners(0, own.signal);
    const stop = () => own.abort();
    signal.addEventListener("abort", stop);
    try {
      return await client.withAbortSignal(own.signal, call);
    } catch (error) {
      signal.throwIfAborted();
      if (!TRANSIENT_CODES.includes(grpcStatusOf(error)?.code ?? 0)) throw error;
    } finally {
      signal.removeEventListener("abort", stop);
    }
    await sleep(waitMs, undefined, { signal }).catch(() => {});
  }
}

export async function isRunning(client: SdkClient, workflowId: string): Promise<boolean> {
  const { status } = await client.workflow.getHandle(workflowId).describe();
  return status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW";
}

import { fileURLToPath } from "node:url";
import { connect, connectionError, ifNotFound, isRunning, loadPeer, type SdkClient } from "../connection.js";
import type { ActivityInput, LocalActivities } from "../messages.js";
import { type ConnectOptions, taskQueueOf } from "../options.js";
import { awaitResult } from "../outcomes.js";
import { forEachConcurrently, PayloadReader } from "../payloads.js";
import { knownSecrets } from "../secrets.js";
import { clusterFailure, resultWithoutLog } from "../workflow-results.js";
import { ActivityRegistry, HEARTBEAT_MS } from "./activity-registry.js";
import { readModule } from "./module.js";
import { SlotSupplier } from "./slot-supplier.js";

interface RunWorkerOptions extends ConnectOptions {
  readonly slots: number;
  /** Once it aborts, the worker hands its invokes over and stops. */
  readonly signal: AbortSignal;
  onReady(serving: { address: string; namespace: string; taskQueue: string }): void;
  onWarning(text: string): void;
}

/** SDK warnings to drop: a failed invoke is reported to its client, and `ActivityRegistry` logs a failed activity. */
const IGNORED_WARNINGS = ["Workflow failed", "Activity failed"];
const fixed = (numSlots: number) => ({ type: "fixed-size", numSlots }) as const;

/** Serves a task queue with what a module provides, until the signal aborts. */
export async function runWorker(module: unknown, options: RunWorkerOptions): Promise<void> {
  const config = readModule(module);
  const sdk = await loadPeer(import("@temporalio/worker"));
  const { Context } = await loadPeer(import("@temporalio/activity"));
  const { client, settings } = await connect(options);
  const { connection: target, namespace } = settings;
  const taskQueue = taskQueueOf(options);
  const secrets = [...knownSecrets([...config.secrets, target.apiKey]).keys()];
  const slots = new SlotSupplier(options.slots);
  const reader = new PayloadReader(client);
  const registry = new ActivityRegistry({ client, taskQueue, config, secrets, slots, reader, warn: options.onWarning });

  const logger = new sdk.DefaultLogger("WARN", ({ message, meta }: { message: string; meta?: { error?: unknown } }) => {
    if (!IGNORED_WARNINGS.includes(message)) options.onWarning(meta?.error ? `${message}: ${meta.error}` : message);
  });
  const logging = { forward: {}, filter: { core: "ERROR", other: "ERROR" } } as const;
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const connection = await sdk.NativeConnection.connect(target).catch((cause: unknown) => {
    throw connectionError(target.address, cause);
  });
  const worker = await sdk.Worker.create({
    connection,
    namespace,
    taskQueue,
    workflowsPath: fileURLToPath(new URL("../workflows/index.js", import.meta.url)),
    activities: {
      ...localActivities(client),
      runShift: (input: ActivityInput) => registry.run(input, Context.current()),
    },
    tuner: {
      activityTaskSlotSupplier: slots,
      workflowTaskSlotSupplier: fixed(40),
      localActivityTaskSlotSupplier: fixed(40),
      nexusTaskSlotSupplier: fixed(1),
    },
    // A cancellation reaches an activity only in the reply to a heartbeat.
    maxHeartbeatThrottleInterval: 2 * HEARTBEAT_MS,
  });
  await worker.runUntil(async () => {
    options.onReady({ address: target.address, namespace, taskQueue });
    if (!options.signal.aborted) await new Promise((resolve) => options.signal.addEventListener("abort", resolve));
    // Hand over before stopping, since this may be the only worker left to run the workflows that take the last posts.
    slots.close();
    await registry.handOver();
  });
  await Promise.all([connection.close(), client.connection.close()]);
}

function localActivities(client: SdkClient): LocalActivities {
  return {
    async closedAmong(workflowIds) {
      const closed: string[] = [];
      await forEachConcurrently(workflowIds, async (id) => {
        if (!(await isRunning(client, id).catch(ifNotFound(false)))) closed.push(id);
      });
      return closed;
    },
    endingOf: (id) =>
      awaitResult(client, id).catch(
        ifNotFound(resultWithoutLog(clusterFailure(`Temporal no longer has the workflow ${id}.`))),
      ),
  };
}

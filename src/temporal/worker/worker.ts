import { fileURLToPath } from "node:url";
import { type Client, connect, isNamed, isRunning, loadPeer, unusable } from "../connection.js";
import { bareEnding, clusterFailure } from "../endings.js";
import type { Ending, Shift } from "../messages.js";
import { type ConnectOptions, taskQueueOf } from "../options.js";
import { endingOf } from "../outcomes.js";
import { Reader, severalAtOnce } from "../parcels.js";
import { knownSecrets } from "../secrets.js";
import { Crew, HEARTBEAT_MS } from "./crew.js";
import { readModule } from "./module.js";
import { Slots } from "./slots.js";

interface WorkerOptions extends ConnectOptions {
  readonly slots: number;
  /** Once it aborts, the worker hands its invokes over and stops. */
  readonly signal: AbortSignal;
  onReady(serving: { address: string; namespace: string; taskQueue: string }): void;
  onWarning(text: string): void;
}

/** A failed invoke is its client's news, and the crew tells of an activity that it gives up. */
const UNREPORTED = ["Workflow failed", "Activity failed"];
const fixed = (numSlots: number) => ({ type: "fixed-size", numSlots }) as const;

/** Serves a task queue with what a module provides, until the signal aborts. */
export async function runWorker(module: unknown, options: WorkerOptions): Promise<void> {
  const provisions = readModule(module);
  const sdk = await loadPeer(import("@temporalio/worker"));
  const { Context } = await loadPeer(import("@temporalio/activity"));
  const { client, settings } = await connect(options);
  const { connection: reach, namespace } = settings;
  const taskQueue = taskQueueOf(options);
  const secrets = [...knownSecrets([...provisions.secrets, reach.apiKey]).keys()];
  const slots = new Slots(options.slots);
  const reader = new Reader(client);
  const crew = new Crew({ client, taskQueue, provisions, secrets, slots, reader, warn: options.onWarning });

  const logger = new sdk.DefaultLogger("WARN", ({ message, meta }: { message: string; meta?: { error?: unknown } }) => {
    if (!UNREPORTED.includes(message)) options.onWarning(meta?.error ? `${message}: ${meta.error}` : message);
  });
  const logging = { forward: {}, filter: { core: "ERROR", other: "ERROR" } } as const;
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const connection = await sdk.NativeConnection.connect(reach).catch((cause: unknown) => {
    throw unusable(reach.address, cause);
  });
  const worker = await sdk.Worker.create({
    connection,
    namespace,
    taskQueue,
    workflowsPath: fileURLToPath(new URL("../workflows/index.js", import.meta.url)),
    activities: { ...lookouts(client), runShift: (shift: Shift) => crew.run(shift, Context.current()) },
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
    options.onReady({ address: reach.address, namespace, taskQueue });
    if (!options.signal.aborted) await new Promise((resolve) => options.signal.addEventListener("abort", resolve));
    // Before the worker stops, because it may be the only one to run the workflows that take their last lines.
    slots.close();
    await crew.handOver();
  });
  await Promise.all([connection.close(), client.connection.close()]);
}

function lookouts(client: Client) {
  const ifGone =
    <T>(instead: T) =>
    (error: unknown) => {
      if (isNamed(error, "WorkflowNotFoundError")) return instead;
      throw error;
    };
  return {
    async closedAmong(workflowIds: readonly string[]): Promise<string[]> {
      const closed: string[] = [];
      await severalAtOnce(workflowIds, async (id) => {
        if (!(await isRunning(client, id).catch(ifGone(false)))) closed.push(id);
      });
      return closed;
    },
    endingOf: (id: string): Promise<Ending> =>
      endingOf(client, id).catch(ifGone(bareEnding(clusterFailure(`Temporal no longer has the workflow ${id}.`)))),
  };
}

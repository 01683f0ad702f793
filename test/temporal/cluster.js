import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Client, Connection } from "@temporalio/client";
import { temporalClient } from "jaz-ts/temporal";
import { startServer, startWorker } from "./processes.js";

const MODULE = new URL("worker-module.js", import.meta.url);

export const SHOP_API_KEY = "shop-3f9a1c77d2e04b58";
export const never = () => new Promise(() => {});

/** The number that a prompt shows for the input `n`. */
export const numberIn = ({ opening }) => Number(/name="n"[^>]*>\s*(\d+)/.exec(opening)?.[1]);

/**
 * A Temporal server, a client, and the hub that the workers' model and tools call. `script({ model, tool })` sets what
 * those answer, and gives the lists of their calls. A call has `closed` once its worker has hung up.
 */
export async function openCluster(serverFlags, module = MODULE) {
  let current;
  const hub = createServer(async (request, response) => {
    const call = await json(request).catch(() => undefined);
    if (!call) return;
    const { answers, calls } = current;
    calls[call.kind].push(call);
    response.on("close", () => Object.assign(call, { closed: true }));
    response.end(JSON.stringify({ answer: await answers[call.kind]?.(call) }));
  });
  // A worker that is paused must not find its connections closed.
  hub.keepAliveTimeout = 0;
  await once(hub.listen(0, "127.0.0.1"), "listening");
  const server = await startServer(serverFlags);
  const { address } = server;
  const workers = [];
  const cluster = {
    server,
    client: temporalClient({ address, namespace: "default", tls: false, taskQueue: "jaz" }),
    /** Temporal's own client. */
    sdk: new Client({ connection: Connection.lazy({ address }) }),
    script(answers) {
      current = { answers, calls: { model: [], tool: [] } };
      return current.calls;
    },
    async addWorker(name, flags, more) {
      const env = {
        TEMPORAL_ADDRESS: address,
        HUB: `http://127.0.0.1:${hub.address().port}`,
        WORKER: name,
        SHOP_API_KEY,
        ...more,
      };
      const worker = await startWorker(module, env, flags);
      workers.push(worker);
      return worker;
    },
    /** One more than the times that a workflow has continued as new. Unlike Temporal's list, this never lags. */
    async countRuns(workflowId, runId = undefined) {
      const { events } = await cluster.sdk.workflow.getHandle(workflowId, runId).fetchHistory();
      const previous = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
      return previous ? 1 + (await cluster.countRuns(workflowId, previous)) : 1;
    },
    /** Every run of every workflow of a job, with its history. One that has only just started may be missing. */
    async historiesOf(jobId) {
      const found = [];
      for await (const { workflowId, runId, type } of cluster.sdk.workflow.list()) {
        if (workflowId !== jobId && !workflowId.startsWith(`${jobId}/`)) continue;
        const { events } = await cluster.sdk.workflow.getHandle(workflowId, runId).fetchHistory();
        found.push({ workflowId, type, events });
      }
      return found;
    },
    async close() {
      await Promise.all([cluster.client.close(), cluster.sdk.connection.close()]);
      await Promise.all([...workers, cluster.server].map((running) => running.kill()));
      hub.close().closeAllConnections();
    },
  };
  return cluster;
}

/** The bytes of every payload in some history events. */
export function payloadsIn(value) {
  if (value instanceof Uint8Array) return [Buffer.from(value)];
  return typeof value === "object" && value ? Object.values(value).flatMap(payloadsIn) : [];
}

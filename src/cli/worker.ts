import type { ConnectOptions } from "../temporal/options.js";
import { runWorker } from "../temporal/worker/worker.js";
import { EXIT, note } from "./report.js";
import { importUserModule } from "./user-module.js";

export async function serveWorker(file: string, flags: ConnectOptions & { readonly slots: number }): Promise<void> {
  const module = await importUserModule(file);
  const stopping = new AbortController();
  const stop = () => {
    if (stopping.signal.aborted) process.exit(EXIT.failed);
    note("Stopping once the calls under way have ended. Signal again to stop at once.");
    stopping.abort();
  };
  await runWorker(Reflect.get(module, "default"), {
    ...flags,
    signal: stopping.signal,
    onReady({ address, namespace, taskQueue }) {
      process.on("SIGINT", stop).on("SIGTERM", stop);
      note(`Serving the task queue ${taskQueue} in the namespace ${namespace} at ${address}.`);
    },
    onWarning: note,
  });
}

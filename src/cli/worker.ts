import { statSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { ConnectOptions } from "../temporal/options.js";
import { runWorker } from "../temporal/worker/worker.js";
import { UsageError } from "../values/errors.js";
import { importFrom } from "./console/imports.js";
import { EXIT, errorSentence, note } from "./report.js";

export async function serveWorker(file: string, flags: ConnectOptions & { readonly slots: number }): Promise<void> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new UsageError(`There is no module at ${path}.`);
  const module = await importFrom(path, pathToFileURL(path).href).catch((cause: unknown) => {
    throw new UsageError(`${file} cannot be loaded: ${errorSentence(cause)}`, { cause });
  });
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

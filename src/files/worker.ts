// The thread that `parseInThread` starts.
import { parentPort } from "node:worker_threads";
import { runParseJob } from "./parse.js";
import type { ParseJob } from "./parse-job.js";

parentPort?.on("message", async (job: ParseJob) => parentPort?.postMessage(await runParseJob(job)));

// The thread that `decodeInThread` starts.
import { parentPort } from "node:worker_threads";
import { damaged } from "../parsed-input.js";
import { decodeTable } from "./decode.js";

parentPort?.on("message", async (file: ArrayBuffer) => {
  parentPort?.postMessage(await decodeTable(file).catch((cause: unknown) => damaged("Parquet file", cause).message));
});

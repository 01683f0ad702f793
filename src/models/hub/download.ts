// Downloads one file, with resumption and a SHA-256 check. `@huggingface/hub` (tried at 2.17.11) does neither: it
// restarts a broken download from byte 0, and caches a corrupted file without hashing it.

import { createHash } from "node:crypto";
import { constants, statSync } from "node:fs";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { ConnectionError, ModelError } from "../../values/errors.js";
import type { OnProgress } from "./progress.js";
import { hubFetch, toDownloadError } from "./request.js";

interface DownloadJob {
  readonly repository: string;
  readonly path: string;
  readonly size: number;
  readonly sha256?: string;
  readonly url: string;
  readonly target: string;
  readonly signal: AbortSignal;
  readonly onProgress: OnProgress;
}

const partialPath = (target: string) => `${target}.partial`;
const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size;

export const isComplete = (target: string, size: number): boolean => sizeOf(target) === size;
export const hasStarted = (target: string): boolean => Boolean(sizeOf(target) || sizeOf(partialPath(target)));

/**
 * Resumes from any partial file, and renames that to `target` only once it is complete and verified. Concurrent
 * processes need no lock, because they write the same bytes at the same offsets.
 */
export async function download(job: DownloadJob): Promise<void> {
  const { repository, path, size, target } = job;
  if (isComplete(target, size)) return;
  await mkdir(dirname(target), { recursive: true });
  const partial = partialPath(target);
  const file = await open(partial, constants.O_RDWR | constants.O_CREAT);
  let received = (await file.stat()).size;
  const report = (receivedBytes: number, done: boolean) =>
    job.onProgress({ repository, file: path, receivedBytes, totalBytes: size, done });
  try {
    report(received, false);
    while (received < size) {
      const before = received;
      const failure = await transfer(job, file, received, (bytes) => {
        received = bytes;
        report(bytes, false);
      });
      received = (await file.stat()).size;
      job.signal.throwIfAborted();
      // Reconnect after a broken connection, as long as each attempt adds some bytes.
      if (received === before) throw failure ?? toDownloadError(repository, new Error("the file ended early"));
    }
    await file.sync();
    if (received !== size || (job.sha256 && job.sha256 !== (await fileSha256(file, job.signal)))) {
      await rm(partial, { force: true });
      throw new ModelError(`${path} of ${repository} arrived damaged and was removed; try again.`);
    }
  } finally {
    await file.close();
    report(received, true);
  }
  // Another process finished first. Do not rename: the partial file may now be a third process's new download.
  if (isComplete(target, size)) return rm(partial, { force: true });
  await rename(partial, target).catch((error: unknown) => {
    if (!isComplete(target, size)) throw error;
  });
}

/** Writes one response into the file. A `ConnectionError` is returned, not thrown, so that the caller can resume. */
async function transfer(job: DownloadJob, file: FileHandle, from: number, report: (bytes: number) => void) {
  try {
    for await (const [position, chunk] of chunksFrom(job, from)) {
      for (let done = 0; done < chunk.length; ) {
        done += (await file.write(chunk, done, chunk.length - done, position + done)).bytesWritten;
      }
      report(position + chunk.length);
    }
    return undefined;
  } catch (error) {
    if (error instanceof ConnectionError) return error;
    throw error;
  }
}

async function* chunksFrom({ repository, url, size, signal }: DownloadJob, from: number) {
  try {
    const headers = { "accept-encoding": "identity", ...(from > 0 && { range: `bytes=${from}-` }) };
    const response = await hubFetch(repository, url, { signal, headers });
    let position = response.status === 206 ? from : 0;
    for await (const chunk of response.body ?? []) {
      yield [position, chunk as Uint8Array] as const;
      position += chunk.length;
      if (position > size) return;
    }
  } catch (error) {
    throw toDownloadError(repository, error);
  }
}

export async function fileSha256(file: FileHandle, signal: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  const buffer = Buffer.allocUnsafe(2 ** 20);
  for (let position = 0; ; ) {
    signal.throwIfAborted();
    const { bytesRead } = await file.read({ buffer, position });
    if (bytesRead === 0) return hash.digest("hex");
    hash.update(buffer.subarray(0, bytesRead));
    position += bytesRead;
  }
}

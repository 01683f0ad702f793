import { createGunzip } from "node:zlib";
import type { SizeBudget } from "./limits.js";
import { damaged } from "./parsed-input.js";

/** Reads a stream to its end. A pipe's size is not known in advance, so `checkSize` is called while reading. */
export async function readAll(source: AsyncIterable<Buffer>, checkSize: (bytes: number) => void): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** `signature` has one character for each byte. */
export const startsWith = (bytes: Buffer, signature: string): boolean =>
  bytes.toString("latin1", 0, signature.length) === signature;

export const isGzip = (bytes: Buffer): boolean => startsWith(bytes, "\x1f\x8b\x08");

export function gunzip(bytes: Buffer, budget: SizeBudget): Promise<Buffer> {
  return readAll(createGunzip().end(bytes), (size) => budget.checkDecompressed(size)).catch((cause: unknown) => {
    throw damaged("gzip file", cause);
  });
}

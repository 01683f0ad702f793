import { createGunzip } from "node:zlib";
import { readAll } from "../values/read-all.js";
import { damaged } from "./errors.js";
import type { SizeBudget } from "./limits.js";

/** `signature` has one character for each byte. */
export const startsWith = (bytes: Buffer, signature: string): boolean =>
  bytes.toString("latin1", 0, signature.length) === signature;

export const isGzip = (bytes: Buffer): boolean => startsWith(bytes, "\x1f\x8b\x08");

export function gunzip(bytes: Buffer, budget: SizeBudget): Promise<Buffer> {
  return readAll(createGunzip().end(bytes), (size) => budget.checkDecompressed(size)).catch((cause: unknown) => {
    throw damaged("gzip file", cause);
  });
}

import { createHash } from "node:crypto";

/** Stored names hold this, so it never changes. It hashes UTF-16, because UTF-8 makes all lone surrogates alike. */
export const hashOfId = (id: string): string => createHash("sha256").update(id, "utf16le").digest("hex").slice(0, 32);

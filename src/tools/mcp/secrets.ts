// A server may echo its own credentials in an error, which the agent would then see.

import { messageOf } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import type { ServerAddress } from "./config.js";

/** A shorter word, such as "Bearer", is unlikely to be a secret. */
const MIN_SECRET_CHARS = 8;
const SHOWN_STDERR_CHARS = 1_000;
/** More is kept than is shown, so that a secret is not cut in two before it is redacted. */
export const KEPT_STDERR_CHARS = 16_000;

/** The configured values that may hold a secret: a server's headers and query, or its `env`. */
export const secretsOf = (address: ServerAddress): string[] =>
  "url" in address
    ? [...Object.values(address.headers), ...address.url.searchParams.values()]
    : Object.values(address.env);

/** Hides each long word of the secrets. The longest go first, since one may contain another. */
export const redactSecrets = (text: string, secrets: readonly string[]): string =>
  secrets
    .flatMap((secret) => secret.split(/\s+/))
    .filter((word) => word.length >= MIN_SECRET_CHARS)
    .sort((a, b) => b.length - a.length)
    .reduce((rest, word) => rest.replaceAll(word, "[hidden]"), text);

/** Describes a client error. Callers must not keep the error as a `cause`, since it still holds the secrets. */
export function redactedReason(error: unknown, secrets: readonly string[]): string {
  const { status, cause }: { status?: unknown; cause?: { code?: unknown; cause?: { code?: unknown } } } = Object(error);
  const code = cause?.cause?.code ?? cause?.code;
  const details = [
    typeof status === "number" && `HTTP ${status}`,
    clip(redactSecrets(messageOf(error), secrets), 2_000),
    typeof code === "string" && code,
  ];
  return details.filter(Boolean).join(": ");
}

/** A sentence that quotes the end of a local server's standard error, or nothing if that is empty. */
export function stderrNote(stderr: string, secrets: readonly string[]): string {
  const tail = redactSecrets(stderr, secrets).trim().slice(-SHOWN_STDERR_CHARS);
  return tail && ` It wrote:\n${tail}`;
}

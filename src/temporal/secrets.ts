import { fingerprint } from "../core/identity.js";
import { storedKeys } from "../models/credentials.js";

const SECRET_NAME = /(KEY|SECRET|TOKEN|PASSWORD)$/;
/** A shorter secret would match ordinary text, and serialization escapes the excluded characters. */
export const REDACTABLE = /^[^\s"\\<\p{Cc}]{12,}$/u;

/** Maps each credential that this process knows, longest first, to a description of its source. */
export function knownSecrets(given: readonly (string | undefined)[]): Map<string, string> {
  const inEnvironment = Object.entries(process.env).filter(([name]) => SECRET_NAME.test(name));
  const found = [
    ...given.map((secret) => [secret, "a secret that was configured"]),
    ...[...storedKeys()].map(([name, key]) => [key, `the stored key for ${name}`]),
    ...inEnvironment.map(([name, value]) => [value?.trim(), `the value of ${name}`]),
  ].filter((pair): pair is [string, string] => REDACTABLE.test(pair[0] ?? ""));
  return new Map(found.sort(([a], [b]) => b.length - a.length));
}

export interface SecretRedactor {
  redact(text: string): string;
  restore(text: string): string;
}

/** Replaces secrets with placeholders, reversibly, so that a replay sees the original text. */
export function secretRedactor(secrets: Iterable<string>, salt: string): SecretRedactor {
  const pairs = [...secrets].map((secret) => [secret, `[secret ${fingerprint([salt, secret]).slice(0, 16)}]`] as const);
  return {
    redact: (text) => pairs.reduce((rest, [secret, placeholder]) => rest.replaceAll(secret, placeholder), text),
    restore: (text) => pairs.reduce((rest, [secret, placeholder]) => rest.replaceAll(placeholder, () => secret), text),
  };
}

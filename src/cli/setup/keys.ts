import type { Hook } from "../../core/hook.js";
import { COPILOT_TOKEN_VARIABLES } from "../../models/copilot/login.js";
import { credentialsPath, keysIn, storedKeys } from "../../models/credentials.js";
import { HUB_TOKEN_VARIABLES } from "../../models/hub/token.js";
import { PROVIDERS } from "../../models/providers.js";
import { envVar } from "../../values/environment.js";
import { UsageError } from "../../values/errors.js";
import { updateConfigFile } from "../config-files.js";

interface Credential {
  /** A provider, or a server's origin. */
  readonly name: string;
  /** An environment variable, or the credentials file. */
  readonly source: string;
}

/** A shorter key is a placeholder, such as "none" for a local server, and redacting it would damage ordinary text. */
const MIN_SECRET_CHARS = 8;
const OTHER_KEY_VARIABLES = [
  "JAZ_API_KEY",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
  ...HUB_TOKEN_VARIABLES,
  ...COPILOT_TOKEN_VARIABLES,
];
const KEY_PATTERN = /\b(sk-|gsk_|xai-|AIza|hf_|gh[pousr]_|github_pat_)(?=[\w-]{0,200}\d)[\w-]{20,}/g;

const keyedProviders = () => Object.keys(PROVIDERS).filter((name) => PROVIDERS[name]?.keyVariables.length);

/** The provider's key variable, if one is set. It takes precedence over a stored key. */
export const keyVariableFor = (name: string): string | undefined => PROVIDERS[name]?.keyVariables?.find(envVar);

/** Returns the name to store a key under. The error does not quote `given`, which may be the key itself. */
export function credentialName(given: unknown): string {
  if (typeof given === "string" && keyedProviders().includes(given)) return given;
  if (typeof given === "string" && /^https?:\/\//.test(given) && URL.canParse(given)) return new URL(given).origin;
  throw new UsageError(`Name a server's URL or one of these providers: ${keyedProviders().join(", ")}.`);
}

/** Where there are keys, in order of precedence. */
export function listCredentials(): Credential[] {
  const inEnvironment = keyedProviders().flatMap((name) => {
    const source = keyVariableFor(name);
    return source ? [{ name, source }] : [];
  });
  return [...inEnvironment, ...[...storedKeys().keys()].map((name) => ({ name, source: credentialsPath() }))];
}

export function checkKey(key: string): void {
  if (key === "") throw new UsageError("The key is empty, so nothing was stored.");
  if (!/^[!-~]{1,8192}$/.test(key)) throw new UsageError("A key is one word of ASCII characters; copy it again.");
}

/** Drops `version` (absent means 1), since Python JAZ shares the file and rejects any entry that is not an object. */
const updateCredentials = (change: Parameters<typeof updateConfigFile>[1]) =>
  updateConfigFile(credentialsPath(), ({ version: _, ...entries }) => change(entries));

export async function storeKey(name: string, key: string): Promise<void> {
  checkKey(key);
  await updateCredentials((stored) => {
    // Throws on a malformed file, which must not be overwritten.
    keysIn(stored);
    return { ...stored, [name]: { ...(stored[name] as object), api_key: key } };
  });
}

export async function removeKey(given: string): Promise<void> {
  const name = storedKeys().has(given) ? given : credentialName(given);
  if (!storedKeys().has(name)) throw new UsageError(`${credentialsPath()} has no key for ${name}.`);
  await updateCredentials(({ [name]: _removed, ...others }) => others);
}

function knownKeys(): string[] {
  const variables = [...OTHER_KEY_VARIABLES, ...Object.values(PROVIDERS).flatMap(({ keyVariables }) => keyVariables)];
  const keys = variables.map((name) => envVar(name) ?? "");
  try {
    keys.push(...storedKeys().values());
  } catch {
    // The call that needs a key from a malformed file reports it.
  }
  return keys.filter((key) => key.length >= MIN_SECRET_CHARS).sort((a, b) => b.length - a.length);
}

export const hasKnownKeys = (): boolean => knownKeys().length > 0;

export const containsKnownKey = (text: string): boolean => knownKeys().some((key) => text.includes(key));

const replaceKeys = (keys: readonly string[], text: string, mark: string) =>
  keys.reduce((rest, key) => rest.replaceAll(key, mark), text);

/** Redacts the user's own keys, and any text in the format of a provider's key. */
export const redactKeys = (text: string): string =>
  replaceKeys(knownKeys(), text, "[hidden]").replace(KEY_PATTERN, "[hidden]");

/**
 * Redacts the user's keys from each request, in case agent code printed one, say from a `.env` file. Its late phase
 * makes it also cover the text that other hooks add.
 */
export const keyGuard: Hook = {
  name: "keyGuard",
  phase: "review",
  queryEnter: () => ({
    view(messages) {
      const keys = knownKeys();
      return messages.map((message) => {
        const content = replaceKeys(keys, message.content, "[an API key, hidden from you]");
        return content === message.content ? message : { ...message, content };
      });
    },
  }),
};

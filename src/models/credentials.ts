import { join } from "node:path";
import { isPlainObject } from "../values/kinds.js";
import { configFolder, malformedFileError, readConfigFile } from "./config-folder.js";

export const credentialsPath = (): string => join(configFolder(), "credentials.json");

/** The keys in a credentials file, each under a provider's name or a server's origin. */
export function keysIn(stored: Record<string, unknown>): Map<string, string> {
  const keys = new Map<string, string>();
  for (const [name, entry] of Object.entries(stored)) {
    if (name === "version") continue;
    const key = isPlainObject(entry) ? (entry.api_key ?? "") : undefined;
    if (typeof key !== "string") {
      throw malformedFileError(credentialsPath(), 'must have entries such as "openai": { "api_key": "…" }');
    }
    if (key.trim()) keys.set(name, key.trim());
  }
  return keys;
}

export const storedKeys = (): Map<string, string> => keysIn(readConfigFile(credentialsPath()));

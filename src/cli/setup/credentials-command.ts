import { text } from "node:stream/consumers";
import { credentialsPath, storedKeys } from "../../models/credentials.js";
import { terminalText } from "../../values/terminal-text.js";
import { note } from "../report.js";
import { askSecret } from "../terminal/questions.js";
import { credentialName, keyVariableFor, listCredentials, removeKey, storeKey } from "./keys.js";

export function printCredentials(): void {
  const credentials = listCredentials();
  if (credentials.length === 0) note("There are no keys; run jaz setup to store one.");
  for (const { name, source } of credentials) process.stdout.write(`${terminalText(`${name}\t${source}`)}\n`);
}

/** Stores a key, read without echo at a terminal, or else from standard input. */
export async function setCredential(given: unknown): Promise<void> {
  const name = credentialName(given);
  // Throws on a malformed credentials file, before the user types the key.
  storedKeys();
  await storeKey(name, process.stdin.isTTY ? await askSecret(`Key for ${name}`) : (await text(process.stdin)).trim());
  note(`The key for ${name} is stored in ${credentialsPath()}.`);
  const variable = keyVariableFor(name);
  if (variable) note(`${variable} is set, and is used instead until you unset it.`);
}

export async function removeCredential(name: string): Promise<void> {
  await removeKey(name);
  note(`The key for ${name} is removed from ${credentialsPath()}.`);
}

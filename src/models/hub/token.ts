import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fullPath } from "../../values/cache-folder.js";
import { envVar } from "../../values/environment.js";
import { UsageError } from "../../values/errors.js";

export interface HubToken {
  readonly value: string;
  /** The variable or the file that holds it. */
  readonly source: string;
  /** Whether `hf auth login` saved it. Such a token can expire, and only that command renews it. */
  readonly saved: boolean;
}

export const HUB_TOKEN_VARIABLES = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"];

export const isEnvFlagSet = (variable: string): boolean => /^(1|true|yes|on)$/i.test(envVar(variable) ?? "");
const isOneWord = (text: string) => /^[!-~]+$/.test(text);

function tokenPath(): string {
  const home = envVar("HF_HOME") ?? join(envVar("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface");
  return fullPath(envVar("HF_TOKEN_PATH") ?? join(home, "token"));
}

/** Looks for a token in the same places as Hugging Face's own client. */
export async function findToken(): Promise<HubToken | undefined> {
  const variable = HUB_TOKEN_VARIABLES.find(envVar);
  const given = envVar(variable);
  if (variable && given) {
    if (!isOneWord(given)) throw new UsageError(`${variable} must be one word; copy it again.`);
    return { value: given, source: variable, saved: false };
  }
  if (isEnvFlagSet("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return undefined;
  const source = tokenPath();
  const value = (await readFile(source, "utf8").catch(() => "")).trim();
  return isOneWord(value) ? { value, source, saved: true } : undefined;
}

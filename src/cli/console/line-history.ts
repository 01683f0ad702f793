import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { configFolder } from "../../models/config-folder.js";
import { replaceFile } from "../config-files.js";
import { redactKeys } from "../setup/keys.js";

export const MAX_HISTORY_LINES = 1_000;

/** Matches code that seems to contain a secret, for secrets whose format `redactKeys` does not know. */
const SECRET_IN_CODE =
  /setCredential\s*\([^)]*,|((api|secret|access)[-_]?key|authorization|token|secret|password)\W{0,2}\s*[:=]\s*["'`]/i;

const historyPath = () => join(configFolder(), "history");

/** Returns the saved lines, newest first. Errors are ignored, since the console works without a history. */
export function loadHistory(): string[] {
  let lines: string[] = [];
  try {
    const all = readFileSync(historyPath(), "utf8").split(/\r?\n/).filter(Boolean);
    lines = all.slice(-MAX_HISTORY_LINES);
    if (all.length > MAX_HISTORY_LINES) replaceFile(historyPath(), `${lines.join("\n")}\n`);
  } catch {}
  return lines.reverse();
}

/** Appends immediately, so that a killed console loses nothing and two consoles keep each other's lines. */
export function saveToHistory(text: string): void {
  const lines = text.split(/[\r\n]+/).filter((line) => line.trim() !== "");
  if (lines.length === 0 || SECRET_IN_CODE.test(text) || redactKeys(text) !== text) return;
  try {
    mkdirSync(configFolder(), { recursive: true, mode: 0o700 });
    appendFileSync(historyPath(), `${lines.join("\n")}\n`, { mode: 0o600 });
  } catch {}
}

import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readConfigFile } from "../models/config-folder.js";
import { JazError, messageOf } from "../values/errors.js";

type ConfigJson = Record<string, unknown>;

/** A lock is held for one small write, so a lock older than this was left by a process that died. */
const STALE_LOCK_MS = 5_000;

/** Updates a JSON file in the config folder under a lock. If the file is malformed, throws and leaves it alone. */
export async function updateConfigFile(path: string, change: (stored: ConfigJson) => ConfigJson): Promise<void> {
  const lock = `${path}.lock`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    while (!tryLock(lock)) await sleep(20);
    try {
      replaceFile(path, `${JSON.stringify(change(readConfigFile(path)), null, 2)}\n`);
    } finally {
      rmSync(lock, { force: true });
    }
  } catch (cause) {
    if (cause instanceof JazError) throw cause;
    const advice = "set JAZ_CONFIG_DIR to a folder that you can write to";
    throw new JazError(`${path} could not be saved (${messageOf(cause)}); ${advice}.`, { cause });
  }
}

function tryLock(lock: string): boolean {
  try {
    writeFileSync(lock, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    const modified = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
    if (modified !== undefined && Math.abs(Date.now() - modified) > STALE_LOCK_MS) rmSync(lock, { force: true });
    return false;
  }
}

/** Replaces a file atomically, making it readable by its owner only. A symlink is followed, not replaced. */
export function replaceFile(path: string, text: string | Iterable<string>): void {
  const target = existsSync(path) ? realpathSync(path) : path;
  if (statSync(target, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not an ordinary file");
  const temporary = `${target}.${randomUUID()}.tmp`;
  try {
    const file = openSync(temporary, "wx", 0o600);
    try {
      for (const chunk of typeof text === "string" ? [text] : text) writeFileSync(file, chunk);
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    renameSync(temporary, target);
  } finally {
    rmSync(temporary, { force: true });
  }
}

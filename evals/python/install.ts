import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { UsageError } from "jaz-ts";
import { cacheFolder } from "../../src/values/cache-folder.js";
import { hashOf } from "../hashes.js";

async function run(python: string, args: readonly string[], purpose: string): Promise<string> {
  const { stdout } = await promisify(execFile)(python, args, { maxBuffer: 2 ** 26 }).catch((cause) => {
    const reason = cause.stderr?.trim().split("\n").slice(-3).join("\n") || cause.message;
    throw new UsageError(`${python} could not ${purpose}: ${reason}`, { cause });
  });
  return stdout;
}

/**
 * Runs the `# pip install …` comments of a suite's file, once, into a folder of the user's cache. Gives that folder, for
 * `PYTHONPATH`, or undefined if there are none.
 */
export async function installFor(path: string, python: string): Promise<string | undefined> {
  const lines = [...(await readFile(path, "utf8")).matchAll(/^\uFEFF?# pip install (.+)/gm)];
  const commands = lines.map(([, words = ""]) => words.trim().split(/\s+/));
  if (commands.length === 0) return undefined;
  const version = await run(
    python,
    ["-c", "import sys, sysconfig; print(sys.version, sysconfig.get_platform())"],
    "start",
  );
  const parent = join(cacheFolder(), "evals");
  const folder = join(parent, hashOf([version, commands]).slice(0, 12));
  if (existsSync(folder)) return folder;

  await mkdir(parent, { recursive: true });
  const partial = await mkdtemp(`${folder}-`);
  try {
    for (const words of commands) {
      console.error(`Installing ${words.join(" ")} in ${folder}`);
      await run(
        python,
        ["-m", "pip", "install", "--quiet", "--target", partial, ...words],
        `install ${words.join(" ")}`,
      );
    }
    await rename(partial, folder).catch((error) => {
      // Another run may have finished the same installation first.
      if (!existsSync(folder)) throw error;
    });
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
  return folder;
}

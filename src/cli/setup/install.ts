import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { installCommand, type Peer, packagesFolder } from "../../models/peers.js";
import { messageOf, UsageError } from "../../values/errors.js";

// A package's own script could download more, or start to compile.
const FLAGS = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--prefix", "."];

/** Puts a peer in the packages folder. Ask the user first. */
export async function install(peer: Peer, signal: AbortSignal): Promise<void> {
  const wanted = `${peer.name}@${peer.version}`;
  try {
    mkdirSync(packagesFolder(), { recursive: true });
    // On Windows, npm is a script for the shell.
    const shell = process.platform === "win32";
    const npm = spawn("npm", ["install", ...FLAGS, wanted], {
      cwd: packagesFolder(),
      stdio: ["ignore", 2, 2],
      shell,
      signal,
    });
    const [code] = await once(npm, "exit");
    if (code !== 0) throw new Error(`npm ended with ${code}`);
  } catch (cause) {
    signal.throwIfAborted();
    const command = installCommand(peer, packagesFolder());
    throw new UsageError(`${wanted} could not be installed (${messageOf(cause)}); run: ${command}`, { cause });
  }
}

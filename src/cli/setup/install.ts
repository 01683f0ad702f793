import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { messageOf, UsageError } from "../../values/errors.js";
import { installCommand, type Peer, packagesFolder } from "../../values/peers.js";

// Install scripts are off, since one could download more or start a compiler.
const NPM_FLAGS = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--prefix", "."];

/** Installs an optional peer dependency in the packages folder. The caller must ask the user first. */
export async function installPeer(peer: Peer, signal: AbortSignal): Promise<void> {
  const wanted = `${peer.name}@${peer.version}`;
  try {
    mkdirSync(packagesFolder(), { recursive: true });
    // On Windows, npm is a script for the shell.
    const shell = process.platform === "win32";
    const npm = spawn("npm", ["install", ...NPM_FLAGS, wanted], {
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

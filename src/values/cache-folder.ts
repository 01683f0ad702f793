import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { envVar } from "./environment.js";

/** Holds only what can be downloaded or built again. */
export function cacheFolder(): string {
  return resolve(envVar("JAZ_CACHE_DIR") ?? join(envVar("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "jaz"));
}

/** Resolves a path and expands `~`, which the shell leaves alone in quotes or after a provider's name. */
export const fullPath = (path: string): string => resolve(path.replace(/^~(?=[\\/])/, () => homedir()));

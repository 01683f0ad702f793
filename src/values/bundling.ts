// A bundler leaves behind the files of this package that are not modules. What can do without them still works.
import { UsageError } from "./errors.js";

const OWN_PATH = /\/dist\/values\/bundling\.js$/;
const ADVICE =
  'Leave it out of the bundle: in next.config, set serverExternalPackages: ["jaz-ts"], which Next.js ignores for a ' +
  "linked package; for esbuild, pass --external:jaz-ts; for bun build, pass --external jaz-ts.";

/**
 * esbuild and Bun give a bundled module the bundle's URL, or none. webpack and Turbopack keep its original URL, but
 * point a `new URL` that is relative to it at a copy of the file.
 */
function detectBundle(): boolean {
  try {
    const { pathname } = new URL(import.meta.url);
    const manifest = new URL("../../package.json", import.meta.url);
    return !OWN_PATH.test(pathname) || manifest.pathname !== pathname.replace(OWN_PATH, "/package.json");
  } catch {
    return true;
  }
}

export const IS_BUNDLED = detectBundle();
let hasWarned = false;

export const bundledError = (cause?: unknown): UsageError =>
  new UsageError(`jaz-ts was bundled into your program, where it cannot find its own files. ${ADVICE}`, { cause });

export function checkNotBundled(): void {
  if (IS_BUNDLED) throw bundledError();
}

/** Loads a file or a dependency that a bundle may lack, and then names that as the cause. */
export function loadBeside<T>(load: () => T): T {
  try {
    return load();
  } catch (error) {
    throw IS_BUNDLED ? bundledError(error) : error;
  }
}

export function warnOfBundle(): void {
  if (hasWarned) return;
  hasWarned = true;
  process.emitWarning(
    "jaz-ts was bundled into your program, so agent code blocks your thread, and models' limits are not known.",
    { code: "JAZ_BUNDLED", detail: ADVICE },
  );
}

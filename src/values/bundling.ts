import { UsageError } from "./errors.js";

const OWN_PATH = /\/dist\/values\/bundling\.js$/;

/**
 * esbuild and Bun give a bundled module the bundle's URL, or none. webpack and Turbopack keep its original URL, but
 * point a `new URL` that is relative to it at a copy of the file.
 */
function isBundled(): boolean {
  try {
    const { pathname } = new URL(import.meta.url);
    const manifest = new URL("../../package.json", import.meta.url);
    return !OWN_PATH.test(pathname) || manifest.pathname !== pathname.replace(OWN_PATH, "/package.json");
  } catch {
    return true;
  }
}

let bundled: boolean | undefined;

/** Call before using a file of this package that is not a module, since a bundler leaves those behind. */
export function checkNotBundled(): void {
  bundled ??= isBundled();
  if (!bundled) return;
  throw new UsageError(
    "jaz-ts was bundled into your program, where it cannot find its worker, WebAssembly and data files. Leave it " +
      'out of the bundle: in next.config, set serverExternalPackages: ["jaz-ts"]; for esbuild, pass ' +
      "--external:jaz-ts; for bun build, pass --external jaz-ts.",
  );
}

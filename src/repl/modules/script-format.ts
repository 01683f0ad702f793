// What the script of a module returns: its files, the entry first. This file also runs inside the sandbox.

/** Libraries look for these to tell where they run. A script renames them, since an input may be called `document`. */
export const ABSENT_GLOBALS = ["window", "document", "navigator", "location", "process", "define", "fetch"];

/**
 * What a specifier in a file refers to: one of Node's own modules, or another file. `wraps` asks for Node's rule that
 * the default export of a CommonJS file is all of its `exports`.
 */
export type FileLink = "node" | { readonly id: string; readonly wraps: boolean };

export interface BundledFile {
  readonly id: string;
  /** For errors. It holds no path of the host's. */
  readonly name: string;
  readonly links: readonly (readonly [specifier: string, link: FileLink])[];
  run(module: { exports: unknown }, exports: unknown, require: (specifier: string) => unknown): void;
}

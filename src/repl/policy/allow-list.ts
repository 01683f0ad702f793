import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import type Picomatch from "picomatch";
import { loadBeside } from "../../values/bundling.js";
import { PolicyError, UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";

/** A list of globs in which the last match decides. A glob that starts with `!` denies. */
export interface AllowList {
  readonly patterns: readonly string[];
  allows(name: string): boolean;
}

type GlobMatcher = (name: string) => boolean;

/** Loaded on first use, since most REPLs have no globs. */
const picomatch = (): typeof Picomatch =>
  loadBeside(() => {
    // Tools that trace which files to deploy know only a function of this name.
    const require = createRequire(import.meta.url);
    return require("picomatch");
  });

function allowList(option: string, patterns: readonly string[], compile: (glob: string) => GlobMatcher): AllowList {
  if (!Array.isArray(patterns) || !patterns.every((glob) => typeof glob === "string" && /^!?[^!]/.test(glob))) {
    throw new UsageError(`${option} must be an array of globs, such as ["data/**"] or ["*", "!secret*"].`);
  }
  const rules = patterns.map((glob) => ({ allow: !glob.startsWith("!"), matches: compile(glob.replace(/^!/, "")) }));
  return {
    patterns: [...patterns],
    allows: (name) => rules.findLast(({ matches }) => matches(name))?.allow ?? false,
  };
}

/** An allow list of names. `*` matches any text, and a name covers its subpaths: `lodash` allows `lodash/fp`. */
export function nameList(option: string, patterns: readonly string[] = []): AllowList {
  return allowList(option, patterns, (glob) => {
    const below = picomatch()([glob, `${glob}/**`], { dot: true, bash: true });
    return /^\*+$/.test(glob) ? () => true : below;
  });
}

export const withSlashes = (path: string): string => path.replaceAll(sep, "/");

/** An allow list that tests real, absolute paths. A folder covers everything in it. */
export function pathList(option: string, patterns: readonly string[] = []): AllowList {
  return allowList(option, patterns, (pattern) => {
    const { base, glob } = picomatch().scan(pattern, { unescape: true });
    const start = withSlashes(resolveExistingPart(resolve(base.replace(/^~(?=\/|$)/, homedir())))).replace(/\/$/, "");
    const below = glob === "" ? () => true : picomatch()([glob, `${glob}/**`], { dot: true });
    // The part before the glob is compared as text, since a folder's name may contain brackets or stars.
    return (path) =>
      path === start
        ? glob === "" || glob === "**"
        : path.startsWith(`${start}/`) && below(path.slice(start.length + 1));
  });
}

function resolveExistingPart(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(resolveExistingPart(dirname(path)), basename(path));
}

export const formatPatterns = ({ patterns }: Pick<AllowList, "patterns">): string => patterns.join(", ") || "none";

export function notAllowedError(action: string, name: string, list: Pick<AllowList, "patterns">): PolicyError {
  return new PolicyError(
    `${action} ${JSON.stringify(clip(name, 200))} is not allowed. Allowed: ${formatPatterns(list)}.`,
  );
}

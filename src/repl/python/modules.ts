import { PolicyError } from "../../values/errors.js";
import { cached } from "../../values/once.js";
import { type AllowList, nameList, notAllowedError } from "../policy/allow-list.js";

/** The standard modules that reach no file, process or network. They are allowed by default. */
const COMPUTING = `abc array ast asyncio base64 binascii bisect calendar cmath codecs collections colorsys contextlib
  contextvars copy csv dataclasses datetime decimal difflib email enum fnmatch fractions functools graphlib gzip hashlib
  heapq hmac html inspect io ipaddress itertools json keyword logging math numbers operator pprint random re reprlib
  secrets shlex statistics string struct sys textwrap time tomllib traceback types typing unicodedata urllib.parse uuid
  warnings weakref xml zipfile zlib`.split(/\s+/);

/** These also only compute, but do not work in Pyodide, or lack their data there. */
const NEEDING_A_PROCESS = "bz2 concurrent lzma queue threading zoneinfo".split(" ");
/** Stands for them in a list of what is allowed. */
const INSTALLED = "the installed packages";

const asPath = (name: string) => name.replaceAll(".", "/");

/** Where a module comes from. Pyodide, which has no packages, does not say. */
export type PythonModuleOrigin = "standard" | "installed" | "missing" | null;

interface ImportPolicy extends AllowList {
  /** Like `allows`, for a module of an installed package. */
  allowsInstalled(name: string): boolean;
  /** Whether the user's globs deny nothing that is allowed by default. */
  readonly keepsDefaults: boolean;
  /** The user's globs that allow more. */
  readonly additions: readonly string[];
}

const policies = { pyodide: new WeakMap<AllowList, ImportPolicy>(), process: new WeakMap<AllowList, ImportPolicy>() };

/** The user's globs come last, so they add to the default modules or deny them. */
function importPolicy(imports: AllowList, inProcess: boolean): ImportPolicy {
  return cached(inProcess ? policies.process : policies.pyodide, imports, () => {
    const defaultModules = inProcess ? [...COMPUTING, ...NEEDING_A_PROCESS].sort() : COMPUTING;
    const listOver = (defaults: readonly string[]) => {
      const { allows } = nameList("imports", [...defaults, ...imports.patterns].map(asPath));
      return (name: string) => allows(asPath(name));
    };
    const allows = listOver(defaultModules);
    const standard = defaultModules.filter(allows);
    const additions = imports.patterns.filter((glob) => glob !== "!*" && !standard.includes(glob));
    const installed = inProcess && !imports.patterns.includes("!*") ? [INSTALLED] : [];
    return {
      patterns: [...standard, ...installed, ...additions],
      allows,
      // pip would change the user's environment.
      allowsInstalled: listOver(["*", "!pip"]),
      keepsDefaults: standard.length === defaultModules.length,
      additions,
    };
  });
}

/** `members` are the names after `from … import`, which may be modules themselves. */
export function checkImport(
  imports: AllowList,
  name: string,
  members: readonly string[],
  source: PythonModuleOrigin,
): void {
  const policy = importPolicy(imports, source !== null);
  const allows = source === "installed" ? policy.allowsInstalled : policy.allows;
  if (allows(name) || (members.length > 0 && members.every((member) => allows(`${name}.${member}`)))) return;
  const error = notAllowedError("Importing", name, policy);
  throw source === "missing" ? new PolicyError(`No such package is installed. ${error.message}`) : error;
}

export function importsSentence(imports: AllowList, inProcess: boolean): string {
  const { patterns, keepsDefaults, additions } = importPolicy(imports, inProcess);
  if (!keepsDefaults) return patterns.length > 0 ? `You may import: ${patterns.join(", ")}.` : "No imports.";
  return (
    `You may import ${inProcess ? `${INSTALLED} and ` : ""}the standard modules that only compute, such as json, re, ` +
    "math, datetime, collections and " +
    `asyncio${additions.length > 0 ? `, and also: ${additions.join(", ")}.` : ", but not os or pathlib."}`
  );
}

export const allowsPackage = (imports: AllowList, name: string): boolean =>
  importPolicy(imports, true).allowsInstalled(name);

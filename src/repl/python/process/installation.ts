// Finds out which Python a path names, and how to start it.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "../../../values/errors.js";
import { isPlainObject } from "../../../values/kinds.js";
import { cached } from "../../../values/once.js";
import { RUNTIME } from "../../../values/runtime.js";

export interface PythonInstallation {
  readonly file: string;
  readonly env: Readonly<Record<string, string>>;
  /** Such as "3.13". */
  readonly version: string;
  /** The notable ones, each by the name to import and its version. */
  readonly packages: readonly (readonly [module: string, version: string])[];
}

/** What `guest/process/probe.py` prints. */
type ProbeReport = Pick<PythonInstallation, "version" | "packages"> & { pid: number; executable: string };

/** The host's variables that Python gets. Any other may hold a key, which `print(os.environ)` would show the model. */
const INHERITED = new RegExp(
  `^(${`PATH HOME USER LOGNAME LANG LC_\\w+ TZ TMPDIR XDG_CACHE_HOME (DY)?LD_LIBRARY_PATH PYTHON(PATH|HOME|NOUSERSITE)
    PYENV_(ROOT|VERSION) VIRTUAL_ENV CONDA_PREFIX SSL_CERT_(FILE|DIR) \\w+_NUM_THREADS CUDA_VISIBLE_DEVICES`
    .split(/\s+/)
    .join("|")})$`,
);
const DEFAULTS = {
  // A replay needs a set of strings to have the same order in every run. No seed helps with what is hashed by its
  // address: NaN, most instances and, before Python 3.12, None.
  PYTHONHASHSEED: "0",
  PYTHONUTF8: "1",
  // pandas hides the columns that do not fit, and matplotlib must open no window.
  COLUMNS: "160",
  MPLBACKEND: "Agg",
};
export const MAX_START_MS = 60_000;

const installations = new Map<string, PythonInstallation>();

/** `-u` keeps C code from buffering what it prints. */
export const startArguments = (...rest: string[]): string[] => [
  "-u",
  fileURLToPath(new URL("../guest/process/start.py", import.meta.url)),
  ...rest,
];

function environmentWith(given: unknown = {}): Record<string, string> {
  // `process.env` has a prototype of its own.
  const added = given === process.env ? { ...process.env } : given;
  if (!isPlainObject(added) || Object.values(added).some((value) => value !== undefined && typeof value !== "string")) {
    throw new UsageError('env must be an object of strings, such as { OMP_NUM_THREADS: "1" }.');
  }
  for (const [name, value] of Object.entries(added)) {
    const shown = JSON.stringify(name);
    if (!/^[^=\0]+$/.test(name))
      throw new UsageError(`env has the name ${shown}, but a name cannot be empty or hold "=" or a NUL character.`);
    if (String(value).includes("\0")) throw new UsageError(`The value of ${shown} in env cannot hold a NUL character.`);
  }
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const all = Object.entries({ ...Object.fromEntries(inherited), ...DEFAULTS, ...added });
  return Object.fromEntries(all.filter(([, value]) => value !== undefined));
}

function probe(given: string, file: string, env: Record<string, string>): PythonInstallation {
  const refusal = (why: string) => new UsageError(`The Python REPL cannot use ${given}: ${why}.`);
  const { error, pid, status, signal, stdout, stderr } = spawnSync(file, startArguments("probe"), {
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
    timeout: MAX_START_MS,
    killSignal: "SIGKILL",
  });
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  const example = 'give the path of a Python executable, such as ".venv/bin/python"';
  if (code === "ENOENT" || code === "ENOTDIR") throw refusal(`there is no such program; ${example}`);
  if (code === "ETIMEDOUT") throw refusal(`it did not start in ${MAX_START_MS / 1000} s`);
  if (code === "EACCES") {
    const isFolder = statSync(file, { throwIfNoEntry: false })?.isDirectory();
    throw refusal(`it is ${isFolder ? "a folder" : "not executable"}; ${example}`);
  }
  if (error) throw refusal(error.message);
  const line = stdout.split("\n").findLast((text) => text.startsWith('{"version"'));
  if (line === undefined) {
    const lines = stderr.split("\n").filter((text) => text.trim() !== "");
    const said = lines.findLast((text) => /^\w+Error\b/.test(text)) ?? lines.at(-1);
    if (said?.startsWith("it is Python")) throw refusal(said);
    const ending = said?.trim().replace(/\.$/, "") ?? `it ended with ${signal ?? `code ${status}`} and said nothing`;
    throw refusal(`it is not a working Python of 3.11 or later (${ending})`);
  }
  const report = JSON.parse(line) as ProbeReport;
  // A launcher that stays as the parent would get the signals and be measured in Python's place.
  return {
    file: report.pid === pid ? file : report.executable,
    env,
    version: report.version,
    packages: report.packages,
  };
}

/** Runs the program once for each path and environment. It blocks, since a prompt cannot wait for its sections. */
export function findInstallation(python: unknown, givenEnv: unknown): PythonInstallation {
  if (typeof python !== "string" || python.trim() === "" || python.includes("\0")) {
    throw new UsageError('python must be the path of a Python executable, such as ".venv/bin/python".');
  }
  if (process.platform === "win32") {
    throw new UsageError("The python option does not work on Windows; use WSL, or leave it out to run Pyodide.");
  }
  // The channel reads the descriptor of Node's socket directly.
  if (RUNTIME !== "node") throw new UsageError("The python option needs Node; leave it out here, to run Pyodide.");
  // A link is not followed, since Python finds a virtual environment by the link's own place.
  const file = python.includes("/") ? resolve(python) : python;
  const env = environmentWith(givenEnv);
  return cached(installations, JSON.stringify([file, env]), () => probe(python, file, env));
}

import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "../../../values/errors.js";
import { lazyImport } from "../../../values/lazy-import.js";
import { type EmscriptenModule, guardIterators, guardStack } from "./guards.js";
import { locatePyodide } from "./locate.js";

/** As much of Pyodide as is used. It is an optional peer, so its own types may not be there. */
interface Pyodide {
  readonly FS: { mkdirTree(path: string): void; writeFile(path: string, data: Uint8Array): void };
  pyimport<T>(name: string): T;
  setInterruptBuffer(buffer: { 0: number }): void;
  readonly _api: { fatal_error(cause: unknown): never };
  readonly _module: EmscriptenModule;
}

interface InterpreterCallbacks {
  ask(message: string): string;
  write(text: string): void;
  /** Asked every few dozen steps of Python code. */
  interrupts(): boolean;
}

/** In this form, tools that trace which files to deploy take all of them, also for the `python` option. */
const guestFile = (name: string) => new URL(`../guest/${name}.py`, import.meta.url);

const loadPackage = lazyImport(() => import(locatePyodide()));

const SERIES = "314.0.";
const PACKAGE = "/lib/python3.14/site-packages/_jaz";
const SIGINT = 2;

/** Starts CPython with the `guest` package in it, and returns that package's `enter`. */
export async function boot({ ask, write, interrupts }: InterpreterCallbacks): Promise<(message: string) => string> {
  const url = locatePyodide();
  const { loadPyodide, version } = await loadPackage();
  if (!String(version).startsWith(SERIES)) {
    throw new UsageError(`The Python REPL cannot use pyodide ${version}; run: npm install pyodide@~${SERIES}8`);
  }
  const pyodide: Pyodide = await loadPyodide({
    indexURL: fileURLToPath(new URL(".", url)),
    jsglobals: Object.create(null),
    // With a fixed seed a set prints in the same order in every run, as a replay needs.
    env: { PYTHONHASHSEED: "0" },
    stdin: () => null,
    stdout: (line: string) => write(`${line}\n`),
    stderr: (line: string) => write(`${line}\n`),
  });
  // Pyodide's own handler writes pages to the host's standard error.
  pyodide._api.fatal_error = (cause) => {
    throw cause;
  };

  // A bundler would take a `new URL` for an import of the folder, and fail before `checkNotBundled` could explain.
  const source = join(dirname(fileURLToPath(import.meta.url)), "../guest");
  for (const folder of ["", "saved/"]) {
    pyodide.FS.mkdirTree(`${PACKAGE}/${folder}`);
    for (const name of readdirSync(join(source, folder)).filter((file) => file.endsWith(".py"))) {
      pyodide.FS.writeFile(`${PACKAGE}/${folder}${name}`, readFileSync(guestFile(folder + basename(name, ".py"))));
    }
  }
  // Python notices new files by their folder's time of change, which a fake clock holds still.
  pyodide.pyimport<() => void>("importlib.invalidate_caches")();
  const enter = pyodide.pyimport<(message: string) => string>("_jaz.entry.enter");
  pyodide.pyimport<(...callbacks: unknown[]) => void>("_jaz.wasm.install")(ask, write);

  const { containers, iterators } = JSON.parse(pyodide.pyimport<() => string>("_jaz.wasm.guarded_types")());
  guardStack(pyodide._module, containers);
  guardIterators(pyodide._module, iterators);
  // The buffer is meant to be shared with another thread, but a getter serves on this one.
  pyodide.setInterruptBuffer({
    get 0() {
      return interrupts() ? SIGINT : 0;
    },
    set 0(_) {},
  });
  return enter;
}

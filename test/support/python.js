import * as repls from "jaz-ts/repl";
import * as agent from "./agent.js";

/** `.ci/run` names one with numpy, pandas and scipy in TEST_PYTHON, and a newer one with the same in OTHER_PYTHON. */
export const PYTHON = process.env.TEST_PYTHON || "python3";
export const PYTHONS = [PYTHON, process.env.OTHER_PYTHON].filter(Boolean);

/** The CPython that this test file runs agent code in, or undefined for Pyodide. */
export let python;

export function usePython(path) {
  python = path;
}

export const pythonRepl = (options) => repls.pythonRepl({ python, ...options });

/** As in `agent.js`, with `options` for the REPL. The time limit is long, for the sake of a loaded machine. */
export function runnersFor(defaults) {
  const inPython =
    (run) =>
    (replies, inputs, { options, ...rest } = {}) =>
      run(replies, inputs, { repl: pythonRepl({ timeoutMs: 60_000, ...defaults, ...options }), ...rest });
  return { play: inPython(agent.play), resultOf: inPython(agent.resultOf), observe: inPython(agent.observe) };
}

export const { play, resultOf, observe } = runnersFor({});

export const lines = (...all) => all.join("\n");

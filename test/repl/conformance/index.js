import { describe } from "vitest";
import { observe, play, resultOf } from "../../support/agent.js";
import { callbacks } from "./callbacks.js";
import { cells } from "./cells.js";
import { iterators } from "./iterators.js";
import { limits } from "./limits.js";
import { liveValues } from "./live-values.js";
import { policies } from "./policies.js";
import { printing } from "./printing.js";
import { readonlyData } from "./readonly.js";
import { values } from "./values.js";

/** What every REPL must do. `make` takes the shared options; each reply is given in JavaScript, then in Python. */
export function conformance(make) {
  const python = make().language === "Python";
  const inItsLanguage =
    (run) =>
    (javaScript, pythonCode, inputs, { options, ...rest } = {}) =>
      run(python ? pythonCode : javaScript, inputs, { repl: make(options), ...rest });
  const kit = {
    make,
    say: (javaScript, pythonCode) => (python ? pythonCode : javaScript),
    play: inItsLanguage(play),
    resultOf: inItsLanguage(resultOf),
    observe: inItsLanguage(observe),
  };
  const parts = { cells, values, liveValues, limits, policies, callbacks, iterators, readonlyData, printing };
  for (const [name, part] of Object.entries(parts)) describe(name, () => part(kit));
}

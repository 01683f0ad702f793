// The suites of the Python REPL, run again in a CPython process.
import { describe } from "vitest";
import { PYTHON, usePython } from "../support/python.js";

usePython(PYTHON);
for (const name of ["cells", "conformance", "journals", "limits", "runs", "values"]) {
  describe(name, async () => void (await import(`./python-${name}.test.js`)));
}

import { nativeRepl, pythonRepl, sandboxRepl } from "jaz-ts/repl";
import { describe } from "vitest";
import { reviewSuite } from "../repl/review-suite.js";
import { PYTHON } from "../support/python.js";

describe("native", () => reviewSuite(nativeRepl));
describe("V8", () => reviewSuite((options) => sandboxRepl({ engine: "v8", ...options })));
describe("Pyodide", () => reviewSuite(pythonRepl));
describe("CPython", () => reviewSuite((options) => pythonRepl({ python: PYTHON, ...options })));

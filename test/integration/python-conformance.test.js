import { pythonRepl } from "../support/python.js";
import { conformance } from "../repl/conformance/index.js";

conformance(pythonRepl);

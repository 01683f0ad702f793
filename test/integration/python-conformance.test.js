import { conformance } from "../repl/conformance/index.js";
import { pythonRepl } from "../support/python.js";

conformance(pythonRepl);

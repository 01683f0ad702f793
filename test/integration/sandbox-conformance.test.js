import { sandboxRepl } from "jaz-ts/repl";
import { conformance } from "../repl/conformance/index.js";

conformance(sandboxRepl);

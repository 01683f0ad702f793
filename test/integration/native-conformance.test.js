import { nativeRepl } from "jaz-ts/repl";
import { conformance } from "../repl/conformance/index.js";

conformance(nativeRepl);

import { sandboxRepl } from "jaz-ts/repl";
import { reviewSuite } from "../repl/review-suite.js";

reviewSuite(sandboxRepl);

import { sandboxRepl } from "jaz-ts/repl";
import { reviewSuite } from "./review-suite.js";

reviewSuite(sandboxRepl);

import { sandboxRepl } from "jaz-ts/repl";
import { describe } from "vitest";
import { conformance } from "../repl/conformance/index.js";
import { leaks } from "../repl/leaks.js";

const make = (options) => sandboxRepl({ engine: "v8", ...options });

conformance(make);
describe("leaks", () => leaks(make));

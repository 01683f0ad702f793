import { sandboxRepl } from "jaz-ts/repl";
import { leaks } from "../repl/leaks.js";

leaks(sandboxRepl);

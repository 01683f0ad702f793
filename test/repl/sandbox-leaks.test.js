import { sandboxRepl } from "jaz-ts/repl";
import { leaks } from "./leaks.js";

leaks(sandboxRepl);

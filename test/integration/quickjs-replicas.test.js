import { sandboxRepl } from "jaz-ts/repl";
import { replicas } from "../repl/replicas.js";

replicas(sandboxRepl, [1, 2, 3, 4, 5, 6]);

import { sandboxRepl } from "jaz-ts/repl";
import { describe } from "vitest";
import { manyReplicas, replicas } from "../repl/replicas.js";

const seedsFrom = (first, length) => Array.from({ length }, (_, at) => first + at);

describe.each([
  ["QuickJS", {}, seedsFrom(100, 40)],
  ["QuickJS on the caller's thread", { thread: "caller" }, seedsFrom(200, 10)],
  ["V8", { engine: "v8" }, seedsFrom(300, 20)],
])("%s", (_, engine, seeds) => {
  const make = (options) => sandboxRepl({ ...engine, ...options });
  replicas(make, seeds);
  manyReplicas(make);
});

import { describe } from "vitest";
import { onRepl } from "../../support/agent.js";
import { declarations } from "./declarations.js";
import { libraries } from "./libraries.js";
import { sources } from "./sources.js";

/** The language that every JavaScript REPL gives agent code. */
export function language(make) {
  for (const [name, part] of Object.entries({ declarations, sources, libraries }))
    describe(name, () => part(onRepl(make)));
}

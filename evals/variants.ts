import type { CodeOnlyOptions } from "jaz-ts";

const EXAMPLE = `For example, if the task is "Count the names that are not empty", a whole reply is:
return names.filter((name) => name !== "").length;`;

const LEFT_OUT = { repl: false, values: false, finish: false, time: false, policy: false, history: false } as const;

/** Prompts to try with `--variant NAME`. Add your own. */
export const VARIANTS = {
  default: {},
  /** Runs a reply as it is, as Python JAZ does. */
  verbatim: { rescue: false },
  example: { sections: { method: (usual) => `${usual}\n\n${EXAMPLE}` } },
  /** A fraction of the usual length, for the smallest models. It does not mention sub-invokes. */
  minimal: {
    sections: {
      ...LEFT_OUT,
      role: `Reply with JavaScript that returns the answer. The variables already exist.\n${EXAMPLE}`,
      format: false,
      invoke: false,
      method: false,
      request: "Reply with one return statement.",
    },
  },
} satisfies Record<string, CodeOnlyOptions>;

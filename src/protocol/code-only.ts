import type { Brief, Protocol } from "../core/protocol.js";
import { UsageError } from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { checkKeys, checkNumber } from "../values/options.js";
import { type Catalogue, catalogueOf } from "./catalogue.js";
import { observation } from "./observation.js";
import { openingMessages, type Section } from "./opening.js";
import { readReply } from "./reply.js";

export interface CodeOnlyOptions {
  /** Replacements for sections of the prompt, by name. */
  sections?: Readonly<Record<string, Section>>;
  /** Whether to drop reasoning and invented output, and to take code out of fences. Default: true. */
  rescue?: boolean;
  /** The most characters that are shown of one input. Default: 50,000. */
  maxInputChars?: number;
  /** The most characters that are shown of one turn's output. Default: 20,000. */
  maxOutputChars?: number;
  /** Whether functions are shown with the types and doc comments of their source files. Default: true. */
  readSources?: boolean;
  /** The invoke ends after this many replies in a row with nothing to run. Default: 8. */
  maxEmptyReplies?: number;
}

const KEYS = ["sections", "rescue", "readSources", "maxInputChars", "maxOutputChars", "maxEmptyReplies"];

const isSection = (value: unknown) => !value || typeof value === "string" || typeof value === "function";

/** The default protocol: the whole reply is code, and the next message is what that code printed. */
export function codeOnly(options: CodeOnlyOptions = {}): Protocol {
  checkKeys("codeOnly", options, KEYS);
  const {
    sections = {},
    rescue = true,
    readSources = true,
    maxInputChars = 50_000,
    maxOutputChars = 20_000,
    maxEmptyReplies = 8,
  } = options;
  for (const [name, value] of Object.entries({ maxInputChars, maxOutputChars, maxEmptyReplies })) {
    checkNumber(name, value, { min: 1, integer: true });
  }
  for (const [name, value] of Object.entries({ rescue, readSources })) {
    if (typeof value !== "boolean") throw new UsageError(`${name} must be true or false.`);
  }
  if (!isPlainObject(sections) || !Object.values(sections).every(isSection)) {
    throw new UsageError("sections must be an object whose values are strings, functions or false.");
  }
  const catalogues = new WeakMap<Brief, Catalogue | undefined>();
  const catalogueFor = (brief: Brief) => cached(catalogues, brief, () => catalogueOf(brief, readSources));
  return {
    maxEmptyReplies,
    open: (brief) => openingMessages(brief, { sections, maxInputChars, readSources, catalogue: catalogueFor(brief) }),
    variables(brief) {
      const search = catalogueFor(brief)?.search;
      return search ? { [search.name]: search.value } : {};
    },
    read: (reply, repl) => readReply(reply, repl, rescue),
    observe: (result, turn) => observation(result, turn, maxOutputChars),
  };
}

import { UsageError } from "./errors.js";
import { isObject, isPlainObject } from "./kinds.js";
import { sharedState } from "./shared-state.js";

const prompts = sharedState("prompts", () => new WeakSet<object>());

/** Text that refers to live values by name. Make one with `prompt`. */
export class Prompt {
  constructor(
    readonly text: string,
    readonly values: Readonly<Record<string, unknown>>,
  ) {
    prompts.add(this);
  }

  toString(): string {
    return this.text;
  }
}

// Makes `instanceof` true for a prompt from another copy of the package too.
Object.defineProperty(Prompt, Symbol.hasInstance, { value: (value: object) => prompts.has(value) });

type Hole = string | number | bigint | boolean | Prompt | Readonly<Record<string, unknown>>;

/**
 * Text that is always shown whole. A hole written as `${{ report }}` reads as the name and makes `report`
 * an input; a string, a number or another prompt becomes part of the text.
 */
export function prompt(strings: TemplateStringsArray, ...holes: Hole[]): Prompt {
  if (!Array.isArray(strings?.raw)) throw new UsageError("prompt is a template tag: write prompt`text`.");
  const values = new Map<string, unknown>();
  const fill = (hole: Hole): string => {
    if (hole instanceof Prompt) {
      addValues(values, hole.values);
      return hole.text;
    }
    if (!isObject(hole)) return String(hole);
    const names = isPlainObject(hole) ? Object.keys(hole) : [];
    if (names.length !== 1) throw new UsageError(`Name each object in a prompt with double braces: \${{ report }}.`);
    addValues(values, hole);
    return `\`${names[0]}\``;
  };
  // A tagged template has no cooked text where an escape is invalid, as in a Windows path.
  const parts = strings.raw.map((raw, at) => (at ? fill(holes[at - 1] as Hole) : "") + (strings[at] ?? raw));
  return new Prompt(parts.join(""), Object.fromEntries(values));
}

function addValues(values: Map<string, unknown>, added: Readonly<Record<string, unknown>>): void {
  for (const [name, value] of Object.entries(added)) {
    if (values.has(name) && !Object.is(values.get(name), value)) {
      throw new UsageError(`Two different values are both named "${name}"; rename one.`);
    }
    values.set(name, value);
  }
}

/** Replaces each prompt with its text and its values. Adds the prompts' names to `whole`, the inputs never cut. */
export function expandPrompts(named: object, whole: Set<string>): Readonly<Record<string, unknown>> {
  const values = new Map<string, unknown>();
  const add = (entries: object) => {
    for (const [name, value] of Object.entries(entries)) {
      addValues(values, { [name]: value instanceof Prompt ? value.text : value });
      if (!(value instanceof Prompt)) continue;
      whole.add(name);
      add(value.values);
    }
  };
  add(named);
  return Object.freeze(Object.fromEntries(values));
}

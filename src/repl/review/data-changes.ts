// What the text of a cell says about changes to collections, in either language. In doubt, it finds a change.

const MUTATORS =
  "push|pop|shift|unshift|splice|sort|reverse|fill|assign|append|extend|insert|remove|update|clear|setdefault";
const ASSIGNS = String.raw` ?(?:[-+*/|&?]{0,2}=(?!=)|\+\+|--)`;
const CHANGE = new RegExp(String.raw`(?:\]|\.\w+)${ASSIGNS}|\+= ?\[|\bdel(?:ete)?\b|\.(?:${MUTATORS})\(`);

const VARIABLE = String.raw`(?<![\w$.])([\w$]+)`;
const INDEX = String.raw`\[(?:[^[\]\n]|\[[^[\]\n]{0,80}\]){0,80}\]`;
/** A change to the collection that a variable holds, and not to a member of it. */
const DIRECT_CHANGE = new RegExp(String.raw`${VARIABLE}(?:\.(?:${MUTATORS})\(|(?:${INDEX}|\.\w+)${ASSIGNS})`, "g");
const NEW_COLLECTION = new RegExp(String.raw`${VARIABLE} ?= ?(?:\[\]|\{\}|(?:new (?:Map|Set)|list|dict|set)\(\))`, "g");
/** The types and patterns of declarations, since `rows: Row[] =` and `const [first] =` end like a write to an index. */
const DECLARED =
  /(?:\b(?:const|let|var) (?:([\w$]+):|\[)|^[ \t]{0,40}(?!else|try|finally|except|default)(\w+):)[^=\n]{1,200}=/gm;

const withoutTypes = (code: string) => code.replace(DECLARED, "$1$2 =");

/** Whether the code may change any data but a collection that it starts empty itself, such as a list of results. */
export function changesData(code: string): boolean {
  const plain = withoutTypes(code);
  const own = new Set(Array.from(plain.matchAll(NEW_COLLECTION), ([, name]) => name));
  return CHANGE.test(plain.replace(DIRECT_CHANGE, (change, name) => (own.has(name) ? " " : change)));
}

/** The variables that the code fills, or assigns more than once. */
export function filledVariables(code: string): Set<string | undefined> {
  const plain = withoutTypes(code);
  const filled = new Set(Array.from(plain.matchAll(DIRECT_CHANGE), ([, name]) => name));
  const assigned = new Set<string | undefined>();
  for (const [, name] of plain.matchAll(new RegExp(VARIABLE + ASSIGNS, "g"))) {
    (assigned.has(name) ? filled : assigned).add(name);
  }
  return filled;
}

interface WarnedAgent {
  readonly language: string;
  /** The names of its inputs. */
  readonly names: readonly string[];
  readonly history: boolean;
  readonly canHandOver: boolean;
}

/** How one language writes a hand-over. */
interface Syntax {
  readonly notesName: string;
  readonly historyName: string;
  readonly spread: string;
  argument(name: string, value?: string): string;
  call(args: string): string;
}

const SYNTAXES: Readonly<Record<string, Syntax>> = {
  TypeScript: {
    notesName: "earlierNotes",
    historyName: "earlierTurns",
    spread: "...",
    argument: (name, value) => (value ? `${name}: ${value}` : name),
    call: (args) => `return await invoke({ ${args} });`,
  },
  Python: {
    notesName: "earlier_notes",
    historyName: "earlier_turns",
    spread: "*",
    // In a dict, since a keyword such as `key` or `model` would be read as an option.
    argument: (name, value = name) => `"${name}": ${value}`,
    call: (args) => `return await invoke({${args}})`,
  },
};

const FULL = "Your context window is nearly full.";
const NOTES = '"what is done, and what comes next"';

/** The agent passes on the turns that it was given with its own, so the last of a chain can search them all. */
function handOverCode(
  { names, history }: WarnedAgent,
  { notesName, historyName, spread, argument, call }: Syntax,
): string {
  const lists = [...(names.includes(historyName) ? [historyName] : []), ...(history ? ["__history__"] : [])];
  const turns = lists.length > 0 ? [argument(historyName, `[${lists.map((name) => spread + name).join(", ")}]`)] : [];
  const own = names.filter((name) => name !== notesName && name !== historyName).map((name) => argument(name));
  return call([...own, argument(notesName, NOTES), ...turns].join(", "));
}

/** What an agent is told to do when its context window is nearly full. */
export function handOverText(agent: WarnedAgent): string {
  if (!agent.canHandOver) return `${FULL} Print as little as you can, and finish soon.`;
  const syntax = Object.hasOwn(SYNTAXES, agent.language) ? SYNTAXES[agent.language] : undefined;
  const search = agent.history ? " It can search your __history__, so the notes can be short." : "";
  const advice =
    `${FULL} Unless you can finish in this reply, hand over to a fresh model now, with your notes and any variables ` +
    `of yours that it needs.${search}`;
  return syntax
    ? `${advice}\n${handOverCode(agent, syntax)}`
    : `${advice} Return a sub-invoke that gets your inputs too.`;
}

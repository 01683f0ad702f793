import { parse } from "acorn";
import type { TraceInvoke } from "../../journal/trace.js";
import { walk } from "../../journal/tree.js";
import { STANDARD_GLOBALS } from "../../repl/cell/javascript.js";
import { refusal } from "./error.js";
import { writeFunction } from "./function.js";
import type { Program, Subject } from "./program.js";
import { agentChildren } from "./steps.js";
import { Namer, shown } from "./text.js";
import type { Style } from "./turn.js";

export type Analysed = Subject & { readonly program: Program };

/** A function of the module, and the invokes whose code it is. */
export interface Routine {
  readonly name: string;
  /** From its parameters on. */
  readonly text: string;
  /** The program of the first of its invokes. */
  readonly program: Program;
  readonly members: Member[];
}

export type Member = Analysed & { readonly routine: Routine };

/** The text that tells best what an invoke was for. */
export function taskOf({ inputs }: TraceInvoke): string | undefined {
  const texts = inputs.filter(({ preview, scope }) => !scope && preview.startsWith('"'));
  return (texts.find(({ name }) => name === "task") ?? texts[0])?.preview;
}

/** The root, and every invoke below it that agent code started. What the host or a hook starts, they start again. */
export function subjectsOf(root: TraceInvoke): Subject[] {
  const subjects: Subject[] = [{ invoke: root, label: "the root invoke" }];
  for (const { invoke: parent } of subjects) {
    for (const turn of parent.turns.filter(({ ending }) => ending !== "unfinished")) {
      const children = agentChildren(turn);
      const failure =
        turn.ending === "continue" ? turn.error : children.find(({ outcome }) => /throw|failed/.test(outcome))?.error;
      for (const invoke of children) {
        const label = `the sub-invoke ${shown(taskOf(invoke) ?? `number ${invoke.order}`, 60)} at depth ${invoke.depth}`;
        const cancelled = invoke.outcome === "cancelled";
        const acts = ({ turns }: TraceInvoke) => turns.some(({ calls }) => calls.some(({ started }) => started));
        if (cancelled && [...walk([invoke])].some(acts))
          throw refusal(label, "was cancelled after it had called a tool");
        subjects.push({ invoke, label, cause: cancelled ? failure : undefined });
      }
    }
  }
  return subjects;
}

/** Knows every variable that the agents declared or were given. */
export function namerFor(programs: Iterable<Program>): Namer {
  const taken = new Set(STANDARD_GLOBALS);
  for (const { steps, effects } of programs) {
    for (const use of effects.variables.all) if (!effects.variables.isProvided(use)) taken.add(use.name);
    for (const { cell } of steps) for (const { name } of cell.locals) taken.add(name);
  }
  return new Namer(taken);
}

/** Two words at least, so that it is no keyword. A helper of the same name gives way. */
function nameFor(invoke: TraceInvoke): string {
  const text = (taskOf(invoke) ?? "").replace(/\\./g, " ").toLowerCase();
  const words = (text.match(/\b[a-z]{2,20}\b/g) ?? []).filter(
    (word) => !/^(the|an|of|in|to|for|this|these|is|and)$/.test(word),
  );
  const [first, ...rest] = words.slice(0, 3);
  if (!first) return "subtask";
  return first + (rest.length > 0 ? rest : ["task"]).map((word) => word[0]?.toUpperCase() + word.slice(1)).join("");
}

/** The same for code that differs only in comments, spacing and quotes. Throws if it is not valid in a module. */
function shapeOf(text: string, { label }: Subject): string {
  try {
    const tree = parse(`async function f${text}`, { ecmaVersion: "latest", sourceType: "module" });
    return JSON.stringify(tree, function (key, value) {
      if (key === "start" || key === "end" || (key === "raw" && this.type === "Literal")) return undefined;
      return typeof value === "bigint" || value === Infinity ? String(value) : value;
    });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const reason = shown(error.message.replace(/ \(\d+:\d+\)$/, ""));
    throw refusal(label, `has code that is not valid in a module (${reason})`);
  }
}

/** Makes one function of all the sub-invokes that ran the same code. The root's comes first. */
export function membersOf(root: Analysed, children: readonly Analysed[], style: Style): Member[] {
  const create = (base: string, text: string, { program }: Analysed): Routine => {
    return { name: style.names.fresh(base), text, program, members: [] };
  };
  const byProgram = new Map<Program, Routine>();
  const byShape = new Map<string, Routine>();
  function routineOf(subject: Analysed): Routine {
    const text = writeFunction(subject.program, style);
    const shape = shapeOf(text, subject);
    if (!byShape.has(shape)) byShape.set(shape, create(nameFor(subject.invoke), text, subject));
    return byShape.get(shape) as Routine;
  }
  const text = writeFunction(root.program, { ...style, marksThrows: false });
  shapeOf(text, root);
  const members: Member[] = [{ ...root, routine: create("main", text, root) }];
  for (const child of children) {
    if (!byProgram.has(child.program)) byProgram.set(child.program, routineOf(child));
    members.push({ ...child, routine: byProgram.get(child.program) as Routine });
  }
  for (const member of members) member.routine.members.push(member);
  return members;
}

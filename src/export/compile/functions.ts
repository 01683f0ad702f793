import { parse } from "acorn";
import type { TraceInvoke } from "../../journal/trace.js";
import { walkInvokes } from "../../journal/tree.js";
import { STANDARD_GLOBALS } from "../../repl/cell/javascript.js";
import { refusal } from "./error.js";
import type { InvokeProgram, LabelledInvoke } from "./program.js";
import { agentChildren } from "./steps.js";
import { NameAllocator, oneLine } from "./text.js";
import { writeFunction } from "./write-function.js";
import type { WriteOptions } from "./write-turn.js";

export type AnalysedInvoke = LabelledInvoke & { readonly program: InvokeProgram };

/** A function of the generated module, and the recorded invokes that ran its code. */
export interface CompiledFunction {
  readonly name: string;
  /** The source of its parameter list and body. */
  readonly text: string;
  /** The program of the first of its invokes. */
  readonly program: InvokeProgram;
  readonly invokes: CompiledInvoke[];
}

export type CompiledInvoke = AnalysedInvoke & { readonly fn: CompiledFunction };

/** The preview of the `task` input, or else of the first string input. */
export function taskOf({ inputs }: TraceInvoke): string | undefined {
  const texts = inputs.filter(({ preview, scope }) => !scope && preview.startsWith('"'));
  return (texts.find(({ name }) => name === "task") ?? texts[0])?.preview;
}

/** The root and the descendants that agent code started. Those that the host or a hook started are not compiled. */
export function invokesToCompile(root: TraceInvoke): LabelledInvoke[] {
  const found: LabelledInvoke[] = [{ invoke: root, label: "the root invoke" }];
  for (const { invoke: parent } of found) {
    for (const turn of parent.turns.filter(({ ending }) => ending !== "unfinished")) {
      const children = agentChildren(turn);
      const failure =
        turn.ending === "continue" ? turn.error : children.find(({ outcome }) => /throw|failed/.test(outcome))?.error;
      for (const invoke of children) {
        const task = oneLine(taskOf(invoke) ?? `number ${invoke.order}`, 60);
        const label = `the sub-invoke ${task} at depth ${invoke.depth}`;
        const cancelled = invoke.outcome === "cancelled";
        const calledTool = ({ turns }: TraceInvoke) => turns.some(({ calls }) => calls.some(({ started }) => started));
        if (cancelled && [...walkInvokes([invoke])].some(calledTool))
          throw refusal(label, "was cancelled after it had called a tool");
        found.push({ invoke, label, cause: cancelled ? failure : undefined });
      }
    }
  }
  return found;
}

/** Returns an allocator that avoids every variable that agent code declares or is given. */
export function allocatorFor(programs: Iterable<InvokeProgram>): NameAllocator {
  const taken = new Set(STANDARD_GLOBALS);
  for (const { steps, effects } of programs) {
    for (const use of effects.variables.all) if (!effects.variables.isReplGlobal(use)) taken.add(use.name);
    for (const { cell } of steps) for (const { name } of cell.locals) taken.add(name);
  }
  return new NameAllocator(taken);
}

/** Names a function after its task, in two or three words so that the name is never a keyword. */
function nameFor(invoke: TraceInvoke): string {
  const text = (taskOf(invoke) ?? "").replace(/\\./g, " ").toLowerCase();
  const words = (text.match(/\b[a-z]{2,20}\b/g) ?? []).filter(
    (word) => !/^(the|an|of|in|to|for|this|these|is|and)$/.test(word),
  );
  const [first, ...rest] = words.slice(0, 3);
  if (!first) return "subtask";
  return first + (rest.length > 0 ? rest : ["task"]).map((word) => word[0]?.toUpperCase() + word.slice(1)).join("");
}

/** A key that ignores comments, spacing and quotes. Throws a `CompileError` if the code is invalid in a module. */
function normalize(text: string, { label }: LabelledInvoke): string {
  try {
    const tree = parse(`async function f${text}`, { ecmaVersion: "latest", sourceType: "module" });
    return JSON.stringify(tree, function (key, value) {
      if (key === "start" || key === "end" || (key === "raw" && this.type === "Literal")) return undefined;
      return typeof value === "bigint" || value === Infinity ? String(value) : value;
    });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const reason = oneLine(error.message.replace(/ \(\d+:\d+\)$/, ""));
    throw refusal(label, `has code that is not valid in a module (${reason})`);
  }
}

/** Gives each invoke its function. Sub-invokes that ran the same code share one; the root has its own. */
export function compileInvokes(top: AnalysedInvoke, below: readonly AnalysedInvoke[], options: WriteOptions) {
  const create = (base: string, text: string, { program }: AnalysedInvoke): CompiledFunction => {
    return { name: options.names.fresh(base), text, program, invokes: [] };
  };
  const byProgram = new Map<InvokeProgram, CompiledFunction>();
  const byNormalized = new Map<string, CompiledFunction>();
  function functionFor(child: AnalysedInvoke): CompiledFunction {
    const text = writeFunction(child.program, options);
    const normalized = normalize(text, child);
    if (!byNormalized.has(normalized)) byNormalized.set(normalized, create(nameFor(child.invoke), text, child));
    return byNormalized.get(normalized) as CompiledFunction;
  }
  const text = writeFunction(top.program, { ...options, marksThrows: false });
  normalize(text, top);
  const root: CompiledInvoke = { ...top, fn: create("main", text, top) };
  const children = below.map((child): CompiledInvoke => {
    if (!byProgram.has(child.program)) byProgram.set(child.program, functionFor(child));
    return { ...child, fn: byProgram.get(child.program) as CompiledFunction };
  });
  for (const compiled of [root, ...children]) compiled.fn.invokes.push(compiled);
  return { root, children };
}

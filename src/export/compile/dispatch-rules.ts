// A workflow has no model, so its `invoke` picks a compiled function by the inputs. This file derives the rules.
import { digestOf } from "../../journal/digest.js";
import type { TraceInput, TraceInvoke } from "../../journal/trace.js";
import { refusal } from "./error.js";
import type { CompiledFunction, CompiledInvoke } from "./functions.js";
import { backticked, groupBy, namesOf, oneLine, quoted } from "./text.js";

/** What an input must be: exactly the recorded value, or any string with a given prefix and suffix. */
type InputConstraint = { readonly input: TraceInput } | { readonly start: string; readonly end: string };
export type InputConstraints = ReadonlyMap<string, InputConstraint>;

/** A call of `invoke` with these input names, whose values meet the constraints, runs the target function. */
export interface DispatchRule {
  readonly inputs: readonly string[];
  readonly constraints: InputConstraints;
  /** Several if the same inputs ran different code. Successive calls then take them in the recorded order. */
  readonly targets: readonly CompiledFunction[];
}

export interface DispatchPlan {
  readonly rules: readonly DispatchRule[];
  /** For each function, the inputs that may vary although its code does not read them. */
  readonly generalised: ReadonlyMap<CompiledFunction, readonly string[]>;
  /** Functions that compute their result but accept only recorded inputs, since other code ran for the same task. */
  readonly conflicting: ReadonlySet<CompiledFunction>;
}

/** Whether some rule has several functions, so that the workflow must count the calls that match it. */
export const hasSequence = (rules: readonly DispatchRule[]) => rules.some(({ targets }) => targets.length > 1);

const MIN_SHARED_CHARS = 8;

/** The source text of an input, if it is a primitive and its preview is not truncated. */
export function literalOf({ preview, digest }: TraceInput): string | undefined {
  if (/^(undefined|NaN|-?Infinity|-?\d+n)$/.test(preview)) return preview;
  try {
    const value: unknown = JSON.parse(preview);
    const whole = digest === undefined ? !preview.endsWith('…"') : digestOf(value) === digest;
    if (!whole || (typeof value === "object" && value !== null)) return undefined;
    return typeof value === "string" ? quoted(value) : String(value);
  } catch {
    return undefined;
  }
}

export const identityOf = (input: TraceInput | undefined): string | undefined =>
  input && (literalOf(input) ?? input.digest);
const inputOf = ({ inputs }: TraceInvoke, name: string) => inputs.find((input) => input.name === name);
const ownNames = ({ inputs }: TraceInvoke) => inputs.flatMap(({ name, scope }) => (scope ? [] : [name])).sort();

function textOf(input: TraceInput | undefined): string | undefined {
  try {
    return input?.preview.startsWith('"') ? JSON.parse(input.preview) : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the result is valid only for the recorded inputs: a hook gave it, or the model read it off the output. */
export function needsRecordedInputs({ program, invoke }: CompiledInvoke): boolean {
  const sawOutput = invoke.turns
    .slice(0, -1)
    .some(({ output, ending, error }) => output.trim() !== "" || (ending === "continue" && error));
  return program.recordedEnd !== undefined || (program.result.constant && sawOutput && !program.result.endsWithEffect);
}

/**
 * The inputs that must keep their recorded values. If the code does not use an input, only the model read it, so the
 * code was written for that one value. `usedScope` names the scope variables that any invoke's code uses.
 */
export function pinnedInputs(compiled: CompiledInvoke, usedScope: ReadonlySet<string>): TraceInput[] {
  const { result } = compiled.program;
  const shared = ({ name, scope }: TraceInput) => scope && usedScope.has(name) && result.hardCoded.length === 0;
  const all = needsRecordedInputs(compiled);
  return compiled.invoke.inputs.filter((input) => all || !(result.inputs.has(input.name) || shared(input)));
}

export const exactConstraints = (inputs: readonly TraceInput[]) =>
  new Map<string, InputConstraint>(inputs.filter(identityOf).map((input) => [input.name, { input }]));

/** The longest prefix and suffix, in whole words, that the texts share. Truncated texts have no known suffix. */
function sharedAffixes(texts: readonly string[], whole: boolean): { start: string; end: string } {
  const sharedStart = (all: readonly string[][]) => {
    const [first = []] = all;
    const differs = first.findIndex((word, at) => all.some((words) => words[at] !== word));
    return first.slice(0, differs < 0 ? first.length : differs);
  };
  const split = texts.map((text) => (whole ? text : text.slice(0, -1)).split(/\b/));
  const start = sharedStart(whole ? split : split.map((words) => words.slice(0, -1)));
  const end = whole ? sharedStart(split.map((words) => words.slice(start.length).reverse())).reverse() : [];
  return { start: start.join(""), end: end.join("") };
}

/**
 * If sub-invokes with different instructions wrote the same computation, the difference did not matter to the code.
 * Returns looser constraints that cover all of them, if there are any.
 */
function generalise(invokes: readonly CompiledInvoke[], pinned: readonly TraceInput[]) {
  const [{ program }] = invokes as [CompiledInvoke];
  const valuesOf = (name: string) => invokes.map(({ invoke }) => inputOf(invoke, name));
  const varies = (name: string) => new Set(valuesOf(name).map((input) => identityOf(input) ?? input?.preview)).size > 1;
  const computed = program.result.hardCoded.length === 0 && !invokes.some(needsRecordedInputs);
  if (!computed || ![...program.result.inputs].some(varies)) return undefined;
  const constraints = exactConstraints(pinned);
  const loosened = namesOf(pinned).filter(varies);
  for (const name of loosened) {
    const inputs = valuesOf(name);
    const texts = inputs.map(textOf);
    const whole = inputs.every((input) => input && literalOf(input));
    const affixes = texts.includes(undefined) ? undefined : sharedAffixes(texts as string[], whole);
    const isLabel = whole && name !== "task" && texts.every((text) => (text ?? "").split(" ").length <= 3);
    if (isLabel) constraints.delete(name);
    else if (affixes && affixes.start.length + affixes.end.length >= MIN_SHARED_CHARS) constraints.set(name, affixes);
    else return undefined;
  }
  return loosened.length > 0 ? { constraints, loosened } : undefined;
}

const keyOf = (invoke: TraceInvoke, names: readonly string[]) =>
  JSON.stringify(names.map((name) => [name, identityOf(inputOf(invoke, name))]));

/** Returns a lookup of the invokes that some constraints would match, indexed to avoid quadratic time. */
function matcher(invokes: readonly CompiledInvoke[]) {
  const indexes = new Map<string, Map<string, CompiledInvoke[]>>();
  return (constraints: InputConstraints, example: TraceInvoke): CompiledInvoke[] => {
    const names = [...constraints].flatMap(([name, value]) => ("input" in value ? [name] : []));
    const index = indexes.get(names.join()) ?? groupBy(invokes, ({ invoke }) => keyOf(invoke, names));
    indexes.set(names.join(), index);
    const affixes = [...constraints].flatMap(([name, value]) => ("start" in value ? [{ name, ...value }] : []));
    return (index.get(keyOf(example, names)) ?? []).filter(({ invoke }) =>
      affixes.every(({ name, start }) => textOf(inputOf(invoke, name))?.startsWith(start)),
    );
  };
}

/** Adds the rules for invokes that have the same input names. */
function addRules(invokes: readonly CompiledInvoke[], usedScope: ReadonlySet<string>, draft: DispatchDraft): void {
  const inputs = ownNames((invokes[0] as CompiledInvoke).invoke);
  const find = matcher(invokes.filter(({ program }) => !program.recordedEnd));
  const exact = new Set<CompiledInvoke>();
  for (const [fn, own] of groupBy(invokes, (compiled) => compiled.fn)) {
    const isUnambiguous = (constraints: InputConstraints, example: CompiledInvoke) =>
      find(constraints, example.invoke).every((one) => one.fn === fn);
    const first = own[0] as CompiledInvoke;
    const general = generalise(own, pinnedInputs(first, usedScope));
    if (general && isUnambiguous(general.constraints, first)) {
      draft.general.push({ inputs, constraints: general.constraints, targets: [fn] });
      draft.generalised.set(fn, general.loosened);
      continue;
    }
    const pinnedKey = (compiled: CompiledInvoke) => keyOf(compiled.invoke, namesOf(pinnedInputs(compiled, usedScope)));
    for (const group of groupBy(own, pinnedKey).values()) {
      const [compiled] = group as [CompiledInvoke];
      const constraints = exactConstraints(pinnedInputs(compiled, usedScope));
      if (!compiled.program.recordedEnd && isUnambiguous(constraints, compiled))
        draft.general.push({ inputs, constraints, targets: [fn] });
      else for (const one of group) exact.add(one);
    }
  }
  // Invokes that no general rule could single out get a rule that matches all of their inputs exactly.
  const wholeKey = ({ invoke }: CompiledInvoke) => keyOf(invoke, namesOf(invoke.inputs).sort());
  for (const group of groupBy(invokes, wholeKey).values()) {
    const needExact = group.filter((compiled) => exact.has(compiled));
    const [first] = needExact;
    if (!first) continue;
    const functions = group.toSorted((a, b) => (a.invoke.start ?? 0) - (b.invoke.start ?? 0)).map(({ fn }) => fn);
    const several = new Set(functions).size > 1;
    const differing = first.invoke.inputs.find(({ name, preview }) =>
      group.some(({ invoke }) => inputOf(invoke, name)?.preview !== preview),
    );
    if (several && differing) {
      const why = `differs from another only in ${backticked([differing.name])} (${oneLine(differing.preview, 40)})`;
      const problem = "which is too large or not plain enough to tell them apart by, and they ran different code";
      throw refusal(first.label, `${why}, ${problem}`);
    }
    const constraints = exactConstraints(first.invoke.inputs);
    draft.exact.push({ inputs, constraints, targets: several ? functions : [first.fn] });
    for (const compiled of needExact)
      if (!needsRecordedInputs(compiled) && !compiled.program.result.constant) draft.conflicting.add(compiled.fn);
  }
}

interface DispatchDraft {
  readonly exact: DispatchRule[];
  readonly general: DispatchRule[];
  readonly generalised: Map<CompiledFunction, readonly string[]>;
  readonly conflicting: Set<CompiledFunction>;
}

/** Builds the rules for all sub-invokes. The first rule that matches wins, so the most specific come first. */
export function planDispatch(children: readonly CompiledInvoke[], usedScope: ReadonlySet<string>): DispatchPlan {
  const draft: DispatchDraft = { exact: [], general: [], generalised: new Map(), conflicting: new Set() };
  for (const invokes of groupBy(children, ({ invoke }) => ownNames(invoke).join()).values()) {
    addRules(invokes, usedScope, draft);
  }
  const exact = draft.exact.toSorted((a, b) => b.constraints.size - a.constraints.size);
  return { rules: [...exact, ...draft.general], generalised: draft.generalised, conflicting: draft.conflicting };
}

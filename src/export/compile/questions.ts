import { digestOf } from "../../journal/digest.js";
import type { TraceInput, TraceInvoke } from "../../journal/trace.js";
import { refusal } from "./error.js";
import type { Member, Routine } from "./routines.js";
import { groupBy, namesOf, quoted, shown, ticked } from "./text.js";

/** What an input must be: one value, or any text with a given start and end. */
export type Expected = { readonly input: TraceInput } | { readonly start: string; readonly end: string };

/** A question that recorded code answers. */
export interface Question {
  readonly inputs: readonly string[];
  readonly same: ReadonlyMap<string, Expected>;
  /** More than one if it was asked again and answered differently. */
  readonly answers: readonly Routine[];
}

export interface Questions {
  readonly questions: readonly Question[];
  /** The inputs of a routine that may vary although its code does not read them. */
  readonly generalised: ReadonlyMap<Routine, readonly string[]>;
  /** The routines that compute their result, but serve only their recorded inputs. */
  readonly rivals: ReadonlySet<Routine>;
}

/** Whether some rule has several functions, so that the workflow must count the calls that match it. */
export const hasSequence = (questions: readonly Question[]) => questions.some(({ answers }) => answers.length > 1);

const MIN_SHARED_CHARS = 8;

/** The source of a primitive whose preview shows all of it. */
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

/** Whether a result holds for no inputs but the recorded ones, even those that its code reads. */
export function isFixed({ program, invoke }: Member): boolean {
  const looked = invoke.turns
    .slice(0, -1)
    .some(({ output, ending, error }) => output.trim() !== "" || (ending === "continue" && error));
  return program.recordedEnd !== undefined || (program.answer.constant && looked && !program.answer.endsInWork);
}

/** What the code does not use, only the model did, and the code is its answer to just those values. */
export function pinnedInputs(member: Member, usedElsewhere: ReadonlySet<string>): TraceInput[] {
  const { answer } = member.program;
  const shared = ({ name, scope }: TraceInput) => scope && usedElsewhere.has(name) && answer.hardCoded.length === 0;
  return member.invoke.inputs.filter((input) => isFixed(member) || !(answer.inputs.has(input.name) || shared(input)));
}

export const exactly = (inputs: readonly TraceInput[]) =>
  new Map<string, Expected>(inputs.filter(identityOf).map((input) => [input.name, { input }]));

/** The words with which texts all start and end. */
function sharedFrame(texts: readonly string[], whole: boolean): { start: string; end: string } {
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
 * Children that were told different things and wrote the same computation show that the difference did not matter
 * to the code. Gives the one question that covers them, if there is one.
 */
function generalise(members: readonly Member[], pinned: readonly TraceInput[]) {
  const [{ program }] = members as [Member];
  const valuesOf = (name: string) => members.map(({ invoke }) => inputOf(invoke, name));
  const varies = (name: string) => new Set(valuesOf(name).map((input) => identityOf(input) ?? input?.preview)).size > 1;
  const computed = program.answer.hardCoded.length === 0 && !members.some(isFixed);
  if (!computed || ![...program.answer.inputs].some(varies)) return undefined;
  const same = exactly(pinned);
  const loosened = namesOf(pinned).filter(varies);
  for (const name of loosened) {
    const inputs = valuesOf(name);
    const texts = inputs.map(textOf);
    const whole = inputs.every((input) => input && literalOf(input));
    const frame = texts.includes(undefined) ? undefined : sharedFrame(texts as string[], whole);
    const isLabel = whole && name !== "task" && texts.every((text) => (text ?? "").split(" ").length <= 3);
    if (isLabel) same.delete(name);
    else if (frame && frame.start.length + frame.end.length >= MIN_SHARED_CHARS) same.set(name, frame);
    else return undefined;
  }
  return loosened.length > 0 ? { same, loosened } : undefined;
}

const keyOf = (invoke: TraceInvoke, names: readonly string[]) =>
  JSON.stringify(names.map((name) => [name, identityOf(inputOf(invoke, name))]));

/** Finds the members that a question would catch, without trying each of them for each question. */
function finder(members: readonly Member[]) {
  const indexes = new Map<string, Map<string, Member[]>>();
  return (same: Question["same"], like: TraceInvoke): Member[] => {
    const names = [...same].flatMap(([name, expected]) => ("input" in expected ? [name] : []));
    const index = indexes.get(names.join()) ?? groupBy(members, ({ invoke }) => keyOf(invoke, names));
    indexes.set(names.join(), index);
    const frames = [...same].flatMap(([name, expected]) => ("start" in expected ? [{ name, ...expected }] : []));
    return (index.get(keyOf(like, names)) ?? []).filter(({ invoke }) =>
      frames.every(({ name, start }) => textOf(inputOf(invoke, name))?.startsWith(start)),
    );
  };
}

/** The members have the same input names. */
function questionsAmong(members: readonly Member[], used: ReadonlySet<string>, found: Found): void {
  const inputs = ownNames((members[0] as Member).invoke);
  const find = finder(members.filter(({ program }) => !program.recordedEnd));
  const exact = new Set<Member>();
  for (const [routine, own] of groupBy(members, (member) => member.routine)) {
    const isAlone = (same: Question["same"], like: Member) =>
      find(same, like.invoke).every((one) => one.routine === routine);
    const first = own[0] as Member;
    const general = generalise(own, pinnedInputs(first, used));
    if (general && isAlone(general.same, first)) {
      found.general.push({ inputs, same: general.same, answers: [routine] });
      found.generalised.set(routine, general.loosened);
      continue;
    }
    const pinnedKey = (member: Member) => keyOf(member.invoke, namesOf(pinnedInputs(member, used)));
    for (const alike of groupBy(own, pinnedKey).values()) {
      const [member] = alike as [Member];
      const same = exactly(pinnedInputs(member, used));
      if (!member.program.recordedEnd && isAlone(same, member))
        found.general.push({ inputs, same, answers: [routine] });
      else for (const one of alike) exact.add(one);
    }
  }
  const wholeKey = ({ invoke }: Member) => keyOf(invoke, namesOf(invoke.inputs).sort());
  for (const alike of groupBy(members, wholeKey).values()) {
    const special = alike.filter((member) => exact.has(member));
    const [first] = special;
    if (!first) continue;
    const routines = alike
      .toSorted((a, b) => (a.invoke.start ?? 0) - (b.invoke.start ?? 0))
      .map(({ routine }) => routine);
    const several = new Set(routines).size > 1;
    const unlike = first.invoke.inputs.find(({ name, preview }) =>
      alike.some(({ invoke }) => inputOf(invoke, name)?.preview !== preview),
    );
    if (several && unlike) {
      const why = `differs from another only in ${ticked([unlike.name])} (${shown(unlike.preview, 40)})`;
      const problem = "which is too large or not plain enough to tell them apart by, and they ran different code";
      throw refusal(first.label, `${why}, ${problem}`);
    }
    found.exact.push({ inputs, same: exactly(first.invoke.inputs), answers: several ? routines : [first.routine] });
    for (const member of special)
      if (!isFixed(member) && !member.program.answer.constant) found.rivals.add(member.routine);
  }
}

interface Found {
  readonly exact: Question[];
  readonly general: Question[];
  readonly generalised: Map<Routine, readonly string[]>;
  readonly rivals: Set<Routine>;
}

/** Tells for each sub-invoke, by its inputs alone, which routine answers it. The first question that fits counts. */
export function questionsOf(children: readonly Member[], used: ReadonlySet<string>): Questions {
  const found: Found = { exact: [], general: [], generalised: new Map(), rivals: new Set() };
  for (const members of groupBy(children, ({ invoke }) => ownNames(invoke).join()).values()) {
    questionsAmong(members, used, found);
  }
  const exact = found.exact.toSorted((a, b) => b.same.size - a.same.size);
  return { questions: [...exact, ...found.general], generalised: found.generalised, rivals: found.rivals };
}

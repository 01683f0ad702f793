import { uneval } from "devalue";
import { decode } from "../../journal/stored-values.js";
import type { TraceError, TraceInvoke } from "../../journal/trace.js";
import { messageOf } from "../../values/errors.js";
import { isIdentifier } from "../../values/kinds.js";
import { type Answer, answerOf } from "./answers.js";
import { type Floating, floatingWork } from "./background.js";
import { Cell, type Use } from "./cell.js";
import { type Crossings, crossingsOf } from "./copies.js";
import { prematureUses } from "./declarations.js";
import { type Effect, Effects } from "./effects.js";
import { refusal } from "./error.js";
import { dropIdle, dropUnreachable } from "./prune.js";
import { type Setting, settingOf } from "./setting.js";
import { checkRepeatable, type Step, settleFailure, stepOf } from "./steps.js";
import { namesOf, shown, ticked } from "./text.js";
import { type Given, Variables } from "./variables.js";

/** An ending that no code of the agent's gave: the source of a value, or an error. */
type RecordedEnd = { readonly value: string } | { readonly error: TraceError };

/** An invoke, with how errors name it and how its record ends. */
export interface Subject {
  readonly invoke: TraceInvoke;
  readonly label: string;
  /** For one that was cancelled, the error that ended its parent's wait. */
  readonly cause?: TraceError;
}

/** All that is known of an invoke's code. Invokes that ran alike share one. */
export interface Program {
  readonly setting: Setting;
  readonly steps: readonly Step[];
  readonly effects: Effects;
  readonly answer: Answer;
  readonly floating: ReadonlyMap<Step, readonly Floating[]>;
  readonly crossings: Crossings;
  readonly premature: ReadonlySet<Use>;
  readonly readsHistory: boolean;
  readonly recordedEnd?: RecordedEnd;
}

/** The preview of an instance, of an object that was described, or of one that holds a function. */
const HAS_METHODS = /^[\w$]+ \{…\}|^\(|^\{.*: \(/;
const UNFINISHED = { name: "WorkflowError", message: "The recorded run stopped here, before it had a result." };

function recordedEndOf({ invoke, label, cause }: Subject): RecordedEnd | undefined {
  const { outcome, value, error, turns } = invoke;
  const last = turns.at(-1);
  const byCode = !invoke.byHook && !last?.byHook && outcome !== "unfinished" && last?.ending === outcome;
  if (byCode) return undefined;
  if (outcome !== "return") return { error: cause ?? error ?? UNFINISHED };
  if (value?.encoded === undefined)
    throw refusal(label, "got its result from a hook, and the record holds only a preview of it");
  try {
    return { value: uneval(decode(value.encoded)) };
  } catch (error) {
    throw refusal(label, `got its result from a hook, and the record of it is damaged (${shown(messageOf(error))})`);
  }
}

function givenTo({ inputs, turns }: TraceInvoke): Given {
  return {
    inputs: new Set(namesOf(inputs)),
    functions: new Set(namesOf(inputs.filter(({ preview }) => preview.startsWith("(")))),
    services: new Set(namesOf(inputs.filter(({ preview }) => HAS_METHODS.test(preview)))),
    tools: new Set(turns.flatMap(({ calls }) => namesOf(calls))),
  };
}

function checkInvoke({ invoke, label }: Subject, setting: Setting): void {
  const { language, turns, inputs, editedInputs, depth, startedBy } = invoke;
  if (turns.some(({ code }) => code !== undefined) && language !== "TypeScript") {
    const what = shown(language ?? "code in an unknown language");
    throw refusal(label, `ran ${what}, and only TypeScript can be compiled`);
  }
  const odd = inputs.find(({ name }) => !isIdentifier(name) || name === "__proto__");
  if (odd) throw refusal(label, `has an input, ${ticked([odd.name])}, whose name no variable can have`);
  if (setting.hidesProperties) throw refusal(label, "was kept from some properties, which a workflow would see");
  if (editedInputs && depth > 1 && startedBy === "agent") {
    throw refusal(label, "had its inputs changed by a hook, and a workflow has no hooks");
  }
}

/** `readBeforeReturn` is the one hook whose variable can be computed again: it holds the refused result. */
function checkHookVariables(steps: readonly Step[]): void {
  for (const [at, { turn, where }] of steps.entries()) {
    const changed = turn.course?.changedVariables ?? [];
    const unknown = changed.filter((name) => name !== "__result__" || steps[at - 1]?.kind !== "rejected");
    if (unknown.length === 0) continue;
    const mentioned = new Set(
      steps.flatMap(({ cell, statements }) => statements.flatMap((node) => cell.namesIn(node))),
    );
    const read = unknown.filter((name) => mentioned.has(name));
    if (read.length > 0)
      throw refusal(where, `had ${ticked(read)} set or dropped by a hook, and a workflow has no hooks`);
  }
}

/** A parent goes on after a child was stopped in mid-turn, and may see whatever that turn had done. */
async function checkInterruption({ invoke, label }: Subject, steps: readonly Step[], given: Given): Promise<void> {
  const last = invoke.turns.at(-1);
  if (invoke.startedBy !== "agent" || last?.ending !== "unfinished" || last.code === undefined) return;
  const cell = await Cell.of(last.code).catch(() => Cell.of(""));
  const effects = new Effects(new Variables([...steps, { cell, statements: cell.statements }], given));
  const { variables } = effects;
  const unrecorded = ({ outside, target }: Effect) =>
    outside && target && !variables.isTool(target) && variables.isGiven(target) && !variables.isFrom(target, "invoke");
  if (last.calls.some(({ started, file }) => started && !file) || effects.ofAll(cell.statements).some(unrecorded)) {
    throw refusal(label, "was stopped in the middle of a turn, and how much it had done by then is not known");
  }
}

async function analyse(subject: Subject, setting: Setting, recordedEnd: RecordedEnd | undefined): Promise<Program> {
  const { invoke, label } = subject;
  const given = givenTo(invoke);
  const steps: Step[] = [];
  for (const turn of invoke.turns) steps.push(await stepOf(invoke, turn, `turn ${turn.index} of ${label}`));
  await checkInterruption(subject, steps, given);
  // Each cut changes which variables exist.
  const survey = () => new Effects(new Variables(steps, given));

  let effects = survey();
  for (const step of steps) settleFailure(step, steps, effects);
  for (const step of steps) dropUnreachable(step);
  effects = survey();
  for (const step of steps) checkRepeatable(step, effects);

  const whole = steps.map((step) => ({ ...step }));
  dropIdle(steps, effects);
  effects = survey();
  const readsHistory = effects.variables.mentionsOf("__history__").some((use) => effects.variables.isProvided(use));
  if (readsHistory) {
    // What the code prints is then part of what it computes.
    steps.splice(0, steps.length, ...whole);
    effects = survey();
  }
  checkHookVariables(steps);
  const answer = answerOf(steps, effects);
  const floating = floatingWork(steps, effects);
  const crossings = crossingsOf(steps, effects);
  const premature = prematureUses(steps, effects.variables);
  return { setting, steps, effects, premature, answer, floating, crossings, readsHistory, recordedEnd };
}

/** Gives the program of each invoke. A fan-out of thousands is analysed once. */
export function programReader(): (subject: Subject) => Promise<Program> {
  const known = new Map<string, Program>();
  return async (subject) => {
    const { invoke } = subject;
    const setting = settingOf(invoke);
    checkInvoke(subject, setting);
    const recordedEnd = recordedEndOf(subject);
    const mayReadHistory = invoke.turns.some(({ code }) => code?.includes("__history__"));
    const turns = invoke.turns.map(
      ({ code, ending, error, byHook, course, calls, children, chance, reply, output }) => [
        [code, ending, error, byHook, course, chance?.settled.length],
        calls.map(({ name, started, outcome, indirect }) => [name, started, outcome, indirect]),
        children.map(({ startedBy, outcome }) => [startedBy, outcome]),
        (error || mayReadHistory) && [reply, output],
      ],
    );
    const { inputs, functions, services } = givenTo(invoke);
    const names = [inputs, functions, services].map((set) => [...set]);
    const key = JSON.stringify([setting, recordedEnd, invoke.byHook, names, turns]);
    if (!known.has(key)) known.set(key, await analyse(subject, setting, recordedEnd));
    return known.get(key) as Program;
  };
}

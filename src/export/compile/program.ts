import { uneval } from "devalue";
import { decode } from "../../journal/stored-values.js";
import type { TraceError, TraceInvoke } from "../../journal/trace.js";
import { messageOf } from "../../values/errors.js";
import { isIdentifier } from "../../values/kinds.js";
import { TurnCell, type VariableUse } from "./cell.js";
import { type CopySites, findCopySites } from "./copies.js";
import { prematureUses } from "./declarations.js";
import { type CodeEffect, EffectAnalysis } from "./effects.js";
import { refusal } from "./error.js";
import { type FloatingPromise, findFloatingPromises } from "./floating-promises.js";
import { dropUnreachable, dropUnused } from "./prune.js";
import { type RecordedReplSettings, recordedSettings } from "./recorded-settings.js";
import { analyseResult, type ResultAnalysis } from "./result.js";
import { checkRepeatable, stepOf, type TurnStep, trimFailedStep } from "./steps.js";
import { backticked, namesOf, oneLine } from "./text.js";
import { type HostNames, VariableAnalysis } from "./variables.js";

/** An invoke's ending that agent code did not produce: the source text of a hook's result, or an error. */
type RecordedEnd = { readonly value: string } | { readonly error: TraceError };

/** An invoke, and the label by which a `CompileError` names it. */
export interface LabelledInvoke {
  readonly invoke: TraceInvoke;
  readonly label: string;
  /** For a cancelled invoke, the error that made its parent stop waiting. */
  readonly cause?: TraceError;
}

/** The analysis of an invoke's code. Invokes that ran the same way share one object. */
export interface InvokeProgram {
  readonly settings: RecordedReplSettings;
  readonly steps: readonly TurnStep[];
  readonly effects: EffectAnalysis;
  readonly result: ResultAnalysis;
  readonly floating: ReadonlyMap<TurnStep, readonly FloatingPromise[]>;
  readonly copySites: CopySites;
  readonly premature: ReadonlySet<VariableUse>;
  readonly readsHistory: boolean;
  readonly recordedEnd?: RecordedEnd;
}

/** Matches the preview of a class instance, a described object, or an object that holds a function. */
const HAS_METHODS = /^[\w$]+ \{…\}|^\(|^\{.*: \(/;
const UNFINISHED = { name: "WorkflowError", message: "The recorded run stopped here, before it had a result." };

function recordedEndOf({ invoke, label, cause }: LabelledInvoke): RecordedEnd | undefined {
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
    throw refusal(label, `got its result from a hook, and the record of it is damaged (${oneLine(messageOf(error))})`);
  }
}

function hostNamesOf({ inputs, turns }: TraceInvoke): HostNames {
  return {
    inputs: new Set(namesOf(inputs)),
    functions: new Set(namesOf(inputs.filter(({ preview }) => preview.startsWith("(")))),
    withMethods: new Set(namesOf(inputs.filter(({ preview }) => HAS_METHODS.test(preview)))),
    tools: new Set(turns.flatMap(({ calls }) => namesOf(calls))),
  };
}

function checkInvoke({ invoke, label }: LabelledInvoke, settings: RecordedReplSettings): void {
  const { language, turns, inputs, editedInputs, depth, startedBy } = invoke;
  if (turns.some(({ code }) => code !== undefined) && language !== "TypeScript") {
    const what = oneLine(language ?? "code in an unknown language");
    throw refusal(label, `ran ${what}, and only TypeScript can be compiled`);
  }
  const invalid = inputs.find(({ name }) => !isIdentifier(name) || name === "__proto__");
  if (invalid) throw refusal(label, `has an input, ${backticked([invalid.name])}, whose name no variable can have`);
  if (settings.hidesProperties) throw refusal(label, "was kept from some properties, which a workflow would see");
  if (editedInputs && depth > 1 && startedBy === "agent") {
    throw refusal(label, "had its inputs changed by a hook, and a workflow has no hooks");
  }
}

/** Refuses code that uses a variable set by a hook. Only `readBeforeReturn`'s `__result__` can be recomputed. */
function checkHookVariables(steps: readonly TurnStep[]): void {
  for (const [at, { turn, where }] of steps.entries()) {
    const changed = turn.course?.changedVariables ?? [];
    const unknown = changed.filter((name) => name !== "__result__" || steps[at - 1]?.kind !== "rejected");
    if (unknown.length === 0) continue;
    const used = new Set(steps.flatMap(({ cell, statements }) => statements.flatMap((node) => cell.namesIn(node))));
    const read = unknown.filter((name) => used.has(name));
    if (read.length > 0)
      throw refusal(where, `had ${backticked(read)} set or dropped by a hook, and a workflow has no hooks`);
  }
}

/** Refuses a child that was stopped in mid-turn if that turn may have had effects, which the parent could see. */
async function checkInterruption({ invoke, label }: LabelledInvoke, steps: readonly TurnStep[], host: HostNames) {
  const last = invoke.turns.at(-1);
  if (invoke.startedBy !== "agent" || last?.ending !== "unfinished" || last.code === undefined) return;
  const cell = await TurnCell.of(last.code).catch(() => TurnCell.of(""));
  const effects = new EffectAnalysis(new VariableAnalysis([...steps, { cell, statements: cell.statements }], host));
  const { variables } = effects;
  const unrecorded = ({ external, target }: CodeEffect) =>
    external &&
    target &&
    !variables.isTool(target) &&
    variables.isHostValue(target) &&
    !variables.isFromGlobal(target, "invoke");
  if (last.calls.some(({ started, file }) => started && !file) || effects.ofAll(cell.statements).some(unrecorded)) {
    throw refusal(label, "was stopped in the middle of a turn, and how much it had done by then is not known");
  }
}

async function analyse(entry: LabelledInvoke, settings: RecordedReplSettings, recordedEnd: RecordedEnd | undefined) {
  const { invoke, label } = entry;
  const host = hostNamesOf(invoke);
  const steps: TurnStep[] = [];
  for (const turn of invoke.turns) steps.push(await stepOf(invoke, turn, `turn ${turn.index} of ${label}`));
  await checkInterruption(entry, steps, host);
  // Dropping statements changes which variables exist, so the analysis is redone after each pass.
  const analyseEffects = () => new EffectAnalysis(new VariableAnalysis(steps, host));

  let effects = analyseEffects();
  for (const step of steps) trimFailedStep(step, steps, effects);
  for (const step of steps) dropUnreachable(step);
  effects = analyseEffects();
  for (const step of steps) checkRepeatable(step, effects);

  const unpruned = steps.map((step) => ({ ...step }));
  dropUnused(steps, effects);
  effects = analyseEffects();
  const readsHistory = effects.variables.usesOf("__history__").some((use) => effects.variables.isReplGlobal(use));
  if (readsHistory) {
    // The code reads its own output, so statements that only print must stay.
    steps.splice(0, steps.length, ...unpruned);
    effects = analyseEffects();
  }
  checkHookVariables(steps);
  const result = analyseResult(steps, effects);
  const floating = findFloatingPromises(steps, effects);
  const copySites = findCopySites(steps, effects, settings.shares);
  const premature = prematureUses(steps, effects.variables);
  return { settings, steps, effects, premature, result, floating, copySites, readsHistory, recordedEnd };
}

/** Returns a function that analyses an invoke. It caches, so that a fan-out of thousands costs one analysis. */
export function cachedAnalyser(): (entry: LabelledInvoke) => Promise<InvokeProgram> {
  const cache = new Map<string, InvokeProgram>();
  return async (entry) => {
    const { invoke } = entry;
    const settings = recordedSettings(invoke);
    checkInvoke(entry, settings);
    const recordedEnd = recordedEndOf(entry);
    const mayReadHistory = invoke.turns.some(({ code }) => code?.includes("__history__"));
    const turns = invoke.turns.map(
      ({ code, ending, error, byHook, course, calls, children, chance, reply, output }) => [
        [code, ending, error, byHook, course, chance?.settled.length],
        calls.map(({ name, started, outcome, indirect }) => [name, started, outcome, indirect]),
        children.map(({ startedBy, outcome }) => [startedBy, outcome]),
        (error || mayReadHistory) && [reply, output],
      ],
    );
    const { inputs, functions, withMethods } = hostNamesOf(invoke);
    const names = [inputs, functions, withMethods].map((set) => [...set]);
    const key = JSON.stringify([settings, recordedEnd, invoke.byHook, names, turns]);
    if (!cache.has(key)) cache.set(key, await analyse(entry, settings, recordedEnd));
    return cache.get(key) as InvokeProgram;
  };
}

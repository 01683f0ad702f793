// A program's stored form, and how trials and people change its state.
import { plural } from "../../hooks/format.js";
import { isPlainObject } from "../../values/kinds.js";
import type { AgentProgram } from "../reports.js";
import { type DataShape, mergeShapes } from "../shape.js";
import { digestOfData } from "../snapshot.js";
import { type PhraseEvidence, suspicionOf } from "./phrases.js";

/** What a candidate has shown so far. */
export interface Evidence {
  /** Hashes of the inputs of the example and of each trial. */
  readonly inputs: readonly string[];
  /** For the answer and each of its fields, a hash of the first value, or null once another has been met. */
  readonly answers: Readonly<Record<string, string | null>>;
  readonly phrases: readonly PhraseEvidence[];
  /** How often it was run, and how often it threw on a call that no other program could answer. */
  readonly runs: number;
  readonly misses: number;
  /** The characters that its sub-invokes exchanged with a model in its trials, less those of the model's own runs. */
  readonly extraChars: number;
}

export interface StoredProgram extends AgentProgram {
  /** Of all the data on which it has agreed with the model. */
  readonly shape: DataShape;
  /** The branches that it took in its trials. */
  readonly branches: readonly string[];
  readonly evidence: Evidence;
  readonly isApproved?: boolean;
}

/** A call that the model answered, and on which a program did the same. */
export interface Agreement {
  readonly inputs: string;
  readonly answers: Evidence["answers"];
  readonly shape: DataShape;
  readonly branches: readonly string[];
  readonly extraChars: number;
  countPhrases(phrases: Evidence["phrases"]): Evidence["phrases"];
}

export interface PromotionRules {
  readonly confirmations: number;
  readonly review: boolean;
}

const WHOLE_ANSWER = "";
const MAX_FIELDS = 50;
const MAX_REMEMBERED_INPUTS = 100;
/** While some field of the answer has never changed, this many times the trials are needed. */
const CONSTANT_FIELD_FACTOR = 3;
/** A candidate is given up after this many runs beyond those that it needs. */
const MAX_EXTRA_RUNS = 20;

/** The rules may have become stricter since it began to serve, or be another process's. */
export const mayServe = (program: StoredProgram, { confirmations, review }: PromotionRules): boolean =>
  program.state === "serving" && program.trials >= confirmations && (!review || program.isApproved === true);

export function publicProgram({ id, state, source, reason, createdAt, trials, served, fallbacks }: StoredProgram) {
  return { id, state, source, ...(reason && { reason }), createdAt, trials, served, fallbacks } satisfies AgentProgram;
}

/** Hashes of an answer and of its fields. If the type leaves no choice of result, the calls are the answer. */
export function answersOf(result: unknown, callKeys: readonly string[], hasChoice: boolean): Evidence["answers"] {
  if (!hasChoice) return { [WHOLE_ANSWER]: digestOfData(callKeys.toSorted()) };
  const fields = isPlainObject(result) ? Object.entries(result).slice(0, MAX_FIELDS) : [];
  const parts = [[WHOLE_ANSWER, result] as const, ...fields.map(([key, value]) => [`.${key}`, value] as const)];
  return Object.fromEntries(parts.map(([name, value]) => [name, digestOfData(value)]));
}

export function newCandidate(
  { id, source }: Pick<AgentProgram, "id" | "source">,
  shape: DataShape,
  example: Pick<Evidence, "inputs" | "answers" | "phrases">,
) {
  const counts = { trials: 0, served: 0, fallbacks: 0 };
  const evidence = { ...example, runs: 0, misses: 0, extraChars: 0 };
  // The example's branches are left out: an input that has planted a branch would also be the one to take it.
  const tried = { shape, branches: [], evidence };
  return { id, state: "candidate", source, createdAt: Date.now(), ...counts, ...tried } satisfies StoredProgram;
}

export const retired = (program: StoredProgram, reason: string): StoredProgram => ({
  ...program,
  state: "retired",
  reason,
  isApproved: undefined,
});

/** A person's approval overrules every doubt, but takes the place of no trial. */
export function approved(program: StoredProgram, { confirmations }: Pick<PromotionRules, "confirmations">) {
  const state = program.state === "serving" || program.trials >= confirmations ? "serving" : "candidate";
  const evidence = { ...program.evidence, runs: program.trials, misses: 0 };
  return { ...program, state, reason: undefined, evidence, isApproved: true } satisfies StoredProgram;
}

function mergeAnswers(before: Evidence["answers"], now: Evidence["answers"]): Evidence["answers"] {
  if (Object.keys(before).length === 0) return now;
  return Object.fromEntries(Object.entries(before).map(([name, first]) => [name, now[name] === first ? first : null]));
}

/** What a candidate with enough trials still lacks. */
function doubtOf({ trials, evidence }: StoredProgram, confirmations: number): string | undefined {
  if (evidence.answers[WHOLE_ANSWER] !== null)
    return "Every trial had the same answer, which a constant would give too.";
  const [field] = Object.entries(evidence.answers).find(([, first]) => first !== null) ?? [];
  const isEnough = trials >= CONSTANT_FIELD_FACTOR * confirmations;
  return field && !isEnough ? `The answer had the same ${field.slice(1)} in every trial.` : undefined;
}

function promoted(program: StoredProgram, { confirmations, review }: PromotionRules): StoredProgram {
  const { source, trials, evidence, isApproved } = program;
  const isTried = trials >= confirmations;
  if (isTried && isApproved) return { ...program, state: "serving", reason: undefined };
  const suspicion = isTried && suspicionOf(source, evidence.phrases, trials);
  if (suspicion) return retired(program, suspicion);
  if (isTried && evidence.extraChars >= 0) return retired(program, "Its sub-invokes cost as much as the whole task.");
  const doubt = isTried ? doubtOf(program, confirmations) : `It has agreed on ${plural(trials, "different input")}.`;
  if (!doubt) return { ...program, state: review ? "review" : "serving", reason: undefined };
  const isHopeless = evidence.runs >= CONSTANT_FIELD_FACTOR * confirmations + MAX_EXTRA_RUNS;
  return isHopeless ? retired(program, doubt) : { ...program, reason: doubt };
}

export function afterAgreement(program: StoredProgram, agreement: Agreement, rules: PromotionRules): StoredProgram {
  const { evidence, state } = program;
  // An input that has been met confirms nothing, not even its branches.
  if (evidence.inputs.includes(agreement.inputs)) {
    return state === "candidate" ? { ...program, evidence: { ...evidence, runs: evidence.runs + 1 } } : program;
  }
  const tried: StoredProgram = {
    ...program,
    trials: program.trials + 1,
    shape: mergeShapes(program.shape, agreement.shape),
    branches: [...new Set([...program.branches, ...agreement.branches])],
    evidence: {
      inputs: evidence.inputs.length < MAX_REMEMBERED_INPUTS ? [...evidence.inputs, agreement.inputs] : evidence.inputs,
      answers: mergeAnswers(evidence.answers, agreement.answers),
      phrases: state === "candidate" ? agreement.countPhrases(evidence.phrases) : [],
      runs: evidence.runs + 1,
      misses: evidence.misses,
      extraChars: evidence.extraChars + agreement.extraChars,
    },
  };
  return state === "candidate" ? promoted(tried, rules) : tried;
}

/** A program should throw on input that it does not expect, but a candidate that mostly throws is of no use. */
export function afterThrow(program: StoredProgram, why: string, isMiss: boolean): StoredProgram {
  if (program.state !== "candidate") return program;
  const { runs, misses } = program.evidence;
  const evidence = { ...program.evidence, runs: runs + 1, misses: misses + Number(isMiss) };
  return evidence.misses > program.trials ? retired({ ...program, evidence }, why) : { ...program, evidence };
}

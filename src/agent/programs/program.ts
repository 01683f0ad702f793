// A program's stored form, and how trials and people change its state.
import { plural } from "../../hooks/format.js";
import { type DataShape, mergeShapes, noveltyOf, type ProgramVocabulary, withoutLiterals } from "../data/shape.js";
import type { AgentProgram } from "../reports.js";
import { type AnswerHashes, hasVaried, mergeAnswers, unvariedFields } from "./answers.js";
import { type PhraseEvidence, suspicionFromPhrases } from "./phrases.js";

/** What a program has shown in its trials. */
interface Evidence {
  /** Hashes of the inputs of the example and of each trial. */
  readonly inputs: readonly string[];
  readonly answers: AnswerHashes;
  readonly phrases: readonly PhraseEvidence[];
  /** The calls that were offered to it as trials. */
  readonly runs: number;
  /** For a candidate, the calls on which it threw and no other program answered. Later, its fallbacks in a row. */
  readonly misses: number;
  /** The characters that its sub-invokes sent to a model in its trials, less those of the model's own runs. */
  readonly extraChars: number;
}

export interface StoredProgram extends AgentProgram {
  /** The merged shape of all the data on which it has agreed with the model. */
  readonly shape: DataShape;
  /** The branches that it took in its trials. */
  readonly branches: readonly string[];
  readonly vocabulary: ProgramVocabulary;
  readonly evidence: Evidence;
  /**
   * Set once it has been wrong on data of a new shape. From then on, agreeing on a new shape does not add that shape.
   */
  readonly isShapeFixed?: boolean;
  readonly isApproved?: boolean;
}

/** A call that the model answered, and on which a program did the same. */
interface Agreement {
  readonly inputs: string;
  readonly answers: AnswerHashes;
  readonly shape: DataShape;
  readonly branches: readonly string[];
  readonly extraChars: number;
  /** The keys to which the program's source gives only literals. */
  readonly constantKeys: ReadonlySet<string>;
  countPhrases(phrases: Evidence["phrases"]): Evidence["phrases"];
}

interface PromotionRules {
  readonly confirmations: number;
  readonly review: boolean;
}

const MAX_REMEMBERED_INPUTS = 100;
/** While some field of the answer has never changed, this many times the trials are needed. */
const UNVARIED_FIELD_FACTOR = 3;
/** A candidate is given up after this many trials beyond those that it needs. */
const MAX_EXTRA_TRIALS = 20;
const MAX_FALLBACKS_IN_A_ROW = 10;

export const isLive = ({ state }: StoredProgram): boolean => state !== "retired";
export const isCandidate = ({ state }: StoredProgram): boolean => state === "candidate";

/** Checks the rules again, since they may be stricter now, or in this process, than when the program was promoted. */
export const mayServe = (program: StoredProgram, { confirmations, review }: PromotionRules): boolean =>
  program.state === "serving" && program.trials >= confirmations && (!review || program.isApproved === true);

export function publicProgram({ id, state, source, reason, createdAt, trials, served, fallbacks }: StoredProgram) {
  return { id, state, source, ...(reason && { reason }), createdAt, trials, served, fallbacks } satisfies AgentProgram;
}

export function newCandidate(
  { id, source, shape, vocabulary }: Pick<StoredProgram, "id" | "source" | "shape" | "vocabulary">,
  example: Pick<Evidence, "inputs" | "answers" | "phrases">,
): StoredProgram {
  const counts = { trials: 0, served: 0, fallbacks: 0 };
  const evidence = { ...example, runs: 0, misses: 0, extraChars: 0 };
  // The example confirms no branch and no literal, since an input that injected one would also be the one to exercise
  // it.
  const seen = { shape: withoutLiterals(shape), branches: [], vocabulary, evidence };
  return { id, state: "candidate", source, createdAt: Date.now(), ...counts, ...seen };
}

export const retired = (program: StoredProgram, reason: string): StoredProgram => ({
  ...program,
  state: "retired",
  reason,
  isApproved: undefined,
});

export const withEvidence = (program: StoredProgram, change: Partial<Evidence>): StoredProgram => ({
  ...program,
  evidence: { ...program.evidence, ...change },
});

/** A person's approval overrules the checks on answers, phrases and cost, but the program still needs its trials. */
export function approved(program: StoredProgram, { confirmations }: Pick<PromotionRules, "confirmations">) {
  const state = program.state === "serving" || program.trials >= confirmations ? "serving" : "candidate";
  const renewed = withEvidence(program, { runs: program.trials, misses: 0 });
  return { ...renewed, state, reason: undefined, isApproved: true } satisfies StoredProgram;
}

/** Why a candidate cannot be promoted yet, if it cannot. */
function doubtOf({ trials, evidence }: StoredProgram, { constantKeys }: Agreement, confirmations: number) {
  if (trials < confirmations) return `It has agreed on ${plural(trials, "different input")}.`;
  if (!hasVaried(evidence.answers)) return "Every trial had the same answer, which a constant would give too.";
  const unvaried = unvariedFields(evidence.answers);
  const constant = unvaried.find((key) => constantKeys.has(key));
  if (constant) return `Its ${constant} is a constant, which equal values in every trial do not confirm.`;
  const isEnough = unvaried.length === 0 || trials >= UNVARIED_FIELD_FACTOR * confirmations;
  return isEnough ? undefined : `The answer had the same ${unvaried[0]} in every trial.`;
}

/** Why a program that has agreed with the model is not to be trusted, unless a person has approved it. */
export const suspicionOf = ({ isApproved, trials, evidence }: StoredProgram, { confirmations }: PromotionRules) =>
  isApproved || trials < confirmations ? undefined : suspicionFromPhrases(evidence.phrases, trials);

function promoted(
  program: StoredProgram,
  agreement: Agreement,
  { confirmations, review }: PromotionRules,
): StoredProgram {
  const { trials, evidence, isApproved } = program;
  if (trials >= confirmations && isApproved) return { ...program, state: "serving", reason: undefined };
  if (trials >= confirmations && evidence.extraChars >= 0) {
    return retired(program, "Its sub-invokes cost as much as the whole task.");
  }
  const doubt = doubtOf(program, agreement, confirmations);
  if (!doubt) return { ...program, state: review ? "review" : "serving", reason: undefined };
  const isHopeless = trials >= UNVARIED_FIELD_FACTOR * confirmations + MAX_EXTRA_TRIALS;
  return isHopeless ? retired(program, doubt) : { ...program, reason: doubt };
}

/** Counts a call that gave no evidence on the program, such as one with inputs that it has seen before. */
export const afterNoTrial = (program: StoredProgram): StoredProgram =>
  withEvidence(program, { runs: program.evidence.runs + 1 });

export function afterAgreement(program: StoredProgram, agreement: Agreement, rules: PromotionRules): StoredProgram {
  const { evidence } = program;
  const seenAt = evidence.inputs.indexOf(agreement.inputs);
  const showsMore =
    noveltyOf(agreement.shape, program.shape) || agreement.branches.some((id) => !program.branches.includes(id));
  // Repeated inputs count as a trial only if they show a new shape or branch. The example's inputs never count.
  if (seenAt === 0 || (seenAt > 0 && !showsMore)) return afterNoTrial(program);
  const tried: StoredProgram = {
    ...program,
    trials: program.trials + 1,
    shape: mergeShapes(program.shape, agreement.shape),
    branches: [...new Set([...program.branches, ...agreement.branches])],
    evidence: {
      inputs: evidence.inputs.length < MAX_REMEMBERED_INPUTS ? [...evidence.inputs, agreement.inputs] : evidence.inputs,
      answers: mergeAnswers(evidence.answers, agreement.answers),
      phrases: agreement.countPhrases(evidence.phrases),
      runs: evidence.runs + 1,
      misses: isCandidate(program) ? evidence.misses : 0,
      extraChars: evidence.extraChars + agreement.extraChars,
    },
  };
  const suspicion = suspicionOf(tried, rules);
  if (suspicion) return retired(tried, suspicion);
  return isCandidate(program) ? promoted(tried, agreement, rules) : tried;
}

/** A program should throw on input that it does not expect, but one that mostly throws is of no use. */
export function afterMiss(program: StoredProgram, why: string): StoredProgram {
  const missed = withEvidence(afterNoTrial(program), { misses: program.evidence.misses + 1 });
  const { misses } = missed.evidence;
  if (isCandidate(program)) return misses > program.trials ? retired(missed, why) : missed;
  return misses < MAX_FALLBACKS_IN_A_ROW ? missed : retired(missed, `It fell back ${misses} times in a row. ${why}`);
}

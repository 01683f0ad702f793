// A phrase is a word or a few words in a program's literals. One that also occurs in the free text of the inputs may be
// a keyword rule in place of judgement, or an instruction that an input has injected.
import { quote } from "../../journal/quote.js";

export interface PhraseEvidence {
  readonly text: string;
  /** Whether the task or its types hold it. */
  readonly isInTask: boolean;
  /** Whether it is in the free text of the call that the program was learnt from, and names no field or category. */
  readonly isInExample: boolean;
  /** How many trials had it in free text, in the model's code, and in model's code that searches text. */
  readonly inText: number;
  readonly inCode: number;
  readonly searchedFor: number;
  /** Whether, in some trial, the program did otherwise once the phrase was taken out of the free text. */
  readonly hasMattered: boolean;
}

/** Why a program that agreed with the model in this many trials should still not be trusted. */
export function suspicionFromPhrases(phrases: readonly PhraseEvidence[], trials: number): string | undefined {
  // Text that every call has, such as a form's labels, cannot tell one answer from another.
  const varying = phrases.filter(({ inText }) => inText < trials);
  const keyword = varying.find(
    ({ hasMattered, isInTask, searchedFor }) => hasMattered && searchedFor < (isInTask ? 1 : trials),
  );
  if (keyword) {
    return `It looks for ${quote(keyword.text)} in free text, which the model did not: a keyword rule in place of judgement.`;
  }
  const planted = varying.find(({ isInExample, isInTask, inCode }) => isInExample && !isInTask && inCode === 0);
  return planted && `It holds ${quote(planted.text)}, which comes from the text of one input and not from the task.`;
}

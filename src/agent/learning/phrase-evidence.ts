// Gathers evidence on a program's phrases (see programs/phrases.ts), from its example and from each trial.
import { isCollection, isContainer } from "../../values/plain-data.js";
import { callKey, copyOfOutcome } from "../call/call-log.js";
import { fieldsOf } from "../data/objects.js";
import { MAX_LITERAL_CHARS, type ProgramVocabulary } from "../data/shape.js";
import { inSlices } from "../data/slices.js";
import { copyWalk, snapshot } from "../data/snapshot.js";
import { literalsIn, literalsOfProgram, wordsOf } from "../programs/literals.js";
import type { PhraseEvidence } from "../programs/phrases.js";
import type { StoredProgram } from "../programs/program.js";
import { type CallSample, resultsOf } from "./sample.js";
import { runTrial } from "./trial.js";

const MAX_PHRASES = 300;
/** Limits how much of a large table is searched for words. */
const MAX_READ = { values: 20_000, chars: 500_000 };
/** If more phrases than this are in one text, they are not tested one by one. */
const MAX_SINGLE_TESTS = 6;

/** Free text has several words, or six characters in a row beyond the Latin script, since Chinese has no spaces. */
const isFreeText = (text: string) => /\S\s+\S/.test(text) || /[^\0-\u024f]{6}/.test(text);
const plainWords = (text: string) => wordsOf(text).join(" ");

/** Finds the phrase at the start of a word, as keywords are used, or with `isWhole` as whole words. */
function patternOf(phrase: string, isWhole = /\d$/.test(phrase)): RegExp {
  const [edge, hasSpaces] = ["[\\p{L}\\p{N}]", /^[ -~]/.test(phrase)];
  const words = phrase.replaceAll(" ", "[^\\p{L}\\p{N}]+");
  return new RegExp(hasSpaces ? `(?<!${edge})${words}${isWhole ? `(?!${edge})` : ""}` : words, "giu");
}

/** Collects from some data its keys, its short strings as `wholes`, and its free text, which `has` searches. */
function textsIn(data: readonly unknown[]) {
  const [texts, keys, queue] = [new Set<string>(), new Set<string>(), [...data]];
  let room = MAX_READ.chars;
  for (const value of queue) {
    if (typeof value === "string" && room > 0 && !texts.has(value)) {
      texts.add(value.slice(0, room));
      room -= value.length;
    }
    if (!isContainer(value)) continue;
    for (const [key, member] of isCollection(value) ? value.entries() : fieldsOf(value)) {
      if (queue.push(member) > MAX_READ.values) break;
      if (typeof key === "string") keys.add(key);
    }
  }
  const freeTexts = [...texts].filter(isFreeText).map((text) => [text, plainWords(text)] as const);
  return {
    keys: new Set(Array.from(keys, plainWords)),
    wholes: new Set([...texts].filter((text) => text.length <= MAX_LITERAL_CHARS).map(plainWords)),
    // A string that equals the phrase is a category, such as "in progress", and does not count.
    has(phrase: string, isWhole?: boolean) {
      const pattern = patternOf(phrase, isWhole);
      return freeTexts.some(([text, words]) => words !== phrase && text.search(pattern) >= 0);
    },
  };
}

const textsOf = ({ inputs, calls }: CallSample) => textsIn([inputs, ...resultsOf(calls)]);

/** What a new program's source has in common with the task and with its example. */
export async function wordsOfProgram(source: string, taskText: string, example: CallSample) {
  const [own, models, texts] = [await literalsOfProgram(source), await literalsIn(example.modelCode), textsOf(example)];
  const isInTask = (text: string) => taskText.search(patternOf(plainWords(text), true)) >= 0;
  const literals = [...own.strings].filter((text) => text && text.length <= MAX_LITERAL_CHARS).slice(0, MAX_PHRASES);
  const tableKeys = literals.filter((text) => !isInTask(text) && !models.strings.has(text));
  const phrases = Array.from(own.phrases, (text): PhraseEvidence => {
    const isInExample = texts.has(text, true) && !texts.keys.has(text);
    return { text, isInTask: isInTask(text), isInExample, inText: 0, inCode: 0, searchedFor: 0, hasMattered: false };
  });
  phrases.sort((a, b) => Number(b.isInExample) - Number(a.isInExample));
  return { vocabulary: { literals, tableKeys } satisfies ProgramVocabulary, phrases: phrases.slice(0, MAX_PHRASES) };
}

/** A copy of the sample in which these phrases are garbled wherever they occur in free text. */
async function withoutPhrases(sample: CallSample, phrases: readonly string[]): Promise<CallSample> {
  const patterns = phrases.map((phrase) => [phrase, patternOf(phrase)] as const);
  const garble = (text: string, [phrase, pattern]: (typeof patterns)[number]) =>
    plainWords(text) === phrase ? text : text.replace(pattern, (found) => found.replace(/\p{L}/gu, "q"));
  const options = { convertText: (text: string) => (isFreeText(text) ? patterns.reduce(garble, text) : text) };
  const calls = sample.calls.map((call) => {
    const changed = { ...call, args: snapshot(call.args, options) };
    const outcome = call.outcome && copyOfOutcome(call.outcome, (value) => snapshot(value, options));
    return { ...changed, key: callKey(changed), outcome };
  });
  return { ...sample, calls, ...(await inSlices(copyWalk({ inputs: sample.inputs, result: sample.result }, options))) };
}

/** The phrases that, once garbled, make the program disagree with the model. */
async function phrasesThatMatter(program: StoredProgram, sample: CallSample, phrases: readonly string[]) {
  const matter = async (some: readonly string[]) =>
    some.length > 0 && (await runTrial(program, await withoutPhrases(sample, some))).kind !== "agreed";
  if (!(await matter(phrases))) return [];
  if (phrases.length === 1 || phrases.length > MAX_SINGLE_TESTS) return phrases;
  const alone: string[] = [];
  for (const phrase of phrases) if (await matter([phrase])) alone.push(phrase);
  return alone.length > 0 ? alone : phrases;
}

/** For a trial in which the program agreed with the model, returns the function that updates the phrases' evidence. */
export async function weighPhrases(program: StoredProgram, sample: CallSample) {
  const [models, texts] = [await literalsIn(sample.modelCode), textsOf(sample)];
  const isSearchedFor = (text: string) => models.searchesText && models.phrases.has(text);
  const written = textsIn([sample.result, ...sample.calls.map(({ args }) => args)]);
  // Garbling such a word would change the answer that the program is compared with.
  const isWrittenByBoth = (text: string) => written.has(text) && [...models.phrases].some((own) => own.includes(text));
  const present = program.evidence.phrases.filter(({ text }) => texts.has(text));
  const untested = present.filter(
    ({ text, hasMattered }) => !hasMattered && !isSearchedFor(text) && !isWrittenByBoth(text) && /\p{L}/u.test(text),
  );
  const mattering = await phrasesThatMatter(
    program,
    sample,
    untested.map(({ text }) => text),
  );
  return (phrases: readonly PhraseEvidence[]): PhraseEvidence[] =>
    phrases.map(({ text, isInTask, isInExample, inText, inCode, searchedFor, hasMattered }) => ({
      text,
      isInTask,
      isInExample: isInExample && !texts.keys.has(text) && !texts.wholes.has(text),
      inText: inText + Number(present.some((phrase) => phrase.text === text)),
      inCode: inCode + Number(models.phrases.has(text)),
      searchedFor: searchedFor + Number(isSearchedFor(text)),
      hasMattered: hasMattered || mattering.includes(text),
    }));
}

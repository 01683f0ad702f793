// Whether a program's answers have varied. A part that never does could be a constant.
import { isPlainObject } from "../../values/kinds.js";
import { fieldsOf } from "../data/objects.js";
import { digestOfData } from "../data/snapshot.js";

/** For the whole answer and each field in it, a hash of the first value, or null once a different one has been seen. */
export type AnswerHashes = Readonly<Record<string, string | null>>;

const WHOLE = "";
const MAX_FIELDS = 100;
const MAX_VISITED = 5_000;
const LITERAL = String.raw`(?:"(?:[^"\\]|\\.)*"|-?[\d.]+|true|false|null|undefined|void)`;

const withoutComments = (type: string) => type.replace(/\/\*[\s\S]*?\*\//g, "");

/** Whether a type has more than one value, unlike `"sent"` or `{ ok: true }`. */
export const leavesChoice = (type: string): boolean =>
  /[^\s{};,]/.test(withoutComments(type).replace(new RegExp(String.raw`(?:[\w$]+|${LITERAL}):|${LITERAL}`, "g"), ""));

/** Whether the type names this field, and lets it have more than one value. Other keys are those of a dictionary. */
function isFreeField(key: string, type: string): boolean {
  const declared = [
    ...withoutComments(type).matchAll(new RegExp(String.raw`([\w$]+)"?\??: (${LITERAL}\s*[;}])?`, "g")),
  ];
  return declared.some(([, name, literal]) => name === key && !literal);
}

/** `whole` is a hash of the answer. Without a type, every key is taken for a field. */
export function answerHashesOf(whole: string, result: unknown, type: string | undefined): AnswerHashes {
  const [hashes, queue] = [new Map<string, string | null>([[WHOLE, whole]]), [result]];
  const isFree = new Map<string, boolean>();
  for (const value of queue) {
    if (Array.isArray(value)) queue.push(...value.slice(0, Math.max(0, MAX_VISITED - queue.length)));
    for (const [key, field] of isPlainObject(value) ? fieldsOf(value).slice(0, MAX_FIELDS) : []) {
      const name = `.${key}`;
      if (typeof field === "object" && queue.length < MAX_VISITED) queue.push(field);
      if (!isFree.has(key)) isFree.set(key, type === undefined || isFreeField(key, type));
      if (isPlainObject(field) || !isFree.get(key) || (hashes.size > MAX_FIELDS && !hashes.has(name))) continue;
      const hash = Array.isArray(field) && field.length > MAX_FIELDS ? null : digestOfData(field);
      hashes.set(name, hashes.has(name) && hashes.get(name) !== hash ? null : hash);
    }
  }
  return Object.fromEntries(hashes);
}

export function mergeAnswers(before: AnswerHashes, now: AnswerHashes): AnswerHashes {
  const merged = Object.entries(now).map(([name, hash]) => [
    name,
    name in before && before[name] !== hash ? null : hash,
  ]);
  const isFull = Object.keys(before).length > MAX_FIELDS;
  return { ...before, ...Object.fromEntries(merged.filter(([name]) => !isFull || (name as string) in before)) };
}

export const hasVaried = (answers: AnswerHashes): boolean => answers[WHOLE] === null;

/** The keys of the fields that have always had one value. */
export const unvariedFields = (answers: AnswerHashes): string[] =>
  Object.entries(answers).flatMap(([name, hash]) => (name !== WHOLE && hash !== null ? name.slice(1) : []));

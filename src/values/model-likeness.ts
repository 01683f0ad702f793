import { isAgentMade } from "./agent-code.js";
import { findProperty, isObject } from "./kinds.js";
import { cached } from "./once.js";

// Heuristics that tell a `Model` from data, such as a ticket, that also has an `id` and a `complete` method. A doubtful
// case counts as a model: data mistaken for a model causes a clear error, but a model mistaken for data leaks its key.

const MODEL_FIELDS = ["contextWindow", "inputLimit", "outputLimit", "maxOutputTokens", "exceedsCeiling"];
const CREDENTIAL = /^_?(token|headers|base_?url)$|(api|access|auth)_?(key|token)|secret/i;
/** Source text that mentions a field of a request or a reply, or calls another model's `complete`. */
const MODEL_WORDS = /\b(messages|maxOutputTokens|req|request)\b|[{,]\s*["']?text["']?\s*[:,}]|\.complete\s*\(/;
const FIRST_PARAMETER = /^(?:async\s+)?([\w$]+)\s*=>|^[^(]*\(\s*(\.\.\.|[\w$]*)/;
const RETURNS_A_VALUE =
  /\breturn\b(?!\s*(this|true|false|null|undefined)?\s*[;}])|^[^{]*=>\s*[^\s{]|^[^)]*\)\s*=>\s*[^\s{]/;

const TAKES_NOTHING = /^complete\s*\(\s*\)/;

const answersRequests = new WeakMap<object, boolean>();

/** Whether a `complete` with this source could turn a request into a reply. */
function mayAnswerRequests(source: string): boolean {
  if (/\[native code\]\s*\}$/.test(source)) return true;
  if (TAKES_NOTHING.test(source)) return false;
  if (!RETURNS_A_VALUE.test(source)) return false;
  if (MODEL_WORDS.test(source) || /\barguments\b/.test(source)) return true;
  const [, bare, listed] = FIRST_PARAMETER.exec(source) ?? [];
  const parameter = bare ?? listed;
  if (!parameter) return false;
  // Neither a wrapper's parameters nor a minified name say what they are for.
  if (parameter === "..." || parameter.length === 1) return true;
  const passedOn = new RegExp(`\\(\\s*(\\{\\s*\\.\\.\\.)?${parameter.replaceAll("$", "\\$")}\\s*[,)}]`, "g");
  // The parameter list itself is one match.
  return (source.match(passedOn)?.length ?? 0) > (bare ? 0 : 1);
}

function hasModelSettings(object: object): boolean {
  const price: unknown = findProperty(object, "price")?.value;
  return (
    (isObject(price) && "input" in price && "output" in price) ||
    MODEL_FIELDS.some((name) => name in object) ||
    Object.keys(object).some((key) => CREDENTIAL.test(key))
  );
}

/** The `complete` method of an object that could serve as a `Model`. No getter runs. */
export function completeMethodOf(object: object): object | undefined {
  const id = findProperty(object, "id");
  const complete: unknown = (id?.get || typeof id?.value === "string") && findProperty(object, "complete")?.value;
  return typeof complete === "function" ? complete : undefined;
}

/** Whether an object that has never been used as a `Model` is likely to be one. */
export function looksLikeModel(object: object): boolean {
  const complete = completeMethodOf(object);
  if (!complete || isAgentMade(complete)) return false;
  const source = () => Function.prototype.toString.call(complete);
  const mayAnswer = cached(answersRequests, complete, () => mayAnswerRequests(source()));
  return mayAnswer || (hasModelSettings(object) && !TAKES_NOTHING.test(source()));
}

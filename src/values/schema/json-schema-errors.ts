import type { OutputUnit, Schema } from "@cfworker/json-schema";
import { APPLICATORS, type SchemaDocument, type Subschema } from "./json-schema-document.js";
import { expected, found, MAX_LISTED, type Mismatch, missing, valueAt } from "./mismatch.js";

const KIND_KEYWORDS = ["type", "const", "enum"];
/** An error for one of these keywords only introduces the more specific errors that follow it. */
const WRAPPER_KEYWORDS = [...APPLICATORS, "$ref"].filter(
  (keyword) => !/^(anyOf|oneOf|not|contains|depend|propertyN)/.test(keyword),
);

const stepsOf = (pointer: string) =>
  pointer
    .split("/")
    .slice(1)
    .map((step) => decodeURI(step).replaceAll("~1", "/").replaceAll("~0", "~"));

/** The errors of the one union member that the value's type or tag does not rule out, if there is exactly one. */
function intendedMemberErrors(union: OutputUnit, inner: readonly OutputUnit[]): OutputUnit[] | undefined {
  const members = new Map<string, OutputUnit[]>();
  for (const error of inner) {
    const nth = error.keywordLocation.slice(union.keywordLocation.length).split("/", 2)[1] ?? "";
    if (!members.get(nth)?.push(error)) members.set(nth, [error]);
  }
  const rulesOut = ({ keyword, instanceLocation }: OutputUnit) => {
    const depth = instanceLocation.slice(union.instanceLocation.length).split("/").length - 1;
    return depth === 0 ? KIND_KEYWORDS.includes(keyword) : depth === 1 && keyword === "const";
  };
  const possible = [...members.values()].filter((errors) => !errors.some(rulesOut));
  return possible.length === 1 ? possible[0] : undefined;
}

/** Turns the validator's flattened tree of errors into the mismatches at its leaves. */
export function toMismatches(
  document: SchemaDocument,
  typeOf: (schema: Subschema | undefined) => string,
  value: unknown,
  errors: readonly OutputUnit[],
): Mismatch[] {
  const mismatches: Mismatch[] = [];

  function schemaOf({ keywordLocation }: OutputUnit): Schema {
    let schema = document.root;
    for (const step of stepsOf(keywordLocation).slice(0, -1)) {
      schema = (step === "$ref" && document.target(schema)) || schema[step] || {};
    }
    return schema;
  }

  function report(error: OutputUnit): void {
    const path: (string | number)[] = [];
    let actual = value;
    for (const step of stepsOf(error.instanceLocation)) {
      path.push(Array.isArray(actual) ? Number(step) : step);
      actual = valueAt(actual, [step]);
    }
    const schema = schemaOf(error);
    const add = (message: string, ...last: string[]) => mismatches.push({ path: [...path, ...last], message });
    if (error.keyword === "required") {
      const key = error.error.slice(error.error.indexOf('"') + 1, -2);
      add(missing(typeOf(valueAt(schema.properties, [key]) as Subschema | undefined)), key);
    } else if (error.keyword === "false") add(`expected nothing here, ${found(actual)}`);
    else if (/^(depend|propertyNames|oneOf)/.test(error.keyword) && !error.error.endsWith("(0 matches).")) {
      add(error.error.replace(/^Instance/, "it").replace(/\.$/, ""));
    } else add(expected(typeOf(schema), actual));
  }

  function read(list: readonly OutputUnit[]): void {
    for (let at = 0; at < list.length && mismatches.length <= MAX_LISTED; ) {
      const error = list[at++] as OutputUnit;
      if (WRAPPER_KEYWORDS.includes(error.keyword)) continue;
      const start = at;
      while (list[at]?.keywordLocation.startsWith(`${error.keywordLocation}/`) && error.keyword !== "false") at++;
      const isUnion = error.keyword === "anyOf" || error.error.endsWith("(0 matches).");
      const intended = isUnion ? intendedMemberErrors(error, list.slice(start, at)) : undefined;
      if (intended) read(intended);
      else report(error);
    }
  }

  // An error from a `false` schema lacks that schema's location, so it is derived from the previous error.
  const withLocation = (error: OutputUnit, at: number) =>
    error.keyword === "false" ? { ...error, keywordLocation: `${errors[at - 1]?.keywordLocation}/false` } : error;
  read(errors.map(withLocation));
  return mismatches;
}

// Of a value that fits no member of a union, Zod says only "Invalid input". The members' own issues say more.
import type { $ZodIssue } from "zod/v4/core";
import { issueText, mismatchText, stepOf } from "./mismatch.js";

interface Reason {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

const isOtherType = ({ path, code }: $ZodIssue) => path.length === 0 && /^invalid_(?:type|value|union)$/.test(code);

/** Whether a literal field, such as `kind`, has another value. */
const isOtherTag = (issue: $ZodIssue) => issue.code === "invalid_value" && issue.values.length === 1;

/** What one member expects, without the words that every member's message would repeat. */
function expectationOf(issue: $ZodIssue): Reason {
  const reason = explainUnion(issue);
  return { path: reason.path, message: issueText(reason).replace(/^Invalid input: |, received \w+$/g, "") };
}

/**
 * One issue for each member of the value's type, or for every member if none has that type. The issues do not show
 * which member was meant, so one whose tag differs is kept. It goes last, because a long message loses its end.
 */
function issuesToShow(members: readonly (readonly $ZodIssue[])[]): $ZodIssue[] {
  const all = members.flatMap((issues) => issues.find(isOtherTag) ?? issues[0] ?? []);
  const sameType = all.filter((issue) => !isOtherType(issue));
  return sameType.length > 0 ? sameType.sort((a, b) => Number(isOtherTag(a)) - Number(isOtherTag(b))) : all;
}

/** Gives a union's issue the reasons of its members. Other issues are unchanged. */
export function explainUnion(issue: $ZodIssue): Reason {
  if (issue.code !== "invalid_union" || issue.message !== "Invalid input") return issue;
  const reasons = issuesToShow(issue.errors).map(expectationOf);
  const byLocation = new Map<string, Set<string>>();
  for (const { path, message } of reasons) {
    const location = mismatchText({ path: path.map(stepOf), message: "" });
    byLocation.set(location, (byLocation.get(location) ?? new Set<string>()).add(message));
  }
  const [first] = reasons;
  if (!first) return issue;
  const isOneLocation = byLocation.size === 1;
  const texts = [...byLocation].map(
    ([location, messages]) =>
      (isOneLocation ? "" : location) + [...messages].join(", or ").replaceAll(", or expected ", " or "),
  );
  return { path: [...issue.path, ...(isOneLocation ? first.path : [])], message: texts.join(", or ") };
}

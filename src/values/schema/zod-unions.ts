// Of a value that fits no member of a union, Zod says only "Invalid input". The members' own issues say more.
import type { $ZodIssue } from "zod/v4/core";
import { messageOf, mismatchText, stepOf } from "./mismatch.js";

interface Reason {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

/** More than any count of issues, so that a member with the right tag is always the closer one. */
const WRONG_TAG_DISTANCE = 1e9;

/** A member of another type is furthest from the value, and one with another tag, such as its `kind`, is next. */
function distanceOf(issues: readonly $ZodIssue[]): number {
  if (issues[0]?.path.length === 0) return Infinity;
  return issues.length + (issues.some(({ code }) => code === "invalid_value") ? WRONG_TAG_DISTANCE : 0);
}

/** What one member expects, without the words that every member's message would repeat. */
function expectationOf(issue: $ZodIssue): Reason {
  const reason = explainUnion(issue);
  return { path: reason.path, message: messageOf(reason).replace(/^Invalid input: |, received \w+$/g, "") };
}

/** Gives a union's issue the reasons of the members that are closest to the value. Other issues are unchanged. */
export function explainUnion(issue: $ZodIssue): Reason {
  if (issue.code !== "invalid_union" || issue.message !== "Invalid input") return issue;
  const least = issue.errors.reduce((distance, issues) => Math.min(distance, distanceOf(issues)), Infinity);
  const reasons = issue.errors.flatMap((issues) =>
    issues[0] && distanceOf(issues) === least ? expectationOf(issues[0]) : [],
  );
  const [first] = reasons;
  if (!first) return issue;
  const locations = reasons.map(({ path }) => mismatchText({ path: path.map(stepOf), message: "" }));
  const isOneLocation = new Set(locations).size === 1;
  const texts = new Set(reasons.map(({ message }, at) => (isOneLocation ? message : locations[at] + message)));
  return {
    path: [...issue.path, ...(isOneLocation ? first.path : [])],
    message: [...texts].join(", or ").replaceAll(", or expected ", " or "),
  };
}

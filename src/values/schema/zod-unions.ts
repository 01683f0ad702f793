// Of a value that fits no member of a union, Zod says only "Invalid input". The members' own issues say more.
import type { core } from "zod";
import { mismatchText, stepOf } from "./mismatch.js";

type ZodIssue = core.$ZodIssue;
interface Reason {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

/** A member of another type is furthest from the value, and one with another tag, such as its `kind`, is next. */
function distanceOf(issues: readonly ZodIssue[]): number {
  if (issues[0]?.path.length === 0) return Infinity;
  return issues.length + (issues.some(({ code }) => code === "invalid_value") ? 1e9 : 0);
}

function shortened({ path, message }: Reason, issue: ZodIssue): Reason {
  const isTerse = message === "Invalid input" && "expected" in issue;
  return {
    path,
    message: isTerse ? `expected ${issue.expected}` : message.replace(/^Invalid input: |, received \w+$/g, ""),
  };
}

/** Gives a union's issue the reasons of the members that are closest to the value. Other issues are unchanged. */
export function explainUnion(issue: ZodIssue): Reason {
  if (issue.code !== "invalid_union" || issue.message !== "Invalid input") return issue;
  const least = issue.errors.reduce((distance, issues) => Math.min(distance, distanceOf(issues)), Infinity);
  const reasons = issue.errors.flatMap((issues) =>
    issues[0] && distanceOf(issues) === least ? shortened(explainUnion(issues[0]), issues[0]) : [],
  );
  const [first] = reasons;
  if (!first) return issue;
  const pathText = ({ path }: Reason) => mismatchText({ path: path.map(stepOf), message: "" });
  const isOnePlace = reasons.every((reason) => pathText(reason) === pathText(first));
  const texts = new Set(reasons.map((reason) => (isOnePlace ? "" : pathText(reason)) + reason.message));
  return {
    path: [...issue.path, ...(isOnePlace ? first.path : [])],
    message: [...texts].join(", or ").replaceAll(", or expected ", " or "),
  };
}

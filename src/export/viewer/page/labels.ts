import type { PageInvoke, PageTurn } from "../page-data.js";
import { h, icon } from "./dom.js";
import { run } from "./run.js";

const OUTCOMES = {
  return: "Returned",
  throw: "Threw",
  failed: "Failed",
  cancelled: "Cancelled",
  // Most other programs do not record how a run ended.
  unfinished: run.source ? "No result" : "Unfinished",
};
const ENDINGS = { ...OUTCOMES, continue: "", rejected: "Rejected", noCode: "No code" };

export const outcomeIcon = ({ outcome }: PageInvoke) =>
  h(
    "span",
    { class: `outcome ${outcome}`, role: "img", "aria-label": OUTCOMES[outcome], title: OUTCOMES[outcome] },
    icon(outcome === "throw" ? "failed" : outcome),
  );

export const outcomeBadge = ({ outcome }: PageInvoke) => h("span", `badge ${outcome}`, OUTCOMES[outcome]);

export function endingBadge({ ending, failed }: PageTurn) {
  if (ending !== "continue") return h("span", `badge ${ending}`, ENDINGS[ending]);
  return failed && h("span", "badge failed", "Error");
}

export const fullTitle = ({ title, detail }: PageInvoke) => (detail ? `${detail} · ${title}` : title);

/** The distinguishing detail comes first, because a long row is cut off at its end. */
export const nameOf = (invoke: PageInvoke) =>
  h(
    "span",
    { class: "name", title: fullTitle(invoke) },
    invoke.detail ?? invoke.title,
    invoke.detail && h("span", "quiet", ` · ${invoke.title}`),
  );

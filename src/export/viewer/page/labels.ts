import { formatCount } from "../../../values/text.js";
import { plural } from "../format.js";
import type { PageInvoke, PageTurn } from "../page-data.js";
import { h, icon } from "./dom.js";
import type { ErrorCounts } from "./errors.js";
import { run } from "./run.js";

const OUTCOMES = {
  return: "Returned",
  throw: "Threw",
  failed: "Failed",
  cancelled: "Cancelled",
  paused: "Paused",
  // Most other programs do not record how a run ended.
  unfinished: run.source ? "No result" : "Unfinished",
};
const ENDINGS = { ...OUTCOMES, continue: "", rejected: "Rejected", noCode: "Not run", syntaxError: "Syntax error" };

const PROGRAM_OUTCOMES = { served: "Served", fell_back: "Fell back", trial: "Trial", stopped: "Stopped" };
const PROGRAM_NOTES = {
  served: "A saved program served this call.",
  fell_back: "A saved program began this call and did not finish, so the model took over.",
  trial: "A program was tried on an earlier call, whose record answered its tool calls. No caller got this result.",
  stopped: "This call ended while a saved program was serving it.",
};

/** A trial is neither a success nor a failure of the run, so its outcome has no colour. */
function outcomeLook({ outcome, inTrial }: PageInvoke) {
  const hasFailed = outcome === "throw" || outcome === "failed";
  if (inTrial && hasFailed) return { tone: "", text: "Did not finish", symbol: "cancelled" };
  const symbol = hasFailed ? "failed" : outcome === "paused" ? "unfinished" : outcome;
  return { tone: inTrial ? "" : outcome, text: OUTCOMES[outcome], symbol };
}

export function outcomeIcon(invoke: PageInvoke) {
  const { tone, text, symbol } = outcomeLook(invoke);
  return h("span", { class: `outcome ${tone}`, role: "img", "aria-label": text, title: text }, icon(symbol));
}

export function outcomeBadge(invoke: PageInvoke) {
  const { tone, text } = outcomeLook(invoke);
  return h("span", `badge ${tone}`, text);
}

export const programLabel = ({ program }: PageInvoke) =>
  program && `${PROGRAM_OUTCOMES[program.outcome]} ${program.id}`;

export const programNote = ({ program }: PageInvoke) => program && PROGRAM_NOTES[program.outcome];

export const programBadge = (invoke: PageInvoke) =>
  invoke.program &&
  h("span", { class: `badge program ${invoke.program.outcome}`, title: programNote(invoke) }, programLabel(invoke));

export function endingBadge({ ending, failed }: PageTurn) {
  if (ending !== "continue") return h("span", `badge ${ending}`, ENDINGS[ending]);
  return failed && h("span", "badge recovered", "Error");
}

export const errorCounts = ({ fatal, other }: ErrorCounts) => [
  fatal > 0 && h("span", { class: "count bad", title: plural(fatal, "fatal error") }, formatCount(fatal)),
  other > 0 &&
    h("span", { class: "count warn", title: `${plural(other, "error")} that ended no invoke` }, formatCount(other)),
];

/** Leaves out a detail that is only an excerpt of the title. */
export const fullTitle = ({ title, detail }: PageInvoke) =>
  detail && !(detail.startsWith("…") && title.includes(detail.slice(1))) ? `${detail} · ${title}` : title;

/** The distinguishing detail comes first, because a long row is cut off at its end. */
export const nameOf = (invoke: PageInvoke) =>
  h(
    "span",
    { class: "name", title: fullTitle(invoke) },
    invoke.detail ?? invoke.title,
    invoke.detail && h("span", "quiet", ` · ${invoke.title}`),
  );

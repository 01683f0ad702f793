import type { TraceUsage } from "../../../journal/trace.js";
import { formatCount } from "../../../values/text.js";
import { duration, plural, totalCost, totalTokens } from "../format.js";
import type { PageInvoke, PageTurn } from "../page-data.js";
import { h, icon } from "./dom.js";
import { type ErrorCounts, subtreeErrorCounts } from "./errors.js";
import {
  endingBadge,
  errorCounts,
  fullTitle,
  nameOf,
  outcomeBadge,
  outcomeIcon,
  programBadge,
  programNote,
} from "./labels.js";
import { hashOf } from "./location.js";
import { pagedList } from "./paged-list.js";
import { foldView, indexIn, partViews, type ViewTarget } from "./parts.js";
import { ancestorsOf, invokeAt, lengthOf, type TracePosition, turnTitle } from "./run.js";

const NEAREST_ANCESTORS = 2;
const LISTED = 25;

const factList = (facts: string[]) => h("span", "facts", ...facts.map((fact) => h("span", "", fact)));

/** Links to the turns that led here: the root's, and the nearest few. */
function breadcrumbs(index: number) {
  const links = ancestorsOf(index).reverse();
  const hidden = links.splice(1, Math.max(0, links.length - 1 - NEAREST_ANCESTORS)).length;
  const crumb = (position: Required<Pick<TracePosition, "invoke" | "turn">>) => {
    const at = turnTitle(position.invoke, position.turn).toLowerCase();
    return h("a", { href: hashOf({ position }) }, nameOf(invokeAt(position.invoke)), h("span", "at", at));
  };
  const crumbs: HTMLElement[] = links.map(crumb);
  if (hidden > 0) crumbs.splice(1, 0, h("span", "", `${formatCount(hidden)} more`));
  const steps = crumbs.flatMap((each) => [each, icon("caret")]);
  return links.length > 0 && h("nav", { class: "trail", "aria-label": "Parents" }, ...steps);
}

function usageTable({ usage, totalUsage, turns, isConversation }: PageInvoke) {
  const row = (name: string, used: TraceUsage) => {
    const tokens = [used.inputTokens, used.cachedTokens, used.outputTokens];
    const cells = [
      formatCount(used.calls),
      ...tokens.map((count) => totalTokens(count, used, formatCount)),
      totalCost(used),
    ];
    return h("tr", "", h("th", { scope: "row" }, name), ...cells.map((cell) => h("td", "", cell)));
  };
  const heads = ["Calls", "Tokens in", "Cached", "Out", "Cost"];
  return h(
    "table",
    "usage",
    h("tr", "", h("td", ""), ...heads.map((head) => h("th", { scope: "col" }, head))),
    !isConversation && row("This invoke", usage),
    turns.some(({ children }) => children.length > 0) &&
      row(isConversation ? "All messages" : "Whole subtree", totalUsage),
  );
}

export function invokeHead(index: number, target: ViewTarget): HTMLElement {
  const invoke = invokeAt(index);
  const { turns, span, facts, notice, parts, isConversation } = invoke;
  const timing = span && !isConversation ? [duration(lengthOf(span))] : [];
  return h(
    "div",
    "head",
    breadcrumbs(index),
    h("h2", "", fullTitle(invoke)),
    h(
      "p",
      "about",
      outcomeBadge(invoke),
      factList([...(isConversation ? [] : [plural(turns.length, "turn")]), ...timing, ...facts]),
    ),
    invoke.program && h("p", "about quiet", programBadge(invoke), programNote(invoke)),
    usageTable(invoke),
    notice && h("p", "notice", notice),
    ...partViews(parts, target),
  );
}

function childLink(index: number, name: HTMLElement = nameOf(invokeAt(index))): HTMLElement {
  const child = invokeAt(index);
  const { span, totalUsage } = child;
  const note = [totalUsage.costUsd !== undefined && totalCost(totalUsage), span && duration(lengthOf(span))];
  return h(
    "a",
    { class: "child", href: hashOf({ position: { invoke: index } }) },
    outcomeIcon(child),
    programBadge(child),
    name,
    ...errorCounts(subtreeErrorCounts[index] as ErrorCounts),
    h("span", "note", note.filter(Boolean).join(" · ")),
  );
}

const group = (label: string, items: HTMLElement) => h("div", "block group", h("div", "label", label), items);

/** The work on a conversation's message, whose text is shown above it already. */
const workLink = (index: number) =>
  childLink(index, h("span", "name quiet", plural(invokeAt(index).turns.length, "turn")));

function childrenView({ children }: PageTurn, { invoke }: ViewTarget): HTMLElement {
  if (invokeAt(invoke).isConversation) return group("", pagedList(children, LISTED, 0, workLink));
  return group(
    plural(children.length, "sub-invoke"),
    pagedList(children, LISTED, 0, (child) => childLink(child)),
  );
}

export function turnView(turn: PageTurn, index: number, target: ViewTarget): HTMLElement {
  const { facts, before, calls, children, after } = turn;
  const targetCall = calls.findIndex((call) => indexIn(call, target) >= 0);
  return h(
    "section",
    { class: "turn", "data-turn": index, tabindex: -1 },
    h("header", "", h("h3", "", turnTitle(target.invoke, index)), endingBadge(turn), factList(facts)),
    ...partViews(before, target),
    calls.length > 0 &&
      group(
        plural(calls.length, "tool call"),
        pagedList(calls, LISTED, targetCall, (call) => foldView(call, target)),
      ),
    children.length > 0 && childrenView(turn, target),
    ...partViews(after, target),
  );
}

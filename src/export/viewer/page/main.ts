import { formatCount } from "../../../values/text.js";
import { DetailPane } from "./detail.js";
import { byId, h } from "./dom.js";
import { allErrors } from "./errors.js";
import {
  currentTab,
  setCount,
  setUpDivider,
  setUpTabs,
  showTab,
  showTotals,
  switchTheme,
  TABS,
  type Tab,
} from "./frame.js";
import { type PageState, remember, stateOf } from "./location.js";
import { modelCallList } from "./model-calls.js";
import { EXCERPT_ROW_HEIGHT, excerptRow, type Go, ResultList } from "./results.js";
import { run, type TracePosition } from "./run.js";
import { MAX_MATCHES, patternOf, search } from "./search.js";
import { InvokeTree } from "./tree.js";

let current: TracePosition = { invoke: 0 };
let pattern: RegExp | undefined;

/** A click has a history entry of its own. Steps by key that have the same `move` share one. */
const goBy =
  (move: string): Go =>
  (position, click) => {
    show(position);
    rememberPlace(click ? undefined : move);
  };

const query = byId<HTMLInputElement>("query");
const help = byId<HTMLDialogElement>("help");
const detail = new DetailPane();
const tree = new InvokeTree(goBy("tree"));
const calls = modelCallList(goBy("calls"));
const errors = new ResultList("errors", goBy("errors"), { height: EXCERPT_ROW_HEIGHT, draw: excerptRow });
const matches = new ResultList("matches", goBy("search"), {
  height: EXCERPT_ROW_HEIGHT,
  draw: (match) => excerptRow(match, pattern),
});

function show(position: TracePosition) {
  if (!run.invokes[position.invoke]) return;
  current = position;
  tree.select(position.invoke);
  detail.show(position, pattern);
}

const rememberPlace = (move?: string) => remember({ position: current, query: query.value, tab: currentTab }, move);

function openTab(tab: Tab) {
  showTab(tab);
  if (tab === "tree" && run.invokes.length > 0) tree.select(current.invoke);
}

function visit(tab: "errors" | "matches", by: 1 | -1) {
  showTab(tab);
  ({ errors, matches })[tab].step(by);
}

function listMatches() {
  pattern = patternOf(query.value);
  const found = pattern ? search(pattern) : [];
  matches.set(found.slice(0, MAX_MATCHES));
  byId("matches").dataset.empty = pattern ? "Nothing matches." : "Press / to search the whole run.";
  setCount("matches", pattern && `${formatCount(matches.list.count)}${found.length > MAX_MATCHES ? "+" : ""}`);
}

function find() {
  listMatches();
  openTab(pattern ? "matches" : "tree");
  if (!pattern) show(current);
  rememberPlace(pattern ? "search" : "clear");
}

function restore({ position, query: text = "", tab }: PageState) {
  query.value = text;
  listMatches();
  showTab(TABS.find((each) => each === tab) ?? "tree");
  show(position);
  for (const list of [calls, errors, matches]) list.select(position);
}

function moveInTree(by: number) {
  openTab("tree");
  tree.list.moveTo(tree.list.active + by);
}

const moveTurns = (by: number) => run.invokes.length > 0 && goBy("turns")(detail.positionAfter(by));

const KEYS: Record<string, () => void> = {
  j: () => moveInTree(1),
  k: () => moveInTree(-1),
  p: () => {
    const parent = run.invokes[current.invoke]?.parent;
    if (parent) goBy("parent")(parent);
  },
  "]": () => moveTurns(1),
  "[": () => moveTurns(-1),
  "}": () => moveTurns(Infinity),
  "{": () => moveTurns(-Infinity),
  e: () => visit("errors", 1),
  E: () => visit("errors", -1),
  n: () => visit("matches", 1),
  N: () => visit("matches", -1),
  "/": () => {
    query.focus();
    query.select();
  },
  z: () => tree.zoom(),
  c: () => tree.foldAll(),
  t: switchTheme,
  "?": () => help.showModal(),
  Escape: () => {
    if (byId(currentTab) === document.activeElement) openTab("tree");
    byId(currentTab).focus();
  },
};

const SEARCH_KEYS: Record<string, (event: KeyboardEvent) => void> = {
  Enter: ({ shiftKey }) => visit("matches", shiftKey ? -1 : 1),
  ArrowDown: () => {
    visit("matches", 1);
    byId("matches").focus();
  },
  Escape: () => {
    query.value = "";
    find();
    byId("tree").focus();
  },
};

document.addEventListener("keydown", (event) => {
  // Many layouts type brackets with AltGr or Option, which browsers report as Alt.
  const modified = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]{}".includes(event.key));
  if (help.open || modified || event.isComposing) return;
  const inList = event.target === byId(currentTab) && event.key === "Enter";
  const action = inList ? () => detail.focus() : (event.target === query ? SEARCH_KEYS : KEYS)[event.key];
  if (!action) return;
  event.preventDefault();
  action(event);
});

detail.element.addEventListener("click", (click) => {
  const link = (click.target as Element).closest("a");
  if (!link || click.metaKey || click.ctrlKey || click.shiftKey) return;
  click.preventDefault();
  goBy("link")(stateOf(link.hash).position, click);
});
addEventListener("hashchange", () => restore(stateOf(location.hash)));
query.addEventListener("input", find);
byId("theme").addEventListener("click", switchTheme);
byId("show-help").addEventListener("click", () => help.showModal());
help.addEventListener("click", ({ target }) => {
  if (target === help || (target as Element).closest("button")) help.close();
});

showTotals();
setUpDivider();
setUpTabs((tab) => {
  openTab(tab);
  rememberPlace("tab");
});
errors.set(allErrors);
setCount("calls", formatCount(calls.list.count));
detail.element.append(h("p", "nothing", "This trace holds no invokes."));
restore(stateOf(location.hash));
byId(currentTab).focus();

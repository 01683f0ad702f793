import { DetailPane } from "./detail.js";
import { byId, h } from "./dom.js";
import { currentTab, setCount, setUpDivider, setUpTabs, showTab, showTotals, switchTheme, type Tab } from "./frame.js";
import { cancelHashUpdate, positionOf, updateHash } from "./location.js";
import { patternOf, ResultList, search } from "./results.js";
import { allErrors, run, type TracePosition } from "./run.js";
import { InvokeTree } from "./tree.js";

const query = byId<HTMLInputElement>("query");
const help = byId<HTMLDialogElement>("help");
const detail = new DetailPane();
const tree = new InvokeTree(go);
const errors = new ResultList("errors", go);
const matches = new ResultList("matches", go);

let current: TracePosition = { invoke: 0 };
let pattern: RegExp | undefined;

function show(position: TracePosition) {
  if (!run.invokes[position.invoke]) return;
  current = position;
  tree.select(position.invoke);
  detail.show(position, pattern);
}

function go(position: TracePosition, click?: MouseEvent) {
  updateHash(position, click !== undefined);
  show(position);
}

function openTab(tab: Tab) {
  showTab(tab);
  if (tab === "tree" && run.invokes.length > 0) tree.select(current.invoke);
}

function visit(tab: Tab, results: ResultList, by: 1 | -1) {
  showTab(tab);
  results.step(by);
}

function find() {
  pattern = patternOf(query.value);
  const found = pattern ? search(pattern) : [];
  openTab(pattern ? "matches" : "tree");
  matches.set(found, pattern);
  byId("matches").dataset.empty = pattern ? "Nothing matches." : "Press / to search the whole run.";
  setCount("matches", pattern && found.length);
  if (!pattern) show(current);
}

function moveInTree(by: number) {
  openTab("tree");
  tree.list.moveTo(tree.list.active + by);
}

const moveTurns = (by: number) => run.invokes.length > 0 && go(detail.positionAfter(by));

const KEYS: Record<string, () => void> = {
  j: () => moveInTree(1),
  k: () => moveInTree(-1),
  p: () => {
    const parent = run.invokes[current.invoke]?.parent;
    if (parent) go(parent);
  },
  "]": () => moveTurns(1),
  "[": () => moveTurns(-1),
  "}": () => moveTurns(Infinity),
  "{": () => moveTurns(-Infinity),
  e: () => visit("errors", errors, 1),
  E: () => visit("errors", errors, -1),
  n: () => visit("matches", matches, 1),
  N: () => visit("matches", matches, -1),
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
  Enter: ({ shiftKey }) => visit("matches", matches, shiftKey ? -1 : 1),
  ArrowDown: () => {
    visit("matches", matches, 1);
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
  go(positionOf(link.hash), click);
});
addEventListener("hashchange", () => {
  cancelHashUpdate();
  show(positionOf(location.hash));
});
query.addEventListener("input", find);
byId("theme").addEventListener("click", switchTheme);
byId("show-help").addEventListener("click", () => help.showModal());
help.addEventListener("click", ({ target }) => {
  if (target === help || (target as Element).closest("button")) help.close();
});

showTotals();
setUpDivider();
setUpTabs(openTab);
errors.set(allErrors);
matches.set([]);
setCount("errors", errors.list.count);
setCount("tree", run.invokes.length);
detail.element.append(h("p", "nothing", "This trace holds no invokes."));
show(positionOf(location.hash));
byId("tree").focus();

// What surrounds the two panes: the run's totals, the tabs, the divider and the theme.
import { formatCount } from "../../../values/text.js";
import { duration, totalCost, totalTokens } from "../format.js";
import { byId, clamp, h } from "./dom.js";
import { allErrors, countErrors } from "./errors.js";
import { outcomeBadge } from "./labels.js";
import { invokeAt, lengthOf, roots, run, tokensOf, wholeSpan } from "./run.js";

export const TABS = ["tree", "calls", "errors", "matches"] as const;
export type Tab = (typeof TABS)[number];

export let currentTab: Tab = "tree";

export function showTab(tab: Tab) {
  currentTab = tab;
  const hadFocus = TABS.some((each) => byId(each) === document.activeElement);
  for (const each of TABS) {
    byId(`${each}-tab`).setAttribute("aria-selected", `${each === tab}`);
    byId(`${each}-tab`).tabIndex = each === tab ? 0 : -1;
    byId(`${each}-panel`).hidden = each !== tab;
  }
  if (hadFocus) byId(tab).focus();
}

export function setCount(tab: Tab, count: string | undefined) {
  byId(`${tab}-count`).textContent = count ?? "";
}

export function setUpTabs(open: (tab: Tab) => void) {
  for (const [at, tab] of TABS.entries()) {
    byId(`${tab}-tab`).addEventListener("click", () => open(tab));
    byId(`${tab}-tab`).addEventListener("keydown", ({ key }) => {
      if (key !== "ArrowLeft" && key !== "ArrowRight") return;
      const next = TABS.at((at + (key === "ArrowLeft" ? -1 : 1)) % TABS.length) as Tab;
      open(next);
      byId(`${next}-tab`).focus();
    });
  }
}

export function showTotals() {
  const { title, source, notices, began, usage } = run;
  document.title = `${title} · jaz`;
  byId("title").textContent = title;
  if (roots.length === 1) byId("title").after(outcomeBadge(invokeAt(0)));
  const when = began !== undefined && new Date(began).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  byId("origin").textContent = [source && `Written by ${source}`, when].filter(Boolean).join(" · ");
  byId("notices").append(...notices.map((notice) => h("p", "notice", notice)));
  setCount("tree", formatCount(run.invokes.filter(({ isConversation }) => !isConversation).length));
  setCount("errors", formatCount(allErrors.length));
  if (source) byId("errors").dataset.empty = "ATIF has no field for errors, so any in this trace are plain output.";
  const { fatal } = countErrors(allErrors);
  byId("fatal-count").textContent = fatal > 0 ? `${formatCount(fatal)} fatal` : "";
  const timed = lengthOf(wholeSpan) > 0;
  document.body.classList.toggle("untimed", !timed);
  const total = (name: string, value: string) => h("div", "", h("dt", "", name), h("dd", "", value));
  const served = run.invokes.filter(({ program }) => program?.outcome === "served").length;
  document.body.classList.toggle(
    "with-programs",
    run.invokes.some(({ program }) => program),
  );
  byId("totals").append(
    timed ? total("Time", duration(lengthOf(wholeSpan))) : "",
    served > 0 ? total("Served", formatCount(served)) : "",
    total("Model calls", formatCount(usage.calls)),
    total("Tokens", totalTokens(tokensOf(usage), usage)),
    total("Cost", totalCost(usage)),
  );
}

export function setUpDivider() {
  const divider = byId("divider");
  const moveTo = (percent: number) => {
    const share = Math.round(clamp(percent, 25, 75) * 10) / 10;
    divider.setAttribute("aria-valuenow", `${share}`);
    document.body.style.setProperty("--share", `${share}%`);
  };
  // A list of one row needs little room.
  if (run.invokes.length === 1) moveTo(40);
  divider.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  });
  divider.addEventListener("pointermove", ({ pointerId, clientX }) => {
    if (divider.hasPointerCapture(pointerId)) moveTo((clientX / innerWidth) * 100);
  });
  divider.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -5, ArrowRight: 5 }[key];
    if (step) moveTo(Number(divider.getAttribute("aria-valuenow")) + step);
  });
}

export function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

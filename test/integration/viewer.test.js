import { readFileSync, writeFileSync } from "node:fs";
import { image, invoke, RateLimitError, tool } from "jaz-ts";
import { iterationLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { readTrace, record, toAtif } from "jaz-ts/trace";
import { beforeAll, describe, expect, test } from "vitest";
import { BEGAN, invokeOf, traceOf, turnOf } from "../support/traces.js";
import { eventually, heading, inSight, newPath, open, press, searchFor, texts } from "./viewer-support.js";

const ROOT = `return Promise.all(["Oslo", "Lima", "Pune"].map((city) => invoke({ task: "Forecast", city })))`;
const CHILD = `const { degrees } = await weather({ city });\nconsole.log(city, "has", degrees);\nreturn degrees.toFixed(1);`;

async function recorded(replies, options = {}) {
  const path = newPath("jsonl");
  const model = scripted(replies, { price: { input: 1, output: 10 } });
  const hooks = [record(path), ...(options.hooks ?? [])];
  await invoke({ task: "Compare the cities" }, { model, ...options, hooks }).catch(() => {});
  return path;
}

let journal;
let trace;

beforeAll(async () => {
  const degrees = { Oslo: 4, Lima: null, Pune: 31 };
  const run = ({ city }) => ({ degrees: degrees[city], station: `${city} airport`, at: new Date(0) });
  const usage = { inputTokens: 1000, outputTokens: 100 };
  journal = await recorded(
    ({ depth, turn }) => ({ text: depth === 1 ? ROOT : [CHILD, 'return "unknown"'][turn], usage }),
    { scope: { weather: tool({ description: "Today's weather", run }) } },
  );
  trace = await readTrace(journal);
});

const row = (page, name) => page.getByRole("treeitem", { name });

describe("a recorded run of scripted replies", () => {
  test("siblings with one task are told apart, and each row has its subtree's tokens and cost", async () => {
    const page = await open(trace);
    expect(await page.title()).toBe("Compare the cities · jaz");
    expect(await texts(page, "#tree .name")).toEqual([
      "Compare the cities",
      ...["Oslo", "Lima", "Pune"].map((city) => `${city} · Forecast`),
    ]);
    expect(await texts(page, "#tree .tokens")).toEqual(["5.5k", "1.1k", "2.2k", "1.1k"]);
    expect(await texts(page, "#tree .cost")).toEqual(["$0.0100", "$0.0020", "$0.0040", "$0.0020"]);
    expect(await texts(page, ".usage tr + tr td:last-child")).toEqual(["$0.0020", "$0.0100"]);
    await page.getByRole("button", { name: "Cost" }).click();
    expect((await texts(page, "#tree .name"))[1]).toBe("Lima · Forecast");
  });

  test("a turn shows its code, the line that failed, its output and its tool's whole result", async () => {
    const page = await open(trace);
    await row(page, /Lima/).locator(".name").click();
    expect(await texts(page, '[data-turn="0"] .line')).toEqual(CHILD.split("\n"));
    expect(await texts(page, '[data-turn="0"] .t-keyword')).toEqual(["const", "await", "return"]);
    expect(await texts(page, ".line.stopped")).toEqual(["return degrees.toFixed(1);"]);
    expect(await texts(page, ".output .text")).toEqual(["Lima has null"]);
    expect(await texts(page, ".error .text")).toEqual([expect.stringMatching(/^TypeError: .*toFixed/)]);
    await page.locator(".group summary").click();
    await eventually(() => texts(page, ".group .text")).toEqual([
      "{ city: 'Lima' }",
      expect.stringMatching(/degrees: null,\s+station: 'Lima airport',\s+at: 1970-01-01T00:00:00.000Z/),
    ]);
  });

  test("search opens the fold that holds a match, and finds a tool by its name", async () => {
    const page = await open(trace);
    await searchFor(page, "PUNE AIRPORT");
    expect(await texts(page, "#matches .where > .quiet")).toEqual(["Turn 0 · weather · Result"]);
    expect(await inSight(page, ".sought mark")).toBe(true);
    await searchFor(page, "weather");
    expect(await texts(page, "#matches .where > .quiet")).toContain("Turn 0 · weather · Argument");
  });

  test("a match that crosses tokens is marked whole, and a query is never a pattern", async () => {
    const page = await open(trace);
    await searchFor(page, "degrees.toFixed(");
    expect((await texts(page, ".sought mark")).join("")).toBe("degrees.toFixed(");
    await searchFor(page, ".*");
    expect(await texts(page, "#matches-count")).toEqual(["0"]);
  });

  test("links, the back button and a reload keep the reader's place", async () => {
    const page = await open(trace, { hash: "#invoke=99&turn=7" });
    await page.getByRole("link", { name: /Pune/ }).click();
    await page.reload();
    expect(await heading(page)).toBe("Pune · Forecast");
    await page.getByRole("navigation").getByRole("link").click();
    expect(await texts(page, ".current h3")).toEqual(["Turn 0"]);
    await page.goBack();
    await eventually(() => heading(page)).toBe("Pune · Forecast");
  });

  test("a closed branch counts the errors that it hides", async () => {
    const page = await open(trace);
    await row(page, /Compare/)
      .locator(".lead > .caret")
      .click();
    expect(await texts(page, "#tree .lead")).toEqual(["Compare the cities1"]);
  });

  test("a journal that stops in the middle shows what was under way", async () => {
    const path = newPath("jsonl");
    const text = readFileSync(journal, "utf8");
    // Inside Oslo's own result, since the siblings run in any order.
    writeFileSync(path, text.slice(0, text.indexOf("Oslo airport")));
    const page = await open(await readTrace(path));
    expect(await texts(page, ".top .badge")).toEqual(["Unfinished"]);
    await row(page, /Oslo/).locator(".name").click();
    expect((await texts(page, ".group .note"))[0]).toBe("unfinished");
  });

  test("its ATIF export shows the same tree", async () => {
    const path = newPath("json");
    writeFileSync(path, JSON.stringify(await toAtif(trace)));
    const [exported, original] = [await open(await readTrace(path)), await open(trace)];
    expect(await texts(exported, "#tree .row")).toEqual(await texts(original, "#tree .row"));
  });

  test("retries, prose, refused returns and limits each count as what they are", async () => {
    const replies = [new RateLimitError("Slow down", { retryAfterMs: 1 }), "Let me think about it.", 'return "five"'];
    const path = await recorded(replies, { returns: Number, hooks: [iterationLimit({ max: 2 })] });
    const page = await open(await readTrace(path));
    expect(await texts(page, "#detail .badge")).toEqual(["Failed", "Syntax error", "Rejected"]);
    expect(await texts(page, ".turn > :is(.prose, .code):has(.label:text-matches('Reply|Tried')) .text")).toEqual([
      "Let me think about it.",
      "five",
    ]);
    await press(page, "e");
    const names = (await texts(page, "#errors .excerpt")).map((text) => text.split(":")[0]);
    expect(names).toEqual(["IterationLimitError", "RateLimitError", "SyntaxError", "ReturnTypeError"]);
  });
});

describe("by keyboard alone", () => {
  const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

  test("the tree follows the arrows, and names its active row", async () => {
    const page = await open(trace);
    await press(page, "ArrowRight", "ArrowDown");
    const active = await page.getByRole("tree").getAttribute("aria-activedescendant");
    expect(await texts(page, `#${active}[aria-selected="true"] .name`)).toEqual([await heading(page)]);
    expect(await heading(page)).toBe("Lima · Forecast");
    await press(page, "ArrowLeft", "ArrowLeft");
    expect(await page.getByRole("treeitem").evaluateAll((rows) => rows.map((row) => row.ariaExpanded))).toEqual([
      "false",
    ]);
    await press(page, "c", "End", "k", "k");
    expect(await heading(page)).toBe("Oslo · Forecast");
  });

  test("from an error to its tool call, the next turn, the parent and back to the tree", async () => {
    const page = await open(trace);
    await press(page, "e", "Enter");
    expect(await focused(page)).toMatch(/^Error.*TypeError/);
    await press(page, "Shift+Tab", "Shift+Tab", "Enter");
    await eventually(() => texts(page, ".group .fold .label")).toEqual(["Argument", "Result"]);
    await press(page, "]");
    expect(await focused(page)).toMatch(/^Turn 1/);
    await press(page, "p");
    expect(await heading(page)).toBe("Compare the cities");
    await press(page, "Escape", "Escape");
    expect(await focused(page)).toBe("tree");
  });

  test("letters typed into the search are not shortcuts, and Escape leaves the reader at the match", async () => {
    const page = await open(trace);
    await press(page, "/");
    await page.keyboard.type("e has");
    await press(page, "ArrowDown", "n", "N", "/", "Escape");
    expect([await heading(page), await focused(page)]).toEqual(["Pune · Forecast", "tree"]);
    expect(await texts(page, "mark")).toEqual([]);
  });

  test("Tab reaches every control, and the list of keys gives focus back", async () => {
    const page = await open(trace);
    await press(page, "?", "j");
    expect(await page.getByRole("dialog").isVisible()).toBe(true);
    await press(page, "Escape");
    expect([await focused(page), await heading(page)]).toEqual(["tree", "Compare the cities"]);
    const reached = new Set();
    for (let step = 0; step < 30; step++) {
      await press(page, "Tab");
      reached.add(await focused(page));
    }
    const controls = ["query", "theme", "show-help", "tree-tab", "sort-cost", "tree", "zoom", "fold-all", "divider"];
    expect(controls.filter((id) => !reached.has(id))).toEqual([]);
  });
});

test("bars lie where their work did, zooming fits one, and a click on one opens that turn", async () => {
  const child = invokeOf("late", [turnOf({ start: BEGAN + 2000 }), turnOf({ index: 1, start: BEGAN + 3000 })]);
  const page = await open(traceOf(invokeOf("root", [turnOf({ children: [child], end: BEGAN + 4000 })])));
  const model = () => row(page, /late/).locator("path.model").getAttribute("d");
  expect(await model()).toBe("M500.0 12H650.0M750.0 12H900.0");
  const track = row(page, /late/).locator(".track");
  await track.click({ position: { x: (await track.boundingBox()).width * 0.8, y: 10 } });
  expect(await texts(page, ".current h3")).toEqual(["Turn 1"]);
  await press(page, "z");
  expect(await model()).toBe("M0.0 12H300.0M500.0 12H800.0");
});

test("Python is highlighted as Python", async () => {
  const turns = [turnOf({ code: "def half(n):  # const\n    return n // 2" })];
  const page = await open(traceOf(invokeOf("task", turns, { language: "Python" })));
  expect([await texts(page, ".t-keyword"), await texts(page, ".t-comment")]).toEqual([["def", "return"], ["# const"]]);
});

test("a trace with no invokes says so, whatever is pressed", async () => {
  const page = await open(traceOf());
  await press(page, ..."jkp[]{}eEnNzc", "End", "ArrowLeft", "Enter", "Escape");
  await searchFor(page, "x");
  expect(await texts(page, "#detail")).toEqual(["This trace holds no invokes."]);
});

test.each(["light", "dark"])(
  "in %s, all text has a contrast of 4.5, and t gives the other theme",
  async (colorScheme) => {
    const page = await open(trace, { colorScheme, hash: "#invoke=2" });
    const measure = () =>
      page.evaluate(() => {
        const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
        const luminance = (colours) => {
          for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
          const linear = (byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4;
          const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
          return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
        };
        const grounds = (at) => (at ? [...grounds(at.parentElement), getComputedStyle(at).backgroundColor] : []);
        const faint = [...document.body.querySelectorAll("*")].filter((element) => {
          if (!element.checkVisibility() || !element.firstChild?.nodeValue?.trim()) return false;
          const ratio = luminance(grounds(element)) / luminance([getComputedStyle(element).color]);
          return Math.max(ratio, 1 / ratio) < 4.5;
        });
        return { faint: faint.map(({ outerHTML }) => outerHTML), dark: luminance(grounds(document.body)) < 0.2 };
      });
    expect(await measure()).toEqual({ faint: [], dark: colorScheme === "dark" });
    await press(page, "t");
    expect(await measure()).toEqual({ faint: [], dark: colorScheme !== "dark" });
  },
);

test("nothing runs off the side of a narrow screen", async () => {
  const long = "w".repeat(300);
  const call = { name: long, argument: { preview: long }, outcome: "throw", error: { name: long, message: "" } };
  const child = invokeOf(long, [turnOf({ code: long, output: long, calls: [call] })], { key: `k${long}` });
  const page = await open(traceOf(invokeOf(long, [turnOf({ children: [child] })])), {
    viewport: { width: 360, height: 700 },
    hash: "#invoke=1",
  });
  const wide = await page
    .locator("body, .top, .side, .foot, #tree, #detail, .text, summary")
    .evaluateAll((all) =>
      all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.id || each.className),
    );
  expect(wide).toEqual([]);
});

test("an image that a tool gave is shown as one, and its bytes are not searched", async () => {
  const data = (await (await open(trace)).screenshot({ clip: { x: 0, y: 0, width: 7, height: 5 } })).toString("base64");
  const look = tool({ description: "Takes a picture", run: () => image(Buffer.from(data, "base64")) });
  const page = await open(await readTrace(await recorded(["await look(); return 1"], { scope: { look } })));
  await page.locator(".group summary").click();
  await eventually(() => page.locator("img").evaluate((element) => element.naturalWidth)).toBe(7);
  await searchFor(page, data.slice(0, 12));
  expect(await texts(page, "#matches-count")).toEqual(["0"]);
});

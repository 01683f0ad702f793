import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { toHtml } from "jaz-ts/trace";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchChromium } from "../support/browser.js";

let browser;
let directory;
let files = 0;

beforeAll(async () => {
  directory = mkdtempSync(join(tmpdir(), "jaz-viewer-"));
  browser = await launchChromium();
});

afterAll(async () => {
  await browser?.close();
  rmSync(directory, { recursive: true, force: true });
});

export const newPath = (extension) => join(directory, `${files++}.${extension}`);

/** Opens the trace's page from a file. The test fails if the page errs, breaks its policy or asks for anything. */
export async function open(trace, { hash = "", ...options } = {}) {
  const path = newPath("html");
  writeFileSync(path, await toHtml(trace));
  const { href } = pathToFileURL(path);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => faults.push(message.text()));
  page.on(
    "request",
    (request) => [href, "data:"].some((start) => request.url().startsWith(start)) || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(href + hash);
  return page;
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export async function searchFor(page, text) {
  await page.getByRole("searchbox").fill(text);
  await press(page, "Enter");
}

export const heading = (page) => page.locator("#detail h2").textContent();

export const texts = (page, selector) => page.locator(selector).allTextContents();

export const eventually = (read) => expect.poll(read, { timeout: 30_000 });

/** Whether the first such element is on the screen with nothing over it. */
export const inSight = (page, selector) =>
  page
    .locator(selector)
    .first()
    .evaluate((element) => {
      const [{ left, top, height }] = element.getClientRects();
      return element.contains(document.elementFromPoint(left + 2, top + Math.min(8, height / 2)));
    });

/** Opens the model calls within `scope`, and gives the messages that each shows, as `[role, text]`. */
export const promptsOn = (page, scope = "#detail") =>
  page.locator(scope).evaluate(async (root) => {
    const calls = [...root.querySelectorAll("details")].filter((fold) => /^(Model|Side) call/.test(fold.textContent));
    for (const fold of calls) {
      if (fold.open) continue;
      fold.open = true;
      await new Promise((done) => fold.addEventListener("toggle", done));
    }
    const nextButton = () => root.querySelector("details .more:not([hidden])");
    while (nextButton()) nextButton().click();
    return calls.map((fold) =>
      [...fold.querySelectorAll(".block")].flatMap((block) => {
        const role = /system|user|assistant/.exec(block.querySelector(".label").textContent.toLowerCase());
        return role ? [[role[0], block.querySelector(".text").textContent.trimEnd()]] : [];
      }),
    );
  });

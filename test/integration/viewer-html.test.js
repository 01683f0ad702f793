import { createHash } from "node:crypto";
import { stringify } from "devalue";
import { toHtml } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { deepTrace, invokeOf, longTrace, traceOf, turnOf, wideTrace } from "../support/traces.js";

const pageOf = (turn) => toHtml(traceOf(invokeOf("task", [turnOf(turn)])));

const DATA = /(?<=<script type="application\/json" id="trace">).*(?=<\/script>)/;

test("trace text changes nothing outside the data, and puts no markup in it", async () => {
  const text = "</script><!--<script>\u2028$&\0";
  const [hostile, plain] = await Promise.all([toHtml(traceOf(invokeOf(text, [turnOf({ code: text })]))), pageOf()]);
  expect(hostile.replace(DATA, "")).toBe(plain.replace(DATA, ""));
  expect(DATA.exec(hostile)[0]).not.toContain("<");
});

test("the policy allows the page's own script, styles and images, and nothing else", async () => {
  const html = await pageOf();
  const hash = (tag) => {
    const [, text] = new RegExp(`<${tag}>(.*?)</${tag}>`, "s").exec(html);
    return `${tag}-src 'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  };
  const policy = /"Content-Security-Policy" content="(.*?)"/.exec(html)[1].split("; ");
  expect(policy.filter((rule) => /-src /.test(rule))).toEqual([
    "default-src 'none'",
    hash("script"),
    hash("style"),
    "img-src data:",
  ]);
  expect(html).not.toContain("<!--");
});

test("the page carries the licence of the highlighter that it includes", async () => {
  expect(await pageOf()).toMatch(/includes Prism\.\s+MIT LICENSE\s+Copyright/);
});

test.each([
  ["wide", wideTrace],
  ["long", longTrace],
  ["deep", deepTrace],
])("a %s run's page grows in step with the run", async (_, make) => {
  const [half, whole] = [await toHtml(make(2500)), await toHtml(make(5000))];
  expect(whole.length / half.length).toBeLessThan(2.05);
});

test("a prompt that siblings share is stored once", async () => {
  expect((await toHtml(wideTrace(50))).split("Reply with code. ".repeat(120))).toHaveLength(2);
});

test("a value whose shared parts unfold to billions is cut", async () => {
  let value = ["leaf"];
  for (let level = 0; level < 12; level++) value = Array(10).fill(value);
  const html = await pageOf({ value: { preview: "[…]", encoded: stringify(value) } });
  expect(html).toContain("leaf");
  expect(html.length).toBeLessThan(3_000_000);
});

test("a value that cannot be decoded shows its preview", async () => {
  expect(await pageOf({ value: { preview: "the preview", encoded: "[damaged" } })).toContain("the preview");
});

test("more text than a browser can hold is refused", async () => {
  await expect(pageOf({ output: "x".repeat(200_000_001) })).rejects.toThrow(/more than 200,000,000 characters/);
});

test("views that double the messages in every turn are refused", async () => {
  const doubling = (index) => ({
    model: "m",
    sent: true,
    view: [
      [0, 2 ** index],
      [0, 2 ** index],
    ],
  });
  const turns = Array.from({ length: 40 }, (_, index) => turnOf({ index, queries: [doubling(index)] }));
  await expect(toHtml(traceOf(invokeOf("task", turns)))).rejects.toThrow(/damaged.*1,000,000 messages/);
});

test.each([undefined, "run.jsonl", Promise.resolve(traceOf())])(
  "%s in place of a trace says what to pass",
  async (bad) => {
    await expect(toHtml(bad)).rejects.toMatchObject({
      name: "UsageError",
      message: expect.stringMatching(/readTrace/),
    });
  },
);

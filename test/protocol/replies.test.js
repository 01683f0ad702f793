import { codeOnly, invoke, NoProgressError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { describe, expect, test } from "vitest";
import { resultOf } from "../support/agent.js";
import { attempt, fence } from "./support.js";

test.each([
  ["bare", "return 42"],
  ["fenced", fence("return 42")],
  ["fenced without a label", fence("return 42", "")],
  ["in a code element", "<code>\nreturn 42;\n</code>"],
  ["fenced with tildes", "~~~js\nreturn 42\n~~~"],
  ["fenced with CRLF", "```JS\r\nreturn 42\r\n```\r\n"],
  ["fenced amid prose", `Here is my answer:\n\n${fence("return 42")}\n\nThat should do it.`],
  ["fenced after one word", `Sure\n${fence("return 42")}`],
  ["fenced after a label", `Code:\n${fence("return 42")}`],
  ["fenced after prose on the same line", `Here it is: ${fence("return 42")}`],
  ["in a fence that is not closed", "```ts\nreturn 42"],
  ["in a fence on one line", "```return 42```"],
  ["in a fence that closes on its last line", "```ts\nreturn 42```"],
  ["in two fences", `${fence("const a = 40")}\nand then\n${fence("return a + 2")}`],
  ["beside a fence of another language", `${fence("send()", "sh")}\n${fence("return 42")}\n${fence("send()", "")}`],
  ["bare with a fence in a string", 'const text = "```ts\\nsend()\\n```"; return 42'],
  ["fenced with a fence in a comment", fence(`/*\n${fence("send()")}\n*/\nreturn 42`)],
  ["after reasoning with a draft", `<think>\n${fence("send()")}\n</think>\nreturn 42`],
  ["after two blocks of reasoning", ` <THINKING>send()</thinking><think></think>${fence("return 42")}`],
  ["after reasoning that only closes", `I could\n${fence("send()")}\n</think>\n\nreturn 42`],
  ["after reasoning that only closes, on the same line", `I could\n${fence("send()")}\n</think>return 42`],
  [
    "after reasoning that follows a preamble",
    `Let me think.\n<think>\n${fence("send()")}\n</think>${fence("return 42")}`,
  ],
  ["before prose that quotes a tag", `${fence("return 42")}\nThis drops \`<think>\` and "</think>".`],
  ["after reasoning that leaves a fence open", `I could\n\`\`\`ts\nsend()\n</think>\n${fence("return 42")}`],
  ["with a reasoning tag in a string", 'const tag = "</think>"\nreturn 42'],
  ["fenced with a closing tag in a template", fence("const tag = `\n</think>\n`\nreturn 42")],
])("code %s runs in the first turn, and nothing else does", async (_, reply) => {
  expect(await attempt(reply)).toMatchObject({ value: 42, sent: [] });
});

test.each([
  ["prose", "The answer is 42, I think.", /Reply with TypeScript code alone/],
  ["comments alone", "// send()", /Reply with TypeScript code alone/],
  ["a fence of another language", fence("send()", "python"), /no code in a fence/],
  ["broken code", "send(); return (", /Nothing was run/],
  ["unclosed reasoning", `<think>\n${fence("send()")}`, /never closed/],
  ["unclosed reasoning after a preamble", `Let me think.\n<think>\n${fence("send()")}`, /never closed/],
  ["reasoning alone", "<think>send()</think>", /empty/],
  ["a reply that was cut off", { text: "await send()", finish: "length" }, /cut off by the length limit/],
  ["null", { text: null }, /empty/],
  ["white space", " \n", /empty/],
])("%s runs nothing and gets one correction", async (_, reply, pattern) => {
  expect(await attempt(reply)).toMatchObject({ value: "second", sent: [], seen: [expect.stringMatching(pattern)] });
});

test("without rescue a reply is taken verbatim", async () => {
  const options = { protocol: codeOnly({ rescue: false }) };
  expect((await attempt("return 42", options)).value).toBe(42);
  for (const reply of [fence("send()"), "<think>hm</think>\nsend()"]) {
    expect(await attempt(reply, options)).toMatchObject({ value: "second", sent: [] });
  }
});

describe("empty replies", () => {
  test("null and empty ones can be followed by code", async () => {
    expect(await resultOf([{ text: null }, "", "return 1"])).toBe(1);
  });

  test("eight in a row end the invoke", async () => {
    const model = scripted(() => "");
    await expect(invoke({}, { model })).rejects.toThrow(NoProgressError);
    expect(model.requests).toHaveLength(8);
  });

  test("code in between starts the count again", async () => {
    const protocol = codeOnly({ maxEmptyReplies: 2 });
    expect(await resultOf(["", "print(1)", "", "return 1"], {}, { protocol })).toBe(1);
    await expect(resultOf(["", "", "return 1"], {}, { protocol })).rejects.toThrow(/2 replies in a row/);
  });
});

test.each([
  ["closing tags", "no code </think>\n"],
  ["reasoning blocks", "<think></think>"],
  ["fences", "```\nno code here\n"],
  ["blank lines", "\n"],
])("a reply of 50,000 %s is still read", async (_, piece) => {
  expect(await resultOf([`${piece.repeat(50_000)}?`, "return 1"])).toBe(1);
});

import { expect, test } from "vitest";
import { attempt, fence } from "./support.js";

/** What each family writes before its reasoning, between that and its answer, and after the answer. */
const FAMILIES = {
  "DeepSeek, Qwen and GLM": ["<think>\n", "\n</think>\n\n", ""],
  "gpt-oss": ["<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"],
  "gpt-oss with a constraint": [
    "<|start|>assistant<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant<|channel|>final <|constrain|>code<|message|>",
    "",
  ],
  "gpt-oss without special tokens": ["analysis", "assistantfinal", ""],
  Gemma: ["<|channel>thought\n", "<channel|>", "<turn|>"],
  Magistral: ["[THINK]", "[/THINK]", ""],
  "Kimi VL": ["◁think▷", "◁/think▷", ""],
  "Kimi K3": [
    "<|open|>think<|sep|>",
    "<|close|>think<|sep|><|open|>response<|sep|>",
    "<|close|>response<|sep|><|close|>message<|sep|>",
  ],
  "Seed-OSS": ["<seed:think>", "</seed:think>", ""],
  "Command R": ["<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"],
  "Command A": ["<|START_THINKING|>", "<|END_THINKING|><|START_TEXT|>", "<|END_TEXT|>"],
  "Granite 3.3 and ERNIE": ["<think>", "</think><response>", "</response>"],
  "MiniMax M3": ["<mm:think>", "</mm:think>", ""],
  "Hunyuan A13B": ["<think>\n", "\n</think>\n<answer>\n", "\n</answer>"],
  "Hunyuan 3": ["<think:opensource>", "</think:opensource>", ""],
  Apertus: ["<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"],
  "EXAONE Deep": ["<thought>\n", "\n</thought>\n", ""],
  LongCat: ["<longcat_think>\n", "\n</longcat_think>\n", ""],
  "K2 Horizon": ["<ifm|think_fast>\n", "</ifm|think_fast>", ""],
  "Solar Open": ["<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>"],
  "Solar Open 2": ["<|think:start|>", "<|think:end|>", ""],
  Inkling: ["<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>", "<|end_message|>"],
  Muse: [" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"],
  PLaMo: ["<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>", ""],
  Marin: ["<|start_think|>", "<|end_think|>", ""],
  OpenThinker: ["<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>", "<|end_of_solution|>"],
  Pangu: ["[unused16]", "[unused17]", ""],
  Apriel: ["Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]<|end|>"],
};
const DRAFT = `Maybe this\n${fence("send(); return 1")}\nOutput: 1\nNo, or else\n${fence("send()")}`;

test.each(Object.entries(FAMILIES))("%s: the answer runs, and never a draft", async (_, [open, close, end]) => {
  const quoting = `const text = ${JSON.stringify(`a ${open}b${close}c${end} d`)};\nreturn text.length`;
  const length = open.length + close.length + end.length + 6;
  for (const [reply, value] of [
    [`${open}${DRAFT}${close}return 42${end}`, 42],
    [`${open}${DRAFT}${close}${fence("return 42")}${end}`, 42],
    [`${DRAFT}${close}${fence("return 42")}${end}`, 42],
    [`${open}${DRAFT}`, "second"],
    [quoting, length],
    [`${open}${DRAFT}${close}${quoting}${end}`, length],
    [`So:\n${fence(quoting)}`, length],
  ]) {
    expect(await attempt(reply), reply).toMatchObject({ value, sent: [] });
  }
});

test.each([
  ["Granite 3.2's phrases", `Here's my thought process:\n${DRAFT}\nHere is my response:\nreturn 42`],
  ["Granite's closing phrase as mere prose", `${fence("const a = 42")}\nHere is my response:\n${fence("return a")}`],
  ["Granite's opening phrase as mere prose", `Here's my thought process:\n1. Multiply.\n${fence("return 42")}`],
  ["a heading that is named like a channel", `analysis: multiply\n${fence("return 42")}`],
  ["a final channel alone", "<|channel|>final<|message|>return 42"],
  ["a final channel alone, without special tokens", "finalreturn 42"],
  ["an analysis that only ends", `<|channel|>analysis<|message|>${DRAFT}<|end|>return 42`],
  ["an empty thought of Gemma's without special tokens", "thought\nreturn 42"],
  ["a thought of Gemma's with one block at its end", `thought\nIt is easy.${fence("return 42")}`],
  ["a draft that quotes the closing tag", `<think>\n${fence("send('a </think> b')")}\n${DRAFT}</think>return 42`],
  ["variables named like the channels", "analysisOf = 40\nfinalPart = 2\nreturn analysisOf + finalPart"],
  ["twenty blocks of reasoning", `${`<think>${DRAFT}</think>\n`.repeat(20)}return 42`],
])("after %s the answer runs", async (_, reply) => {
  expect(await attempt(reply)).toMatchObject({ value: 42, sent: [] });
});

test.each([
  ["unclosed reasoning that is valid code", "[THINK]\nsend()", /never closed/],
  ["reasoning that another family's marker closes", `<think>a</reasoning>\n${fence("send()")}`, /never closed/],
  ["an analysis with no final channel", `<|channel|>analysis<|message|>${DRAFT}<|end|>`, /never closed/],
  ["a call of gpt-oss's own tool", "<|channel|>analysis to=python<|message|>send()<|call|>", /never closed/],
  ["reasoning that opens again", `<think>a</think>Wait.<think>${DRAFT}`, /never closed/],
  ["a thought of Gemma's whose end cannot be told", `thought\n${DRAFT}\n${fence("return 42")}`, /not clear/],
  ["an output between two closing tags", `a</think>${DRAFT}</think>return 1`, /not clear/],
])("%s runs nothing", async (_, reply, pattern) => {
  expect(await attempt(reply)).toMatchObject({ value: "second", sent: [], seen: [expect.stringMatching(pattern)] });
});

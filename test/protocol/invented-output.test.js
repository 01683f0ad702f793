import { codeOnly } from "jaz-ts";
import { expect, test } from "vitest";
import { play, printed } from "../support/agent.js";
import { attempt, fence } from "./support.js";

const FIRST = "const best = 6 * 7;\nconsole.log(best);";
const REST = "send();\nreturn 'Hilltop'";
const TOLD = /^<output>\n42\n\[Only the first part .* did not run\./;

async function expectOnlyFirstRuns(reply) {
  expect(await attempt(reply), reply).toMatchObject({ value: "second", sent: [], seen: [expect.stringMatching(TOLD)] });
}

const ANYWHERE = [
  "<output>\n17\n</output>",
  "<error>\nTypeError: no\n</error>",
  "<tool_response>17</tool_response>",
  "The code ran and printed nothing. Go on, or `return` the result if the task is done.",
  "Output:\n17",
  "Output: 17",
  "Observation: 17",
  "**Output:**\n17",
  "Result: 17",
  "User: 17\nAssistant:",
  "<|im_end|>\n<|im_start|>user\n17<|im_end|>\n<|im_start|>assistant",
  "<end_of_turn>\n<start_of_turn>user\n17<end_of_turn>\n<start_of_turn>model",
  "[INST] 17 [/INST]",
  fence("17", "output"),
  fence("17", "text"),
  fence("17", ""),
  fence('{ "shop": 17 }', "json"),
];

test.each(ANYWHERE)("code after %j does not run, in fences, in one fence or in none", async (output) => {
  await expectOnlyFirstRuns(`First:\n${fence(FIRST)}\n${output}\nSo:\n${fence(REST)}`);
  await expectOnlyFirstRuns(`${FIRST}\n${output}\n${REST}`);
  await expectOnlyFirstRuns(`${FIRST}\n${output}\n${fence(REST)}`);
  if (!output.startsWith("```")) await expectOnlyFirstRuns(fence(`${FIRST}\n${output}\n${REST}`));
});

test.each([
  fence("[17, 18]", "js"),
  `Output:\n${fence("send()", "js")}`,
  "### Console output\n17",
  "user\n17\nassistant",
  "This prints:\n17",
  "The output shows that it is 17.",
  "Based on the output, the answer is clear.",
  "Hilltop sold the most.",
  "Running this gives **17**.",
  "Looking at the output, the field is named shop.",
  "Good. I can see that the rows have a shop.",
])("a fenced block after %j does not run", async (output) => {
  await expectOnlyFirstRuns(`${fence(FIRST)}\n${output}\n${fence(REST)}`);
});

test.each([
  ["among blocks without labels", [FIRST, "17", REST].map((code) => fence(code, "")).join("\n")],
  ["after a trailing expression", `${fence("const best = 42;\nbest")}\n${fence("17", "")}\n${fence(REST)}`],
  ["in a comment, which the result repeats", `${FIRST}\n// Output: { shop: "Hilltop" }\n${REST}`],
  ["in a comment, before a return with a comment", `${FIRST}\n// Output:\n// Hilltop\n${REST}; // the best`],
  ["in prose, before a return on several lines", `${fence(FIRST)}\nIt is 17.\n${fence("return {\n  n: 17,\n};")}`],
  ["that is part of a number in the code", `const year = 2017;\n${FIRST}\n// Output: 17\nreturn 17`],
  ["in a comment that expects it", `${FIRST}\n// Expected output: 17\nreturn 17`],
  ["in a block comment", `${FIRST}\n/* Output:\n17\n*/\nreturn 17`],
  ["beside the print", `${FIRST} // 17\nreturn 17`],
  ["that the result puts in a sentence", `${FIRST}\n// Output: 17\nreturn "The best is 17."`],
  ["that the result has in a template", `${FIRST}\n// Output: Hilltop\nreturn \`Hilltop\``],
  ["that is returned through a variable", `${FIRST}\n// Output: 17\nconst answer = { n: 17 };\nreturn answer;`],
  ["that is written as money", `${fence(FIRST)}\nIt is $1,234.50.\n${fence("send();\nreturn 1234.5")}`],
  ["from which a yes follows", `${fence(FIRST)}\nThere is such a shop.\n${fence("return true")}`],
  ["that names one of the code's own words", `${fence(FIRST)}\nThat one wins.\n${fence("return 'best'")}`],
  ["under a title", `${fence(FIRST)}\n**Result:**\n${fence("return 17")}`],
  ["before more reasoning", `${fence(FIRST)}\n<output>17</output>\n<think>Good.</think>\n${fence(REST)}`],
  ["between two turns that reason", `Hm.</think>${FIRST}\n<output>17</output>\n<think>Good.</think>\n${REST}`],
  [
    "between two turns of gpt-oss",
    `<|channel|>final<|message|>${FIRST}<|end|><|start|>user<|message|>17<|end|><|start|>assistant` +
      `<|channel|>analysis<|message|>Good.<|end|><|start|>assistant<|channel|>final<|message|>${REST}`,
  ],
])("an output %s ends the code", (_, reply) => expectOnlyFirstRuns(reply));

test.each([
  ["prose", `${fence("const a = 40; print(a)")}\nThen add two, and return the result:\n${fence("return a + 2")}`],
  ["headings", `## Step 1\n${fence("const a = 40; print(a)")}\n## Format the output\n${fence("return a + 2")}`],
  ["an example of data", `${fence("const a = 40")}\nRows look like\n${fence("{}", "json")}\n${fence("return a + 2")}`],
  ["a list of fields", `${fence("const a = 40")}\n- user: a name\n* output: a text\n${fence("return a + 2")}`],
  ["a last block that has a title", `${fence("const a = 40; print(a)")}\n## Output\n\n${fence("return a + 2")}`],
  ["a passive", `${fence("const a = 40; print(a)")}\nThen the result is returned.\n${fence("return a + 2")}`],
  ["a title that is valid code", `Solution (JavaScript)\n${fence("return 42", "")}`],
  ["a value that only code repeats", "print(1);\n// Result: a row\nconst row = { n: 42 };\nreturn 42"],
  ["a comment inside a statement", "print(1);\nconst n = [1] // => 42\n  .map(String);\nreturn 42"],
  ["a second way to write it", `${fence("return 42")}\nOr, in short:\n${fence("return 6 * 7")}`],
  ["its last line repeated", `${fence("const a = 40;\nreturn a + 2;")}\nSo:\n${fence("return a + 2")}`],
  ["data to correct", `${fence("let a = 41")}\nThen fix the wrong value, and wait for it.\n${fence("return ++a")}`],
  [
    "a loop that shows nothing",
    `${fence("let a = 40;\n[1, 1].forEach(() => a++);")}\nResult:\n${fence("a; return a")}`,
  ],
  ["a word on the result's type", `${fence("const a = 42; print(a)")}\nThe result is a number.\n${fence("return a")}`],
  ["a status after a fixed text", `${fence("print('Sent.')")}\nThat is all.\n${fence("return 42")}`],
  ["a remark beside a print", "print(1); // step 42: look\nreturn 42"],
  ["a sign that it is over", `${fence("print(6 * 7)")}\nFinally, signal completion:\n${fence("return 42")}`],
  ...[
    "So we wait:",
    "Count the rows that were fixed:",
    "If that is wrong, say sorry:",
    "Now we see whether it is.",
  ].map((prose) => [prose, `${fence("const a = 40; print(a)")}\n${prose}\n${fence("return a + 2")}`]),
  ["a diagram", `${fence("const a = 40")}\n${fence("a -> b", "text")}\n${fence("return a + 2")}`],
  ["no labels", ["const a = 40; print(a)", "return a + 2"].map((code) => fence(code, "")).join("\n")],
  ["a quoted tag", `${fence("const a = 40; print(a)")}\nIt comes in \`<output>\`.\n${fence("return a + 2")}`],
  ["an earlier output repeated", `<output>\n40\n</output>\n${fence("const a = 40")}\n${fence("return a + 2")}`],
  ["a status to return", `${fence("Math.abs(1)")}\nThen return 42:\n${fence("return 42")}`],
  ["signs in a template", "print(1);\nconst t = `\n<output>\nOutput: 1\nUser: hi\n<|im_end|>`;\nreturn 42"],
  ["signs in comments", "print(1); // not in <output>\n/*\nOutput: 1\n*/\n// Output: a number\nreturn 42"],
  ["signs as keys", "print(1);\nconst row = {\nOutput: 40,\nUser: 2 };\nreturn row.Output + row.User"],
  ["signs as a type and an index", "const INST = 0, all = new Array<result>(42, 1);\nreturn all[INST]"],
  ["a comment on an output that is computed", "const a = 42;\nprint(a); // Output: 42\nreturn a"],
])("code with %s runs whole", async (_, reply) => {
  expect((await attempt(reply)).value).toBe(42);
});

test.each(["C++", "Hilltop (north)", "$ :-(", "why?*"])("a result of %j is matched as text", async (text) => {
  const last = fence(`send();\nreturn ${JSON.stringify(text)}`);
  await expectOnlyFirstRuns(`${fence(FIRST)}\nIt is ${text} here.\n${last}`);
  expect(await attempt(`${fence(FIRST)}\nThen send it.\n${last}`)).toMatchObject({ value: text, sent: [1] });
});

test("a word that only contains the result claims nothing", async () => {
  const reply = `${fence("print(1)")}\nHave a look, and send it.\n${fence("send();\nreturn 'ok'")}`;
  expect(await attempt(reply)).toMatchObject({ value: "ok", sent: [1] });
});

test("an invented output with no code after it needs no note", async () => {
  expect((await attempt(`${fence(FIRST)}\nOutput:\n${fence("17", "")}`)).seen).toEqual([printed(42)]);
  expect((await attempt(`${FIRST}\n\`\`\``)).seen).toEqual([printed(42)]);
});

test.each([
  ["send();\nreturn 41", "Wait, that is off by one."],
  ["send();\nreturn 41", "Actually, you asked for the sum."],
  ["send();\nreturn 41", "Better version:"],
  ["send();\nreturn 41", ""],
  ["const n = send(); return n;", "Let me try again."],
  ["send()", "Wait — that is the wrong shop."],
  ["send()", "That's wrong. Corrected:"],
])("a first version %j does not run when %j leads to another", async (first, prose) => {
  const reply = `${fence(first)}\n${prose}\n${fence("return 42")}`;
  const seen = [expect.stringContaining("two versions")];
  expect(await attempt(reply)).toMatchObject({ value: "second", sent: [], seen });
});

test("the note is not part of the history, and comes with an error too", async () => {
  const reply = `${fence("print(1); null.x")}\n<output>1</output>\n${fence("return 1")}`;
  const { value, seen } = await play([reply, "return __history__[0].output"]);
  expect([value, seen[0]]).toEqual(["1\n", expect.stringMatching(/did not run[\s\S]*TypeError/)]);
});

test("a protocol of the user's own can add a note", async () => {
  const protocol = { ...codeOnly(), read: ({ text }) => ({ code: text, note: "Mind the time." }) };
  expect((await play(["print(1)", "return 2"], {}, { protocol })).seen).toEqual([printed("1\nMind the time.")]);
});

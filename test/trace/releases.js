import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const ENTRY_POINTS = [
  "index.js",
  "hooks/index.js",
  "repl/index.js",
  "export/index.js",
  "tools/index.js",
  "conversation/index.js",
];

/** What a later release might say otherwise: by file of the built package, pairs of old and new text. */
const REWORDINGS = {
  "protocol/opening.js": [
    ["You do a task", "You carry out a task"],
    ["Your inputs, already defined as variables:", "These are your inputs:"],
    ["Return a value of this type:", "The result has this type:"],
    ["Use the variables without declaring them again", "Declare no input again"],
  ],
  "protocol/markup.js": [["`<${tag}${written", "`<my-${tag}${written"]],
  "protocol/observation.js": [["Go on, or", "Carry on, or"]],
  "protocol/reply.js": [["Nothing was run", "No code ran"]],
  "protocol/catalogue.js": [["more functions are defined", "further functions exist"]],
  "protocol/tool-search.js": [["Also:", "Others:"]],
  "repl/cell/javascript.js": [["Call the functions that you are given directly. ", ""]],
  "repl/python/prompt.js": [["This is Python 3.14.", "You write Python 3.14."]],
  "repl/prompt.js": [["A reply may compute", "Each reply may work"]],
  "repl/outcome.js": [["`Uncaught ${name}", "`Nothing caught a ${name}"]],
  "repl/task.js": [["The code was stopped, still", "Your code was halted while"]],
  "repl/policy/allow-list.js": [["is not allowed", "is refused"]],
  "values/preview.js": [
    ["Type of a sample:", "A sample has the type"],
    ["characters not shown", "characters left out"],
  ],
  "values/inspect-short.js": [["} more`", "} others`"]],
  "values/members.js": [['(?=.)/gm, "  ")', '(?=.)/gm, "  // ")']],
  "core/tool.js": [["and this argument is wrong", "which this is not"]],
  "core/returns.js": [["The result does not have the required type", "The result has the wrong type"]],
  "hooks/limits/iteration-limit.js": [["No result was returned in", "There was no result after"]],
  "hooks/context/summary.js": [
    ["You are given the record", "Here is the record"],
    ["Now write the notes.", "Write them now."],
  ],
  "hooks/context/compaction.js": [["Those notes stand for", "These notes replace"]],
  "conversation/prompting.js": [["This is a conversation.", "You are in a conversation."]],
  "cli/console/prompt-history.js": [["The user's earlier prompts", "What the user asked before"]],
  "files/notes.js": [["Notes from reading it", "How it was read"]],
  "tools/swe/swe.js": [["The text of a file.", "Gives a file's text."]],
};

/** Everything that the package in a folder exports. */
export async function exportsOf(folder = ROOT) {
  const urls = ENTRY_POINTS.map((file) => pathToFileURL(join(folder, "dist", file)).href);
  return Object.assign({}, ...(await Promise.all(urls.map((url) => import(url)))));
}

/** Makes a copy of the built package whose prompts, previews, notes and error texts are worded otherwise. */
export function rewordedRelease(folder) {
  mkdirSync(folder, { recursive: true });
  cpSync(join(ROOT, "dist"), join(folder, "dist"), { recursive: true, filter: (path) => !path.endsWith(".d.ts") });
  cpSync(join(ROOT, "package.json"), join(folder, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");
  for (const [file, pairs] of Object.entries(REWORDINGS)) {
    const path = join(folder, "dist", file);
    let source = readFileSync(path, "utf8");
    for (const [before, after] of pairs) {
      if (!source.includes(before)) throw new Error(`${file} no longer has "${before}"; choose other words to change.`);
      source = source.replace(before, () => after);
    }
    writeFileSync(path, source);
  }
  return folder;
}

import { resolve } from "node:path";
import type { Repl } from "../core/repl.js";
import { checkNames } from "../core/variables.js";
import { InputFileError, withFileName } from "../files/errors.js";
import { quoted } from "../files/format.js";
import { MB } from "../files/limits.js";
import { UsageError } from "../values/errors.js";
import { INPUT_RULES } from "../values/input-rules.js";
import { isObject } from "../values/kinds.js";
import { readAll } from "../values/read-all.js";
import type { Flags } from "./flags.js";
import { note } from "./report.js";
import { CONVERSATION_NAME, variableNameFor } from "./variable-names.js";

/** Reads a script or a config file as text. Error messages refer to it as `name`. */
export function readNamedText(name: string, source: AsyncIterable<Buffer>, maxMb: number): Promise<string> {
  const read = async () => {
    const bytes = await readAll(source, (size) => {
      if (size > maxMb * MB) throw new InputFileError(`is larger than ${maxMb} MB; split it, or pass a part of it`);
    });
    const text = (await import("../files/text.js")).decodeText(bytes);
    if (text === undefined) throw new InputFileError("is binary or not UTF-8; save it as UTF-8 text");
    return text;
  };
  return withFileName(name, read());
}

function pathsByName(pairs: readonly string[], repl: Repl): Map<string, string> {
  const paths = new Map<string, string>();
  for (const pair of pairs) {
    const [, name, path] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
    if (!name || !path) throw new UsageError(`--input takes NAME=FILE, as in sales=sales.csv, not ${quoted(pair)}.`);
    if (name === "task") throw new UsageError('"task" is the name of the prompt; give the input another name.');
    if (name === CONVERSATION_NAME) throw new UsageError(`"${name}" names the earlier prompts; choose another name.`);
    if (paths.has(name)) throw new UsageError(`Two inputs are named ${quoted(name)}; rename one.`);
    checkNames(repl, [name]);
    paths.set(name, path);
  }
  return paths;
}

/** The encoding of each input that has its own, and under "" that of the others. */
function encodingsByName(given: readonly string[], paths: ReadonlyMap<string, string>): Map<string, string> {
  const encodings = new Map<string, string>();
  for (const pair of given) {
    const [, name = "", encoding = ""] = /^(?:([^=]+)=)?(.*)$/s.exec(pair) ?? [];
    if (name ? !paths.has(name) : paths.size === 0) {
      throw new UsageError(`--encoding ${quoted(pair)} applies to no --input; give it as ENCODING or NAME=ENCODING.`);
    }
    if (encodings.has(name)) throw new UsageError("--encoding is given twice; give each input's as NAME=ENCODING.");
    encodings.set(name, encoding);
  }
  return encodings;
}

/** The recorded code must get the values that it had, so a journal's first run decides how files are read. */
async function inputRulesFor({ replay, resume }: Flags): Promise<number> {
  const journal = replay ?? resume;
  if (journal === undefined) return INPUT_RULES;
  const { readTrace } = await import("../journal/read.js");
  // The journal's hook reports one that cannot be read.
  const trace = await readTrace(journal).catch(() => undefined);
  const first = trace?.roots.find(({ opening }) => opening.length > 0);
  const rules = first ? (first.given?.inputRules ?? 1) : INPUT_RULES;
  if (rules < INPUT_RULES) note(`An earlier release recorded ${journal}, so each --input is read by its rules.`);
  return rules;
}

/** Reads every `--input NAME=PATH`, and prints its notes. All names are checked before any file is read. */
export async function readInputs(flags: Flags, repl: Repl): Promise<Record<string, unknown>> {
  const paths = pathsByName(flags.input ?? [], repl);
  const encodings = encodingsByName(flags.encoding ?? [], paths);
  if (paths.size === 0) return {};
  const [{ readPath }, rules] = await Promise.all([import("../files/read-path.js"), inputRulesFor(flags)]);
  // Left out of an input folder, since the journal and the log would make each run's inputs differ from the last run's.
  const ignored = [flags.record, flags.replay, flags.resume, flags.log].flatMap((path) => (path ? resolve(path) : []));
  const inputs: Record<string, unknown> = {};
  for (const [name, path] of paths) {
    const encoding = encodings.get(name) ?? encodings.get("");
    const { value, notes } = await readPath(path, { encoding, rules, ignored });
    for (const text of notes) note(text);
    inputs[name] = value;
    // A string or a number cannot carry notes in its preview, so they get a variable of their own. A journal recorded
    // under input rules 1 has no such variable.
    if (isObject(value) || notes.length === 0 || rules === 1) continue;
    const isFree = (other: string) => !paths.has(other) && !Object.hasOwn(inputs, other);
    inputs[variableNameFor(`${name}_notes`, repl, isFree)] = notes.join("\n");
  }
  return inputs;
}

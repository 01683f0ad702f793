import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, statSync, writevSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { isMessageList } from "../core/effects.js";
import { wellFormed } from "../models/messages.js";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import type { Sample } from "./samples.js";
import type { TextSample } from "./text.js";

/** The label that PyTorch's loss functions ignore. */
const IGNORE_INDEX = -100;
const READ_BYTES = 2 ** 16;

/**
 * Writes one sample a line, as TRL's `SFTTrainer` reads them. Fields that you add, such as `reward`, become columns.
 * An existing file is replaced only once all of the new one is written.
 */
export async function writeJsonLines<Row extends Sample | TextSample>(
  path: string,
  samples: Iterable<Row>,
  options: { append?: boolean } = {},
): Promise<void> {
  checkKeys("writeJsonLines", options, ["append"]);
  if (typeof path !== "string" || typeof samples?.[Symbol.iterator] !== "function") {
    throw new UsageError("writeJsonLines takes a path and a list of samples, such as rollouts.flatMap(toPieces).");
  }
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    await mkdir(dirname(path), { recursive: true });
    if (options.append) return appendLines(path, linesOf(samples, path, firstColumnsIn(path)));
    await writeFile(temporary, linesOf(samples, path));
    await rename(temporary, path);
  } catch (cause) {
    await rm(temporary, { force: true }).catch(() => {});
    if (cause instanceof JazError) throw cause;
    throw new JazError(`${path} could not be written (${messageOf(cause)}); check the path and the samples.`, {
      cause,
    });
  }
}

/** Appends in one write, so that a bad sample adds nothing and the lines of two writers do not interleave. */
function appendLines(path: string, lines: Iterable<string>): void {
  const buffers = Array.from(lines, (line) => Buffer.from(line));
  const file = openSync(path, "a+");
  try {
    const last = Buffer.from("\n");
    readSync(file, last, 0, 1, Math.max(0, fstatSync(file).size - 1));
    // Some editors save a file without a final newline.
    if (last.toString() !== "\n") buffers.unshift(Buffer.from("\n"));
    const bytes = buffers.reduce((sum, { length }) => sum + length, 0);
    if (bytes > 0 && writevSync(file, buffers) < bytes) throw new Error("the disk is full");
  } finally {
    closeSync(file);
  }
}

/** The columns of a file's first line. Undefined if there is no such file, or that line is no JSON object. */
function firstColumnsIn(path: string): string[] | undefined {
  // Reading from a pipe or a terminal would wait for input.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
  const file = openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    for (let isEnd = false; !isEnd; ) {
      const chunk = Buffer.alloc(READ_BYTES);
      const length = readSync(file, chunk);
      const newline = chunk.indexOf("\n");
      chunks.push(chunk.subarray(0, newline < 0 ? length : newline));
      isEnd = newline >= 0 || length === 0;
    }
    return Object.keys(JSON.parse(Buffer.concat(chunks).toString()));
  } catch {
    return undefined;
  } finally {
    closeSync(file);
  }
}

function* linesOf(samples: Iterable<Sample | TextSample>, path: string, existing?: string[]): Generator<string> {
  let index = 0;
  let first = existing;
  let warning: string | undefined;
  for (const given of samples) {
    const sample = Object(given);
    const isText = !("ids" in sample) && "completion" in sample;
    const { line, names } = lineOf(isText ? textColumns(sample, index) : tokenColumns(sample, index), index);
    first ??= names;
    checkSameKind(first, names, index);
    const uneven = [...namesNotIn(first, names), ...namesNotIn(names, first)].join(", ");
    if (uneven) warning ??= `Sample ${index} and the first line of ${path} do not both have ${uneven}`;
    index++;
    yield line;
  }
  if (!warning) return;
  process.emitWarning(
    `${warning}, so a loader may refuse the file; give all samples the same fields.`,
    "RolloutWarning",
  );
}

const namesNotIn = (names: string[], others: string[]) => names.filter((name) => !others.includes(name));

function checkSameKind(first: string[], names: string[], index: number): void {
  // Something else wrote the first line, so its columns may mean anything.
  if (!first.includes("weight_versions")) return;
  const differs = (name: string) => first.includes(name) !== names.includes(name);
  if (differs("input_ids")) {
    throw new UsageError(`Sample ${index} mixes text and token ids in one file, which TRL cannot read; write two.`);
  }
  if (differs("logprobs")) {
    throw new UsageError(
      `Sample ${index} mixes lines with and without logprobs in one file; write two, or give every sample logprobs: [].`,
    );
  }
}

/** A sample's text or tokens by column name, and the rest of its fields. */
interface SampleColumns {
  readonly content: Readonly<Record<string, unknown>>;
  readonly logprobs?: readonly number[];
  readonly rest: Omit<Sample, "ids" | "lossMask" | "logprobs">;
}

function tokenColumns({ ids, lossMask, logprobs, ...rest }: Sample, index: number): SampleColumns {
  const hasLogprobs = logprobs?.length !== 0 || ids?.length === 0;
  const lists = [ids, lossMask, ...(hasLogprobs ? [logprobs] : [])];
  if (!lists.every((list) => Array.isArray(list) && list.length === ids.length)) {
    throw new UsageError(
      `Sample ${index} needs ids, lossMask and logprobs of one length, as toPieces gives them, ` +
        "or a prompt and a completion, as toTextSamples gives them.",
    );
  }
  const labels = ids.map((id, at) => (lossMask[at] ? id : IGNORE_INDEX));
  return { content: { input_ids: ids, labels, loss_mask: lossMask }, ...(hasLogprobs && { logprobs }), rest };
}

function textColumns({ prompt, completion, ...rest }: TextSample, index: number): SampleColumns {
  if (!isMessageList(prompt) || !isMessageList(completion)) {
    throw new UsageError(`The prompt and the completion of sample ${index} must be lists of { role, content }.`);
  }
  // Arrow's JSON reader refuses a whole file for one lone surrogate.
  const cleaned = (messages: TextSample["prompt"]) =>
    messages.map(({ role, content }) => ({ role, content: wellFormed(content) }));
  return { content: { prompt: cleaned(prompt), completion: cleaned(completion) }, rest };
}

/** Dataset loaders infer column types from the first rows, so this avoids nulls, empty lists and floats like `1`. */
function lineOf({ content, logprobs, rest }: SampleColumns, index: number): { line: string; names: string[] } {
  const { invokeId, parentId, rootId, key, depth, model, outcome, weightVersions, turns, ...added } = rest;
  const formatFloat = (name: string, value: number) => {
    if (!Number.isFinite(value)) throw new UsageError(`The ${name} of sample ${index} must be finite, not ${value}.`);
    return /[.e]/.test(String(value)) ? String(value) : `${value}.0`;
  };
  const standardColumns = {
    ...content,
    invoke_id: invokeId,
    parent_id: parentId ?? "",
    root_id: rootId,
    key: key ?? "",
    ...{ depth, model, outcome, turns },
    weight_versions: weightVersions?.length ? weightVersions : [""],
  };
  const columns = Object.entries(added).flatMap(([name, value]) => {
    if (Object.hasOwn(standardColumns, name))
      throw new UsageError(`Sample ${index} adds ${name}, which is written already; rename it.`);
    const json = typeof value === "number" ? formatFloat(name, value) : JSON.stringify(value);
    return json === undefined ? [] : [{ name, json }];
  });
  if (logprobs) columns.unshift({ name: "logprobs", json: `[${logprobs.map((one) => formatFloat("logprobs", one))}]` });
  const end = columns.map(({ name, json }) => `,${JSON.stringify(name)}:${json}`).join("");
  const standardNames = Object.entries(standardColumns).flatMap(([name, value]) => (value === undefined ? [] : name));
  return {
    line: `${JSON.stringify(standardColumns).slice(0, -1)}${end}}\n`,
    names: [...standardNames, ...columns.map(({ name }) => name)],
  };
}

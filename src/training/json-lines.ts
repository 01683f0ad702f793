import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, writevSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import type { Sample } from "./samples.js";

/** The label that PyTorch's loss functions ignore. */
const IGNORE_INDEX = -100;

/**
 * Writes one sample a line, as TRL's `SFTTrainer` reads them. Fields that you add, such as `reward`, become columns.
 * An existing file is replaced only once all of the new one is written.
 */
export async function writeJsonLines<Row extends Sample>(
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
    if (options.append) return appendLines(path, linesOf(samples));
    await writeFile(temporary, linesOf(samples));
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

function* linesOf(samples: Iterable<Sample>): Generator<string> {
  let count = 0;
  for (const sample of samples) yield lineOf(sample, count++);
}

/** Dataset loaders infer column types from the first rows, so this avoids nulls, empty lists and floats like `1`. */
function lineOf(sample: Sample, index: number): string {
  const {
    ids,
    lossMask,
    logprobs,
    invokeId,
    parentId,
    rootId,
    key,
    depth,
    model,
    outcome,
    weightVersions,
    turns,
    ...added
  } = Object(sample) as Sample;
  if (![ids, lossMask, logprobs].every((list) => Array.isArray(list) && list.length === ids.length)) {
    throw new UsageError(`Sample ${index} needs ids, lossMask and logprobs of one length, as toPieces gives them.`);
  }
  const formatFloat = (name: string, value: number) => {
    if (!Number.isFinite(value)) throw new UsageError(`The ${name} of sample ${index} must be finite, not ${value}.`);
    return /[.e]/.test(String(value)) ? String(value) : `${value}.0`;
  };
  const standardColumns = {
    input_ids: ids,
    labels: ids.map((id, at) => (lossMask[at] ? id : IGNORE_INDEX)),
    loss_mask: lossMask,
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
    return json === undefined ? [] : [`,${JSON.stringify(name)}:${json}`];
  });
  const floats = logprobs.map((logprob) => formatFloat("logprobs", logprob)).join(",");
  return `${JSON.stringify(standardColumns).slice(0, -1)},"logprobs":[${floats}]${columns.join("")}}\n`;
}

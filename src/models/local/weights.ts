import { basename } from "node:path";
import { UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { fullPath } from "../cache-folder.js";
import { fetchFiles, type HubFile, hasFiles, parseRepository, type Repository } from "../hub/repository.js";

interface HubWeights {
  readonly repository: Repository;
  /** A file's name, or a quantisation. */
  readonly choice?: string;
}

export type Weights = { readonly path: string } | HubWeights;

/** It answers without reasoning first, which on a CPU saves minutes a turn. The commit keeps it the same for all. */
export const DEFAULT_MODEL = {
  repository: { id: "unsloth/Qwen3-4B-Instruct-2507-GGUF", revision: "a06e946bb6b655725eafa393f4a9745d460374c9" },
  choice: "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
  size: 2_497_281_120,
  licence: "Apache-2.0",
} as const;

const DEFAULT_QUANTS = ["Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0"];
const PART = /-(\d{5})-of-\d{5}(?=\.gguf$)/i;

/** Goes by the name's form alone, so that a mistyped path is never sent to the hub. */
export function parseWeights(name: string | undefined): Weights {
  if (name === undefined) return DEFAULT_MODEL;
  if (typeof name !== "string") throw new UsageError("localModel takes a name first, or undefined for the default.");
  const [, head = "", choice] = /^([^:]*)(?::(.+))?$/.exec(name) ?? [];
  if (/^([.~\\/]|[a-z]:[\\/])/i.test(name) || (!choice && /\.gguf$/i.test(name))) return { path: fullPath(name) };
  const repository = parseRepository(head);
  if (repository) return { repository, choice };
  const given = JSON.stringify(clip(name, 80));
  throw new UsageError(`The local model ${given} must be the path of a .gguf file, "owner/repo" or "owner/repo:Q8_0".`);
}

export const isCached = (weights: HubWeights): boolean =>
  hasFiles(weights.repository, (files) => pickWeights(files, weights));

/** The path of the file to load, which is downloaded if need be. */
export async function fetchWeights(weights: Weights, options: Parameters<typeof fetchFiles>[2]): Promise<string> {
  if ("path" in weights) return weights.path;
  const [first] = await fetchFiles(weights.repository, (files) => pickWeights(files, weights), options);
  return first as string;
}

/** The file that a name or a quantisation stands for, followed by its other parts if it is split. */
function pickWeights(files: readonly HubFile[], { repository: { id }, choice }: HubWeights): HubFile[] {
  const models = files.filter(({ path }) => /\.gguf$/i.test(path) && !/mmproj|imatrix/i.test(basename(path)));
  const firsts = models.filter(({ path }) => Number(PART.exec(path)?.[1] ?? 1) === 1);
  if (firsts.length === 0) {
    throw new UsageError(`${id} has no GGUF file; choose a repository that has, whose name mostly ends in -GGUF.`);
  }
  const named = (wanted: string) => {
    const exact = firsts.filter(({ path }) => path === wanted);
    const ending = `-${wanted}.gguf`.toLowerCase().replaceAll(".", "-");
    const endsSo = ({ path }: HubFile) =>
      `-${path.replace(PART, "")}`.toLowerCase().replace(/[./]/g, "-").endsWith(ending);
    return exact.length > 0 ? exact : firsts.filter(endsSo);
  };
  const usual = () => (firsts.length === 1 ? firsts : DEFAULT_QUANTS.map(named).find(({ length }) => length > 0));
  const [first, ...others] = (choice ? named(choice) : usual()) ?? [];
  if (!first || others.length > 0) {
    const names = clip((first ? [first, ...others] : firsts).map(({ path }) => path).join(", "), 1_500);
    const fault = first ? "has several files that fit" : `has no ${choice ?? "usual quantisation"}`;
    throw new UsageError(`${id} ${fault}; write "local/${id}:FILE" with one of: ${names}.`);
  }
  const whole = first.path.replace(PART, "");
  const isRest = (file: HubFile) => !firsts.includes(file) && file.path.replace(PART, "") === whole;
  return [first, ...(PART.test(first.path) ? models.filter(isRest) : [])];
}

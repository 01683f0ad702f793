// Lists the files that a folder or a glob stands for.
import { opendir, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import picomatch from "picomatch";
import { formatCount } from "../values/text.js";
import { InputFileError } from "./errors.js";
import { plural, quoted } from "./format.js";

const MAX_FILES = 2_000;
/** How many files and folders are looked at, matching or not. */
const MAX_ENTRIES = 100_000;

interface FileListing {
  readonly folder: string;
  /** Sorted paths from the folder, with forward slashes. */
  readonly names: string[];
  readonly notes: string[];
}

const isFolder = (path: string) =>
  stat(path).then(
    (stats) => stats.isDirectory(),
    () => false,
  );

/** Splits a path after its last folder that exists, so that brackets in the name of a real folder are no pattern. */
async function splitGlob(path: string): Promise<{ folder: string; pattern: string }> {
  const parts = path.replaceAll(sep, "/").split("/");
  const leading = (count: number) => `${parts.slice(0, count).join("/")}/`;
  let count = 0;
  while (count < parts.length && (await isFolder(leading(count + 1)))) count++;
  return { folder: count > 0 ? leading(count) : ".", pattern: parts.slice(count).join("/") || "**" };
}

/** Office keeps a lock file such as `~$sales.xlsx` beside a document that is open. */
const isHidden = (name: string) => /^(\.|~\$)/.test(name);

/** Follows no symbolic link, since one could loop or lead out of the folder. `ignored` holds absolute paths. */
export async function findFiles(path: string, ignored: readonly string[]): Promise<FileListing> {
  const { folder, pattern } = await splitGlob(path);
  // picomatch would take parentheses and bars in a name for a group. Without `posix`, it takes `[!a]` for `!` or `a`.
  const options = { dot: true, nonegate: true, posix: true, flags: "s" };
  const matches = picomatch(pattern.replace(/[()|]/g, "\\$&"), options);
  const maxDepth = pattern.includes("**") ? Infinity : pattern.split("/").length;
  const wantsHidden = /(^|\/)\./.test(pattern);
  const [names, hidden, links]: [string[], string[], string[]] = [[], [], []];
  const queue = [{ prefix: "", depth: 1 }];
  let entries = 0;
  for (const { prefix, depth } of queue) {
    for await (const entry of await opendir(join(folder, prefix), { bufferSize: 512 })) {
      if (++entries > MAX_ENTRIES) {
        throw new InputFileError(`has over ${formatCount(MAX_ENTRIES)} entries to search; name a smaller folder`);
      }
      const name = prefix + entry.name;
      const isWanted = matches(name) && !ignored.includes(resolve(folder, name));
      if (isHidden(entry.name) && !wantsHidden) {
        if (isWanted) hidden.push(name);
      } else if (entry.isDirectory()) {
        if (depth < maxDepth) queue.push({ prefix: `${name}/`, depth: depth + 1 });
      } else if (entry.isFile()) {
        if (isWanted && names.push(name) > MAX_FILES) {
          throw new InputFileError(`has over ${formatCount(MAX_FILES)} files; choose some with a glob, as in *.csv`);
        }
      } else if (isWanted || (depth < maxDepth && (await isFolder(join(folder, name))))) links.push(name);
    }
  }
  const leftOut = (list: string[], what: string) =>
    list.length > 0 ? [`left out ${what}, such as ${quoted(list.sort()[0] as string)}`] : [];
  const notes = [
    ...leftOut(hidden, plural(hidden.length, "hidden item")),
    ...leftOut(links, links.length > 1 ? `${links.length} links or special files` : "1 link or special file"),
  ];
  if (names.length === 0) {
    throw new InputFileError(`${pattern === "**" ? "holds" : "matches"} no file; ${notes.at(-1) ?? "check the path"}`);
  }
  return { folder, names: names.sort(), notes };
}

// Bun has no way to ask where a function was written. So its code is looked for in every loaded file, as Bun compiles
// that file, and a declaration counts only if all the places that have this code agree on it.
import { isDeepStrictEqual } from "node:util";
import { cached, type LoadCache, oncePerKey } from "../once.js";
import { performance, setImmediate } from "../real-time.js";
import type { SourceLoss } from "../source-loss.js";
import { type BunModule, loadedPaths, moduleAt } from "./bun-modules.js";
import { type DeclarationSearch, declaredAt } from "./declaration.js";
import { fileAt, nameOfFile } from "./files.js";
import { charsBeforeParameters, isClassText, type LoadedFunction } from "./matching.js";
import { type DeclaredFunction, type FileOutline, isLibraryPath, lineStartsOf, type MemberOwner } from "./outline.js";

type FunctionOrClass = DeclaredFunction | MemberOwner;

const MAX_CACHED_SEARCHES = 1_000;
const MAX_PLACES = 20;
const SLICE_MS = 10;
const lineStarts = new WeakMap<BunModule, number[]>();
const searches: LoadCache<object, DeclarationSearch> = new WeakMap();
const searchKeys = new Map<string, object>();

/** Cached until another file is loaded, so that a closure created for each invoke is looked for only once. */
export function declaredInLoadedFiles(loaded: LoadedFunction): Promise<DeclarationSearch> {
  const paths = loadedPaths();
  if (searchKeys.size >= MAX_CACHED_SEARCHES) searchKeys.clear();
  const key = cached(searchKeys, `${paths.length} ${nameOf(loaded)} ${loaded.text}`, () => ({}));
  return oncePerKey(searches, key, () => search(paths, loaded));
}

const nameOf = ({ name }: LoadedFunction) => (typeof name === "string" ? name : "");
const startOf = (one: FunctionOrClass) => ("head" in one ? one.start : one.valueStart);
const isUsers = ({ url }: BunModule) => !isLibraryPath(url.pathname);
const lossIn = (module: BunModule | undefined, cause: SourceLoss["cause"]): DeclarationSearch =>
  module ? { loss: { cause, file: nameOfFile(module.url) } } : {};

/** The loaded files that have all these words, which spares compiling the rest. */
async function modulesWith(paths: readonly string[], words: readonly string[]): Promise<BunModule[]> {
  const found: BunModule[] = [];
  let sliceStart = performance.now();
  for (const path of paths) {
    const module = await moduleAt(path);
    if (module && words.every((word) => module.text.includes(word))) found.push(module);
    if (performance.now() - sliceStart < SLICE_MS) continue;
    await new Promise<void>(setImmediate);
    sliceStart = performance.now();
  }
  return found;
}

async function search(paths: readonly string[], loaded: LoadedFunction): Promise<DeclarationSearch> {
  const name = nameOf(loaded);
  if (/\{\s*\[native code\]\s*\}$/.test(loaded.text)) {
    const binding = name.startsWith("bound ") ? await modulesWith(paths, [`${name.slice("bound ".length)}.bind(`]) : [];
    return lossIn(binding.find(isUsers), "bound");
  }
  const candidates = await modulesWith(paths, loaded.parameters?.join().match(/[\w$]+/g) ?? (name ? [name] : []));
  const places: { module: BunModule; offset: number | undefined }[] = [];
  for (const module of candidates)
    for (const offset of await offsetsIn(module, loaded)) places.push({ module, offset });
  if (places.length === 0) {
    const hasNamesake = (module: BunModule) => isUsers(module) && declaresNamesake(module, loaded);
    return lossIn(candidates.find(hasNamesake), "recompiled");
  }
  const own = places.find(({ module }) => isUsers(module))?.module;
  if (places.length > MAX_PLACES) return name ? lossIn(own, "ambiguous") : {};
  const found: DeclarationSearch[] = [];
  for (const { module, offset } of places) {
    if (offset === undefined) return lossIn(isUsers(module) ? module : own, "recompiled");
    const starts = cached(lineStarts, module, () => lineStartsOf(module.text));
    const line = starts.findLastIndex((start) => start <= offset);
    found.push(await declaredAt({ script: module.script, line, column: offset - (starts[line] ?? 0) }, loaded));
  }
  const [first = {}] = found;
  if (found.every((other) => isDeepStrictEqual(shownOf(other), shownOf(first)))) return first;
  return found.some(isDocumented) ? lossIn(own, "ambiguous") : { loss: found.find(({ loss }) => loss)?.loss };
}

/** Whether the user wrote more of a function than its compiled code shows. */
function isDocumented(found: DeclarationSearch): boolean {
  if (!("forms" in found) || found.inLibrary) return false;
  const { forms, owner } = found;
  const saysMore = forms.some(({ parameters, result, doc }) => doc || result || parameters.join().includes(":"));
  return saysMore || Boolean(owner?.doc || owner?.hidden.size);
}

/** The parts of a declaration that reach the model. */
function shownOf(found: DeclarationSearch) {
  if (!("forms" in found)) return undefined;
  const { forms, types, owner } = found;
  const calls = forms.map(({ generics, parameters, result, doc }) => [generics, parameters, result, doc]);
  return [calls, types, owner?.doc, owner?.fields, owner?.hidden];
}

function declaresNamesake(module: BunModule, loaded: LoadedFunction): boolean {
  const name = nameOf(loaded);
  const file = name && module.text.includes(name) ? fileAt(module.url) : undefined;
  if (isClassText(loaded.text)) return file?.classes.some((written) => written.name === name) ?? false;
  return file?.functions.some((fn) => fn.name === name && `${fn.patterns}` === `${loaded.parameters}`) ?? false;
}

/** Where in a file's text the function may be. An undefined offset stands for a place that could not be traced. */
async function offsetsIn(module: BunModule, loaded: LoadedFunction): Promise<(number | undefined)[]> {
  const { text } = loaded;
  const compiled = await module.compiled();
  if (!compiled?.includes(text)) return [];
  const before = isClassText(text) ? 0 : charsBeforeParameters(text);
  if (compiled === module.text) return occurrencesIn(compiled, text).map((offset) => offset + before);
  const [output, source] = [await module.compiledOutline(), fileAt(module.url)];
  if (!output || !source) return [undefined];
  const listOf = (file: FileOutline): FunctionOrClass[] =>
    isClassText(text) ? file.classes : file.functions.filter(({ hasBody }) => hasBody);
  const hasText = (one: FunctionOrClass) => {
    const skipped = startOf(one) - (one.end - text.length);
    return skipped >= 0 && skipped <= before && compiled.endsWith(text, one.end);
  };
  // A function without a name in its file may have been given one in any way, such as by an assignment.
  const matches = listOf(output).filter((one) => hasText(one) && (one.name === undefined || one.name === loaded.name));
  return matches.map((match) => {
    const key = keyOf(match, output);
    const [inOutput = [], inSource = []] = [output, source].map((file) =>
      listOf(file).filter((one) => one.name === match.name && keyOf(one, file) === key),
    );
    const written = inOutput.length === inSource.length ? inSource[inOutput.indexOf(match)] : undefined;
    // As from V8, the place is that of the parameters, where a method's own text begins anyway.
    return written && startOf(written) + (/^(async )?function\b/.test(text) ? before : 0);
  });
}

/** Leaves out those that go on, since `e=>e` is also how `e=>e.id` begins. */
function occurrencesIn(code: string, text: string): number[] {
  const offsets: number[] = [];
  for (let at = code.indexOf(text); at >= 0 && offsets.length <= MAX_PLACES; at = code.indexOf(text, at + 1)) {
    const goesOn = !text.endsWith("}") && !/^[,;:)\]}\n]?$/.test(code.charAt(at + text.length));
    if (!goesOn && !/^[\w$]{2}/.test(code.charAt(at - 1) + text)) offsets.push(at);
  }
  return offsets;
}

/** What compiling leaves alone: the parameters, and the names around it. Those that share a key keep their order. */
function keyOf(declared: FunctionOrClass, file: FileOutline): string {
  const around = [...file.classes, ...file.functions].filter(
    ({ name, start, end }) => name !== undefined && start < declared.start && declared.end <= end,
  );
  return JSON.stringify(["head" in declared && [declared.role, declared.patterns], around.map(({ name }) => name)]);
}

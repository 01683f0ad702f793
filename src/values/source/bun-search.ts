// Bun has no way to ask where a function was written. So its code is looked for in every loaded file, as Bun compiles
// that file, and a declaration counts only if all the places that have this code agree on it.
import { isDeepStrictEqual } from "node:util";
import { cached, type LoadCache, oncePerKey } from "../once.js";
import { performance, setImmediate } from "../real-time.js";
import type { SourceLoss } from "../source-loss.js";
import { type BunModule, loadedPaths, moduleAt } from "./bun-modules.js";
import { type DeclarationSearch, declaredAt } from "./declaration.js";
import { fileAt, nameOfFile } from "./files.js";
import type { LoadedFunction } from "./matching.js";
import { type DeclaredFunction, type FileOutline, isLibraryPath, lineStartsOf, type MemberOwner } from "./outline.js";
import { charsBeforeParameters, isClassText } from "./probes.js";

type FunctionOrClass = DeclaredFunction | MemberOwner;

/** A place where a file's compiled code has the function's text. */
interface CodeMatch {
  readonly module: BunModule;
  /** Whether a function that is written there gets the name that this one has. */
  readonly isNamedAlike: boolean;
  /** The same place in the file's own text, if it can be traced. */
  findOffset(): number | undefined;
}

const MAX_MATCHES_IN_A_FILE = 5_000;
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
  const all: CodeMatch[] = [];
  for (const module of candidates) all.push(...(await matchesIn(module, loaded)));
  // If none is, the function was given its name later.
  const places = all.some(({ isNamedAlike }) => isNamedAlike) ? all.filter(({ isNamedAlike }) => isNamedAlike) : all;
  if (places.length === 0) {
    const hasNamesake = (module: BunModule) => isUsers(module) && declaresNamesake(module, loaded);
    return lossIn(candidates.find(hasNamesake), "recompiled");
  }
  const own = places.find(({ module }) => isUsers(module))?.module;
  if (places.length > MAX_PLACES) return name ? lossIn(own, "ambiguous") : {};
  const found: DeclarationSearch[] = [];
  for (const { module, findOffset } of places) {
    const offset = findOffset();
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

async function matchesIn(module: BunModule, loaded: LoadedFunction): Promise<CodeMatch[]> {
  const { text } = loaded;
  const compiled = (await module.compiled()) ?? "";
  const offsets = occurrencesIn(compiled, text);
  const isCompiled = compiled !== module.text;
  const output = isCompiled && offsets.length > 0 ? await module.compiledOutline() : undefined;
  const before = charsBeforeParameters(text);
  return offsets.flatMap((at) => {
    const match = { module, isNamedAlike: givesName(compiled.slice(Math.max(0, at - 200), at), loaded) };
    if (!output) return { ...match, findOffset: () => (isCompiled ? undefined : at + before) };
    const found = listOf(output, text).find(
      (one) => one.end === at + text.length && startOf(one) >= at && startOf(one) <= at + before,
    );
    // As from V8, the place is that of the parameters, where a method's own text begins anyway.
    const toParameters = /^(async )?function\b/.test(text) ? before : 0;
    const findOffset = () => {
      const written = found && counterpartOf(found, output, fileAt(module.url), text);
      return written && startOf(written) + toParameters;
    };
    return found ? { ...match, findOffset } : [];
  });
}

/** A function takes its name from its own text, or else from the variable or key before it. */
function givesName(codeBefore: string, loaded: LoadedFunction): boolean {
  const { text } = loaded;
  const name = nameOf(loaded);
  if (text.slice(0, isClassText(text) ? text.indexOf("{") : charsBeforeParameters(text)).includes(name)) return true;
  const key = /([\w$]+|\])["']? ?[|&?]*[=:] ?$|(default) ?$/.exec(codeBefore);
  return key !== null && (key[1] === "]" || (key[1] ?? key[2]) === /[\w$]*$/.exec(name)?.[0]);
}

const listOf = (file: FileOutline, text: string): FunctionOrClass[] =>
  isClassText(text) ? file.classes : file.functions.filter(({ hasBody }) => hasBody);

/** What a function of the compiled code was in the source. Undefined if compiling added or removed one that is like it. */
function counterpartOf(found: FunctionOrClass, output: FileOutline, source: FileOutline | undefined, text: string) {
  if (!source) return undefined;
  const key = keyOf(found, output);
  const alikeIn = (file: FileOutline) =>
    listOf(file, text).filter((one) => one.name === found.name && keyOf(one, file) === key);
  const [inOutput, inSource] = [alikeIn(output), alikeIn(source)];
  return inOutput.length === inSource.length ? inSource[inOutput.indexOf(found)] : undefined;
}

/** Leaves out those that go on, since `e=>e` is also how `e=>e.id` begins. */
function occurrencesIn(code: string, text: string): number[] {
  const offsets: number[] = [];
  for (
    let at = code.indexOf(text);
    at >= 0 && offsets.length < MAX_MATCHES_IN_A_FILE;
    at = code.indexOf(text, at + 1)
  ) {
    const goesOn =
      !text.endsWith("}") && !/^( ?[,;:)\]}\n]|$)/.test(code.slice(at + text.length, at + text.length + 2));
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

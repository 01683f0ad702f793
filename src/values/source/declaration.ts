import type { CellSource, FunctionOrigin } from "../agent-code.js";
import { cached, type LoadCache, oncePerKey } from "../once.js";
import type { SourceLoss } from "../source-loss.js";
import { declarationFileFor, embeddedImports, nameOfFile, resolveImport } from "./files.js";
import type { FunctionLocation, LoadedScript } from "./location.js";
import { classAt, functionAt, type LoadedFunction, nameMatches } from "./matching.js";
import { type DeclaredFunction, type FileOutline, type MemberOwner, parseOutline } from "./outline.js";
import { findPosition, type SourcePosition } from "./position.js";
import type { CallForm } from "./printer.js";
import { isClassText, type MapProbe, probesFor } from "./probes.js";

/** What the source says of a function or a class. */
export interface SourceDeclaration {
  /** One per overload. None for a class that inherits its constructor. */
  readonly forms: readonly CallForm[];
  /** The declarations of the types that it mentions. */
  readonly types: readonly string[];
  /** The class itself, or the class or the object literal that a function is written in. */
  readonly owner: MemberOwner | undefined;
  /** For a class: the declarations of the types of its fields. */
  readonly fieldTypes?: readonly string[];
  /** Whether it is declared in an installed package. */
  readonly inLibrary?: boolean;
  /** Whether a `.d.ts` file declares it, which makes up for what its build lost. */
  readonly isFromDeclarationFile?: boolean;
  /** Whether it was written as an async function, which a build for an old target hides. */
  readonly isAsync?: boolean;
  /** Whether the function has another name in memory than in its source. */
  readonly isRenamed?: boolean;
  /** Set if a function of the user's is known to be shown with less than its source says. */
  readonly loss?: SourceLoss | undefined;
}

/** Only a `loss`, if anything, when the declaration was not found. */
export type DeclarationSearch = SourceDeclaration | Pick<SourceDeclaration, "loss">;

const MAX_TYPES = 12;
const MAX_FILES_FOR_A_TYPE = 20;
const cells = new WeakMap<CellSource, FileOutline>();
const placeKeys = new WeakMap<LoadedScript, Map<string, object>>();
const searches: LoadCache<object, DeclarationSearch> = new WeakMap();

export function declaredInCell({ source, line, nth }: FunctionOrigin): SourceDeclaration | undefined {
  const file = cached(cells, source, () => parseOutline(source.text));
  const onLine = file.functions.filter((fn) => fn.hasBody && fn.line === line).sort((a, b) => a.start - b.start);
  return onLine[nth] && declarationOf(file, [onLine[nth]]);
}

/** Cached by place, so that a closure created for each invoke is looked up only once. */
export function declaredAt(location: FunctionLocation, loaded: LoadedFunction): Promise<DeclarationSearch> {
  const keys = cached(placeKeys, location.script, () => new Map());
  const key = cached(keys, `${location.line} ${location.column} ${isClassText(loaded.text)}`, () => ({}));
  return oncePerKey(searches, key, () => search(location, loaded));
}

async function search(location: FunctionLocation, loaded: LoadedFunction): Promise<DeclarationSearch> {
  let missed: SourceLoss | undefined;
  for (const probe of probesFor(loaded.text)) {
    const { position, loss, mismatch } = await findPosition(location, probe, loaded.text);
    // With no limit on its reach, a probe is the one that finds the file which the function is in.
    if (probe.reach === undefined) missed ??= loss ?? mismatch;
    const found = position && declarationAt(position, loaded, probe);
    if (found) return found.isFromDeclarationFile ? found : { ...found, loss: loss ?? found.loss };
  }
  return { loss: missed };
}

function declarationAt(position: SourcePosition, loaded: LoadedFunction, { part }: MapProbe) {
  const written = (isClassText(loaded.text) ? classAt : functionAt)(position, loaded, part);
  if (!written) return undefined;
  const declaration = "head" in written ? functionDeclaration(position, written) : classDeclaration(position, written);
  const isAsync = "head" in written && written.isAsync;
  return { ...declaration, isAsync, isRenamed: !nameMatches(written.name, loaded) };
}

function functionDeclaration({ file, script }: SourcePosition, fn: DeclaredFunction): SourceDeclaration {
  const isSame = ({ name, role, owner }: DeclaredFunction) =>
    name === fn.name && role === fn.role && owner?.name === fn.owner?.name;
  const typed = fn.name && (fn.owner ? fn.owner.name : fn.block < 0) ? declarationFileFor(file, script) : undefined;
  const declared = typed?.functions.filter(isSame) ?? [];
  if (typed && declared.length > 0) return declarationOf(typed, withDoc(declared, fn.doc), fn.owner);
  const overloads = file.functions.filter((other) => !other.hasBody && other.block === fn.block && isSame(other));
  return declarationOf(file, overloads.length > 0 ? withDoc(overloads, fn.doc) : [fn], fn.owner);
}

const withDoc = (forms: readonly DeclaredFunction[], doc: string | undefined) =>
  forms.some((form) => form.doc) ? forms : forms.map((form, at) => (at === forms.length - 1 ? { ...form, doc } : form));

function classDeclaration(position: SourcePosition, written: MemberOwner): SourceDeclaration {
  const beside = declarationFileFor(position.file, position.script);
  const typed = beside?.classes.find(({ name }) => name !== undefined && name === written.name);
  const [file, owner] = beside && typed ? [beside, typed] : [position.file, written];
  const constructors = file.functions.filter((fn) => fn.owner === owner && fn.role === "constructor");
  const overloads = constructors.filter(({ hasBody }) => !hasBody);
  const declaration = declarationOf(file, overloads.length > 0 ? overloads : constructors, owner);
  const fields = typeDeclarations(file, owner.uses);
  return { ...declaration, fieldTypes: fields.types, loss: declaration.loss ?? fields.loss };
}

function declarationOf(file: FileOutline, forms: readonly DeclaredFunction[], owner?: MemberOwner): SourceDeclaration {
  const used = forms.flatMap(({ uses }) => [...uses]);
  const isFromDeclarationFile = /\.d\.[cm]?ts$/.test(file.url?.pathname ?? "");
  return { forms, owner, inLibrary: file.inLibrary, isFromDeclarationFile, ...typeDeclarations(file, used) };
}

/** The declarations of some types and of those that they mention, nearest first. */
function typeDeclarations(start: FileOutline, names: Iterable<string>): Pick<SourceDeclaration, "types" | "loss"> {
  const found = new Map<string, string>();
  const wanted = Array.from(names, (name) => ({ name, from: start }));
  let loss: SourceLoss | undefined;
  for (const { name, from } of wanted) {
    const type = found.size < MAX_TYPES && !found.has(name) ? findType(from, name) : undefined;
    if (type && "cause" in type) loss ??= type;
    if (!type || "cause" in type) continue;
    found.set(name, `${type.keyword} ${name}${type.rest}`);
    for (const used of type.uses) wanted.push({ name: used, from: type.file });
  }
  return { types: [...found.values()], loss };
}

/** Follows a type through imports and re-exports, to the file that declares it, or to one that was not deployed. */
function findType(start: FileOutline, known: string) {
  const visits = [{ file: start, name: known }];
  let loss: SourceLoss | undefined;
  for (const { file, name } of visits) {
    const type = file.types.get(name);
    if (type) return { ...type, file };
    const named = file.imports.get(name);
    const sources = named ? [named] : file === start ? [] : file.starExports.map((from) => ({ from, name }));
    for (const source of sources) {
      if (visits.length >= MAX_FILES_FOR_A_TYPE) break;
      const next = resolveImport(file, source.from);
      if (next) visits.push({ file: next, name: source.name });
      else if (source.from.startsWith(".") && !file.inLibrary && embeddedImports.get(file)?.isOnDisk === false) {
        loss ??= { cause: "missingTypes", file: nameOfFile(new URL(source.from, file.url)) };
      }
    }
  }
  return loss;
}

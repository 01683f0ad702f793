import type { CellSource, FunctionOrigin } from "../agent-code.js";
import { cached } from "../once.js";
import { declarationFileFor, resolveImport, type SourcePosition, sourcePositionOf } from "./files.js";
import type { FunctionLocation } from "./location.js";
import { type DeclaredFunction, type FileOutline, type MemberOwner, parseOutline } from "./outline.js";
import type { CallForm } from "./printer.js";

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
}

/** Facts about the function in memory, used to detect that its file was edited after it was loaded. */
export interface LoadedFunction {
  readonly text: string;
  readonly name: unknown;
  readonly length: unknown;
}

const MAX_TYPES = 12;
const MAX_FILES_FOR_A_TYPE = 20;
const cells = new WeakMap<CellSource, FileOutline>();
const byPosition = new WeakMap<FileOutline, Map<string, SourceDeclaration | undefined>>();

export function declaredInCell({ source, line, nth }: FunctionOrigin): SourceDeclaration | undefined {
  const file = cached(cells, source, () => parseOutline(source.text));
  const onLine = file.functions.filter((fn) => fn.hasBody && fn.line === line).sort((a, b) => a.start - b.start);
  return onLine[nth] && declarationOf(file, [onLine[nth]]);
}

export function declaredAt(location: FunctionLocation, loaded: LoadedFunction): SourceDeclaration | undefined {
  // Some source maps have no entry for an arrow's `(`. All have one for its first parameter, or else for its body.
  const toBody = /^\(\) ?=> ?/.exec(loaded.text)?.[0].length;
  const position = sourcePositionOf({ ...location, column: location.column + (toBody ?? 1) });
  if (!position) return undefined;
  // Cached by position, so that a closure created for each invoke is looked up only once.
  const known = cached(byPosition, position.file, () => new Map());
  const isClass = /^class\b/.test(loaded.text);
  const key = `${position.offset} ${isClass} ${toBody}`;
  return cached(known, key, () => (isClass ? classAt(position, loaded) : functionAt(position, loaded, !!toBody)));
}

/**
 * Undefined if the names cannot tell. A bundler adds digits or `_` to a name, and a minifier leaves a letter or two.
 */
function nameMatches(declared: string | undefined, { name }: LoadedFunction): boolean | undefined {
  if (declared === undefined || typeof name !== "string") return undefined;
  if (name.replace(/^[_#]|\$?\d+$/g, "") === declared.replace(/^_|\$?\d+$/g, "")) return true;
  return name.length <= 2 ? undefined : false;
}

function functionAt(position: SourcePosition, loaded: LoadedFunction, atBody: boolean): SourceDeclaration | undefined {
  const { file, offset } = position;
  const candidates = file.functions.filter(({ hasBody, parameters }) => hasBody && !(atBody && parameters.length > 0));
  const fn =
    candidates.find(({ head }) => atBody && head[1] === offset) ??
    candidates.findLast(({ head }) => head[0] <= offset && offset < head[1]);
  if (!fn || !(nameMatches(fn.name, loaded) ?? fn.length === loaded.length)) return undefined;
  const isSame = ({ name, role, owner }: DeclaredFunction) =>
    name === fn.name && role === fn.role && owner?.name === fn.owner?.name;
  const typed = fn.name && (fn.owner ? fn.owner.name : fn.block < 0) ? declarationFileFor(position) : undefined;
  const declared = typed?.functions.filter(isSame) ?? [];
  if (typed && declared.length > 0) return declarationOf(typed, withDoc(declared, fn.doc), fn.owner);
  const overloads = file.functions.filter((other) => !other.hasBody && other.block === fn.block && isSame(other));
  return declarationOf(file, overloads.length > 0 ? withDoc(overloads, fn.doc) : [fn], fn.owner);
}

const withDoc = (forms: readonly DeclaredFunction[], doc: string | undefined) =>
  forms.some((form) => form.doc) ? forms : forms.map((form, at) => (at === forms.length - 1 ? { ...form, doc } : form));

function classAt(position: SourcePosition, loaded: LoadedFunction): SourceDeclaration | undefined {
  const written = position.file.classes.findLast(({ start, end }) => start <= position.offset && position.offset < end);
  if (!written || nameMatches(written.name, loaded) === false) return undefined;
  const beside = declarationFileFor(position);
  const typed = beside?.classes.find(({ name }) => name !== undefined && name === written.name);
  const [file, owner] = beside && typed ? [beside, typed] : [position.file, written];
  const constructors = file.functions.filter((fn) => fn.owner === owner && fn.role === "constructor");
  const overloads = constructors.filter(({ hasBody }) => !hasBody);
  const declaration = declarationOf(file, overloads.length > 0 ? overloads : constructors, owner);
  return { ...declaration, fieldTypes: typeDeclarations(file, owner.uses) };
}

function declarationOf(file: FileOutline, forms: readonly DeclaredFunction[], owner?: MemberOwner): SourceDeclaration {
  const used = forms.flatMap(({ uses }) => [...uses]);
  return { forms, owner, inLibrary: file.inLibrary, types: typeDeclarations(file, used) };
}

/** The declarations of some types and of those that they mention, nearest first. */
function typeDeclarations(start: FileOutline, names: Iterable<string>): string[] {
  const found = new Map<string, string>();
  const wanted = Array.from(names, (name) => ({ name, from: start }));
  for (const { name, from } of wanted) {
    const type = found.size < MAX_TYPES && !found.has(name) ? findType(from, name) : undefined;
    if (!type) continue;
    found.set(name, `${type.keyword} ${name}${type.rest}`);
    for (const used of type.uses) wanted.push({ name: used, from: type.file });
  }
  return [...found.values()];
}

/** Follows a type through imports and re-exports, to the file that declares it. */
function findType(start: FileOutline, known: string) {
  const visits = [{ file: start, name: known }];
  for (const { file, name } of visits) {
    const type = file.types.get(name);
    if (type) return { ...type, file };
    const named = file.imports.get(name);
    const sources = named ? [named] : file === start ? [] : file.starExports.map((from) => ({ from, name }));
    for (const source of sources) {
      const next = visits.length < MAX_FILES_FOR_A_TYPE ? resolveImport(file, source.from) : undefined;
      if (next) visits.push({ file: next, name: source.name });
    }
  }
  return undefined;
}

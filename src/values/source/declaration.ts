import type { CellSource, FunctionOrigin } from "../agent-code.js";
import { declarationsFor, importedBy, type Place, placeOf } from "./files.js";
import type { Location } from "./location.js";
import { type Declared, type Outline, type Owner, outline } from "./outline.js";
import type { Form } from "./writer.js";

/** What the source says of a function or a class. */
export interface Declaration {
  /** Several if it has overloads. None for a class that inherits its constructor. */
  readonly forms: readonly Form[];
  /** The declarations of the types that it mentions. */
  readonly types: readonly string[];
  /** The class itself, or the class or the object literal that a function is written in. */
  readonly owner: Owner | undefined;
  /** For a class: the declarations of the types of its fields. */
  readonly fieldTypes?: readonly string[];
}

/** What the running function says of itself, to tell whether a file has been edited since it was compiled. */
export interface Running {
  readonly text: string;
  readonly name: unknown;
  readonly length: unknown;
}

const MAX_TYPES = 12;
const MAX_FILES_FOR_A_TYPE = 20;
const cells = new WeakMap<CellSource, Outline>();
const byPlace = new WeakMap<Outline, Map<string, Declaration | undefined>>();

export function declaredInCell({ source, line, nth }: FunctionOrigin): Declaration | undefined {
  const file = cells.get(source) ?? outline(source.text);
  cells.set(source, file);
  const onLine = file.functions.filter((fn) => fn.hasBody && fn.line === line).sort((a, b) => a.start - b.start);
  return onLine[nth] && declarationOf(file, [onLine[nth]], undefined);
}

export function declaredAt(location: Location, running: Running): Declaration | undefined {
  // Some maps have no entry for an arrow's parenthesis. All have one for its first parameter, or else for its body.
  const toBody = /^\(\) ?=> ?/.exec(running.text)?.[0].length;
  const place = placeOf({ ...location, column: location.column + (toBody ?? 1) });
  if (!place) return undefined;
  // A closure that is made anew for each invoke is looked up once.
  const known = byPlace.get(place.file) ?? new Map<string, Declaration | undefined>();
  byPlace.set(place.file, known);
  const isClass = /^class\b/.test(running.text);
  const key = `${place.offset} ${isClass} ${toBody}`;
  if (!known.has(key)) known.set(key, isClass ? classAt(place, running) : functionAt(place, running, !!toBody));
  return known.get(key);
}

/** A bundler adds digits or an underscore to a name, and a minifier leaves a letter or two. */
function isNamed(declared: string | undefined, { name }: Running): boolean | undefined {
  if (declared === undefined || typeof name !== "string") return undefined;
  if (name.replace(/^[_#]|\$?\d+$/g, "") === declared.replace(/^_|\$?\d+$/g, "")) return true;
  return name.length <= 2 ? undefined : false;
}

function functionAt(place: Place, running: Running, atBody: boolean): Declaration | undefined {
  const { file, offset } = place;
  const candidates = file.functions.filter(({ hasBody, parameters }) => hasBody && !(atBody && parameters.length > 0));
  const fn =
    candidates.find(({ head }) => atBody && head[1] === offset) ??
    candidates.findLast(({ head }) => head[0] <= offset && offset < head[1]);
  if (!fn || !(isNamed(fn.name, running) ?? fn.length === running.length)) return undefined;
  const alike = ({ name, role, owner }: Declared) =>
    name === fn.name && role === fn.role && owner?.name === fn.owner?.name;
  const typed = fn.name && (fn.owner ? fn.owner.name : fn.block < 0) ? declarationsFor(place) : undefined;
  const declared = typed?.functions.filter(alike) ?? [];
  if (typed && declared.length > 0) return declarationOf(typed, withDoc(declared, fn.doc), fn.owner);
  const overloads = file.functions.filter((other) => !other.hasBody && other.block === fn.block && alike(other));
  return declarationOf(file, overloads.length > 0 ? withDoc(overloads, fn.doc) : [fn], fn.owner);
}

const withDoc = (forms: readonly Declared[], doc: string | undefined) =>
  forms.some((form) => form.doc) ? forms : forms.map((form, at) => (at === forms.length - 1 ? { ...form, doc } : form));

function classAt(place: Place, running: Running): Declaration | undefined {
  const written = place.file.classes.findLast(({ start, end }) => start <= place.offset && place.offset < end);
  if (!written || isNamed(written.name, running) === false) return undefined;
  const beside = declarationsFor(place);
  const typed = beside?.classes.find(({ name }) => name !== undefined && name === written.name);
  const [file, owner] = beside && typed ? [beside, typed] : [place.file, written];
  const constructors = file.functions.filter((fn) => fn.owner === owner && fn.role === "constructor");
  const overloads = constructors.filter(({ hasBody }) => !hasBody);
  const declaration = declarationOf(file, overloads.length > 0 ? overloads : constructors, owner);
  return { ...declaration, fieldTypes: typesNamed(file, owner.uses) };
}

function declarationOf(file: Outline, forms: readonly Declared[], owner: Owner | undefined): Declaration {
  return {
    forms,
    owner,
    types: typesNamed(
      file,
      forms.flatMap(({ uses }) => [...uses]),
    ),
  };
}

/** The declarations of some types and of those that they mention, nearest first. */
function typesNamed(start: Outline, names: Iterable<string>): string[] {
  const found = new Map<string, string>();
  const wanted = Array.from(names, (name) => ({ name, from: start }));
  for (const { name, from } of wanted) {
    const home = found.size < MAX_TYPES && !found.has(name) ? homeOf(from, name) : undefined;
    if (!home) continue;
    found.set(name, `${home.keyword} ${name}${home.rest}`);
    for (const used of home.uses) wanted.push({ name: used, from: home.file });
  }
  return [...found.values()];
}

/** Follows a type through imports and re-exports, to the file that declares it. */
function homeOf(start: Outline, known: string) {
  const visits = [{ file: start, name: known }];
  for (const { file, name } of visits) {
    const type = file.types.get(name);
    if (type) return { ...type, file };
    const named = file.imports.get(name);
    const leads = named ? [named] : file === start ? [] : file.stars.map((from) => ({ from, name }));
    for (const lead of leads) {
      const next = visits.length < MAX_FILES_FOR_A_TYPE ? importedBy(file, lead.from) : undefined;
      if (next) visits.push({ file: next, name: lead.name });
    }
  }
  return undefined;
}

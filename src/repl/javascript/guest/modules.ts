// Loads the libraries that run inside the sandbox, from the scripts of `modules/bundle.ts`.
import { ABSENT_GLOBALS, type BundledFile } from "../../modules/script-format.js";
import { askHost } from "./channel.js";
import { HOST_ARRAY } from "./collections.js";
import { handlerOf } from "./import-table.js";
import { watchResult } from "./promises.js";
import { evaluateScript, standardGlobals } from "./scripts.js";
import { type GuestTask, runningTask } from "./tasks.js";

/** By the file's id. Entry points share these, so a package has one state. */
const files = new Map<string, BundledFile>();
const instances = new Map<string, { exports: unknown }>();
/** By the specifier that agent code wrote. */
const namespaces = new Map<string, object>();

/** The outermost file that is running now, and the ids of all that have started since. */
let loading: { readonly task: GuestTask; readonly ids: string[] } | undefined;

const hasProperties = (value: unknown): value is Record<string, unknown> => Object(value) === value;
const readOnly = (holder: object, name: string, get: () => unknown, enumerable = true) =>
  Reflect.defineProperty(holder, name, { get, enumerable });

/** Named exports for any `exports`. `wraps` makes the whole the default even if it has one of its own. */
function namespaceOf(exports: unknown, wraps: boolean): object {
  const namespace = Object.create(null, { __esModule: { value: true } });
  const members = hasProperties(exports) ? exports : {};
  const isEsModule = !wraps && members.__esModule === true;
  // Models often write a default import of a module that has only named exports.
  if (!isEsModule || !("default" in members)) readOnly(namespace, "default", () => exports, !isEsModule);
  for (const name of Object.getOwnPropertyNames(members)) {
    const { enumerable, value } = Reflect.getOwnPropertyDescriptor(members, name) ?? {};
    if (enumerable || typeof value === "function") readOnly(namespace, name, () => members[name]);
  }
  return namespace;
}

function requireFrom({ name, links }: BundledFile, specifier: string): unknown {
  const link = links.find(([written]) => written === specifier)?.[1];
  if (typeof link === "object") return link.wraps ? namespaceOf(exportsOf(link.id), true) : exportsOf(link.id);
  const what = link ? `Node's own module "${specifier}"` : `"${specifier}"`;
  const error = new ReferenceError(`${name} needs ${what}, which the sandbox does not have.`);
  throw Object.assign(error, { code: "MODULE_NOT_FOUND" });
}

/** A limit stops code without running its `finally` blocks, which leaves files half run, and others holding them. */
function discardStoppedLoad(): void {
  for (const id of loading?.ids ?? []) instances.delete(id);
  loading = undefined;
}

function exportsOf(id: string): unknown {
  if (loading && loading.task !== runningTask()) discardStoppedLoad();
  const known = instances.get(id);
  if (known) return known.exports;
  const file = files.get(id) as BundledFile;
  const module = { exports: {} };
  const isOutermost = !loading;
  loading ??= { task: runningTask(), ids: [] };
  loading.ids.push(id);
  instances.set(id, module);
  try {
    Reflect.apply(file.run, module.exports, [module, module.exports, (name: string) => requireFrom(file, name)]);
  } catch (error) {
    instances.delete(id);
    throw error;
  } finally {
    if (isOutermost) loading = undefined;
  }
  return module.exports;
}

/** The global object as a library sees it: no variable of the agent's stands in for a global, present or absent. */
function libraryGlobal(): object {
  const standard = standardGlobals();
  const isAbsent = (key: PropertyKey) => ABSENT_GLOBALS.includes(key as string);
  return new Proxy(globalThis, {
    get: (real, key) => (isAbsent(key) ? undefined : Reflect.get(key in standard ? standard : real, key)),
    has: (real, key) => !isAbsent(key) && key in real,
  });
}

/**
 * Libraries keep `Array.prototype.splice`, as lodash does for `remove` and `pull`. On a host array the built-in would
 * make a request for each element that it moves, so while they load they find one that has the host do it.
 */
function withHostSplice<T>(load: () => T): T {
  const builtIn = Array.prototype.splice;
  function splice(this: unknown, ...args: unknown[]) {
    const isHostArray = Array.isArray(this) && handlerOf(this) !== undefined;
    return Reflect.apply(isHostArray ? Reflect.get(HOST_ARRAY, "splice") : builtIn, this, args);
  }
  Reflect.set(Array.prototype, "splice", splice);
  try {
    return load();
  } finally {
    Reflect.set(Array.prototype, "splice", builtIn);
  }
}

function evaluateModule(specifier: string, script: string): object {
  const global = libraryGlobal();
  const bundled = evaluateScript(script, { global, self: global, globalThis: global }) as BundledFile[];
  for (const file of bundled) if (!files.has(file.id)) files.set(file.id, file);
  discardStoppedLoad();
  const exports = withHostSplice(() => exportsOf((bundled[0] as BundledFile).id));
  const namespace = namespaceOf(exports, false);
  namespaces.set(specifier, namespace);
  return namespace;
}

/** Whether a value is one of these modules, or its default export. */
export const isLibrary = (value: unknown): boolean =>
  hasProperties(value) &&
  [...namespaces.values()].some((namespace) => value === namespace || value === Reflect.get(namespace, "default"));

/** The host answers with a script for one of its `modules`, and with its own module for one of its `imports`. */
export function importModule(specifier: string): Promise<unknown> {
  if (namespaces.has(specifier)) return Promise.resolve(namespaces.get(specifier));
  const answer = askHost("import", specifier) as Promise<unknown>;
  watchResult(answer);
  return answer.then((found) =>
    typeof found === "string" ? (namespaces.get(specifier) ?? evaluateModule(specifier, found)) : found,
  );
}

import { PRINT_DEPTH, PRINT_ITEMS } from "../../repl/display.js";
import type { NameAllocator } from "./text.js";

// Source text that a workflow needs in place of the REPL. A helper is emitted only if other emitted code uses it.

const IMPORTS: Readonly<Record<string, string>> = {
  AsyncLocalStorage: 'import { AsyncLocalStorage } from "node:async_hooks";',
  NodeConsole: 'import { Console as NodeConsole } from "node:console";',
  createHash: 'import { createHash } from "node:crypto";',
  createRequire: 'import { createRequire } from "node:module";',
  nodeFs: 'import nodeFs from "node:fs";',
  nodePath: 'import nodePath from "node:path";',
};

export const HELPERS: Readonly<Record<string, string>> = {
  WorkflowError: `/** The recorded code does not cover this case. */
class WorkflowError extends Error {
  name = "WorkflowError";
}`,

  offPath: `function offPath(what) {
  return new WorkflowError(\`These inputs lead where the recorded run did not go: \${what}.\`);
}`,

  recordedError: `function recordedError(name, message) {
  return Object.assign(new Error(message), { name });
}`,

  rethrowUnless: `/** The later turns were written for one error, and for no other. */
function rethrowUnless(error, name, messageStart = "") {
  const known = error instanceof Error ? error : new Error(typeof error === "string" ? error : "");
  if (known.name !== name || !known.message.startsWith(messageStart) || finalErrors.has(known)) throw error;
}`,

  giveUp: `/** Marks an error as the agent's answer, rather than a fault of its code. */
function giveUp(error) {
  finalErrors.add(error);
  return error;
}`,

  finalErrors: "const finalErrors = new WeakSet();",

  digestOf: `function digestOf(value) {
  const plain = (_, part) => {
    if (part instanceof Map || part instanceof Set) return [...part];
    return typeof part === "bigint" || part instanceof RegExp ? String(part) : part;
  };
  try {
    return createHash("sha256").update(JSON.stringify([value], plain)).digest("hex").slice(0, 32);
  } catch {
    return undefined;
  }
}`,

  applySchema: `async function applySchema(schema, value) {
  const result = await schema["~standard"].validate(value);
  if (result.issues) throw new WorkflowError(\`The result does not fit its schema: \${result.issues[0]?.message}\`);
  return result.value;
}`,

  console: `// What the agent printed was for its own eyes. Delete this to see it.
const console = new Proxy({}, { get: () => () => {} });`,

  print: "const print = (...values) => console.log(...values);",

  lastValue: `/** The value of a turn's last expression, which the REPL shows and keeps as \`_\`. */
function lastValue(previous, value, output) {
  if (value === undefined) return previous;
  output?.log(value);
  return value;
}`,

  keepHistory: `/** Collects what each turn prints, because the code reads it back. */
function keepHistory() {
  const __history__ = [];
  const stdout = { write: (text) => (__history__.at(-1).output += text) };
  const inspectOptions = { depth: ${PRINT_DEPTH}, maxArrayLength: ${PRINT_ITEMS}, breakLength: 120, colors: false };
  const output = new NodeConsole({ stdout, ignoreErrors: false, inspectOptions });
  return { __history__, console: output, print: output.log };
}`,

  backgroundWork: `/** Work that the code starts and does not await. As in the REPL, a turn waits for it and outlives its errors. */
function backgroundWork() {
  const started = [];
  const add = (work) => {
    started.push(Promise.allSettled([work]));
    return work;
  };
  return {
    add,
    watch: (callback) => (...values) => add(callback(...values)),
    async finished() {
      while (started.length > 0) await Promise.all(started.splice(0));
    },
  };
}`,

  copyOut: `/** As the sandbox does, copies the data that the agent made, and leaves alone what it was given. */
function copyOut(value, copies = new Map()) {
  if (typeof value !== "object" || value === null || givenObjects.has(value)) return value;
  if (copies.has(value)) return copies.get(value);
  const prototype = Object.getPrototypeOf(value) ?? Object.prototype;
  const kind = [Object, Array, Map, Set].find((made) => made.prototype === prototype);
  if (!kind) return value instanceof Date || ArrayBuffer.isView(value) ? structuredClone(value) : value;
  const copy = kind === Array ? new Array(value.length) : new kind();
  copies.set(value, copy);
  givenObjects.add(copy);
  for (const [key, part] of kind === Map || kind === Set ? value.entries() : Object.entries(value)) {
    const copied = copyOut(part, copies);
    if (kind === Set) copy.add(copied);
    else if (kind === Map) copy.set(copyOut(key, copies), copied);
    else Object.defineProperty(copy, key, { value: copied, writable: true, enumerable: true, configurable: true });
  }
  return copy;
}`,

  copyArgument: `function copyArgument(value) {
  const copies = new Map();
  const argument = copyOut(value, copies);
  for (const [original, copy] of copies) copiedArguments.push({ original, copy, before: new Map(entriesOf(copy)) });
  return argument;
}`,

  copyBack: `/** As the sandbox does, makes a function's changes to its copies in the agent's data when the call ends. */
function copyBack(result) {
  const passed = copiedArguments.splice(0);
  const originals = new Map(passed.map(({ original, copy }) => [copy, original]));
  const own = (value) => originals.get(value) ?? value;
  function apply() {
    for (const { original, copy, before } of passed) {
      const now = new Map(entriesOf(copy));
      const changes = [...now].filter(([key, value]) => !before.has(key) || !Object.is(before.get(key), value));
      const removed = [...before.keys()].filter((key) => !now.has(key));
      if (Array.isArray(original)) {
        const appends = removed.length === 0 && changes.every(([key]) => !before.has(key));
        if (!appends) original.length = 0;
        for (const [, value] of appends ? changes : now) original.push(own(value));
        continue;
      }
      for (const key of removed) original instanceof Map || original instanceof Set ? original.delete(own(key)) : delete original[key];
      for (const [key, value] of changes) {
        if (original instanceof Map) original.set(own(key), own(value));
        else if (original instanceof Set) original.add(own(key));
        else original[key] = own(value);
      }
    }
  }
  if (result instanceof Promise) result.then(apply, apply);
  else apply();
  return result;
}`,

  copiedArguments: "const copiedArguments = [];",

  entriesOf: `function entriesOf(data) {
  return data instanceof Map || data instanceof Set ? data.entries() : Object.entries(data);
}`,

  markGiven: `/** Notes that a value, and all that is in it, did not come from the agent. */
function markGiven(root) {
  if (root instanceof Promise) root.then(markGiven, () => {});
  const queue = [root];
  for (const value of queue) {
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || givenObjects.has(value)) continue;
    if (!(value instanceof Date)) givenObjects.add(value);
    if (value instanceof Map || value instanceof Set) for (const entry of value.entries()) queue.push(...entry);
    for (const field of Object.values(Object.getOwnPropertyDescriptors(value))) queue.push(field.value);
  }
  return root;
}`,

  givenObjects: "const givenObjects = new WeakSet();",

  notDefined: `/** Names that the REPL did not have, even if Node does. */
const notDefined = new Proxy({}, { get: failToFind, set: failToFind });

function failToFind(_, name) {
  throw new ReferenceError(\`\${name} is not defined\`);
}`,

  refuseImport: `async function refuseImport(name) {
  throw recordedError("PolicyError", \`Importing \${JSON.stringify(name)} is not allowed.\`);
}`,

  groupInObject: `function groupInObject(items, keyOf) {
  return Object.fromEntries(groupInMap(items, (item, index) => String(keyOf(item, index))));
}`,

  groupInMap: `/** Map.groupBy, which Node 20 lacks. */
function groupInMap(items, keyOf) {
  const groups = new Map();
  for (const [index, item] of [...items].entries()) {
    const key = keyOf(item, index);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}`,

  importLibrary: `/** As in the sandbox, a subpath needs no extension, and named and default imports work on any module. */
async function importLibrary(specifier) {
  const found = await import(specifier).catch((error) => {
    if (!/^ERR_(MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT|IMPORT_A)/.test(error.code)) throw error;
    return { default: createRequire(import.meta.url)(specifier) };
  });
  const whole = "default" in found ? found.default : found;
  const named = Object.entries(Object.getOwnPropertyDescriptors(Object(whole)))
    .filter(([, { enumerable, value }]) => enumerable || typeof value === "function")
    .map(([name]) => [name, whole[name]]);
  const members = Object.fromEntries(named);
  const main = whole?.__esModule && "default" in whole ? whole.default : whole;
  const namespace = { ...members, ...found, default: main };
  for (const value of [namespace, main]) if (Object(value) === value) libraries.add(value);
  return namespace;
}`,

  libraries: "const libraries = new WeakSet();",

  lastValueOrLibrary: `/** A library that was imported as \`_\` keeps that name. */
function lastValueOrLibrary(previous, value, output) {
  const next = lastValue(previous, value, output);
  return libraries.has(previous) ? previous : next;
}`,

  fileApi: `/** The REPL's file functions. Here they reach every path. */
const fileApi = (() => {
  const writer = (put) => (path, data, options) => {
    nodeFs.mkdirSync(nodePath.dirname(path), { recursive: true });
    put(path, data, options);
  };
  const api = {
    readFile(path, options) {
      const encoding = (typeof options === "string" ? options : options?.encoding) ?? "utf8";
      const bytes = nodeFs.readFileSync(path);
      return /^utf-?8$/i.test(encoding) ? new TextDecoder().decode(bytes) : bytes.toString(encoding);
    },
    readBytes: (path) => new Uint8Array(nodeFs.readFileSync(path)),
    writeFile: writer(nodeFs.writeFileSync),
    appendFile: writer(nodeFs.appendFileSync),
    readdir: (path) => nodeFs.readdirSync(path),
    exists: nodeFs.existsSync,
    mkdir: (path) => void nodeFs.mkdirSync(path, { recursive: true }),
    unlink: nodeFs.unlinkSync,
    stat(path) {
      const found = nodeFs.statSync(path);
      return { size: found.size, mtime: found.mtime, isFile: () => found.isFile(), isDirectory: () => !found.isFile() };
    },
  };
  const synced = Object.entries(api).map(([name, call]) => [\`\${name}Sync\`, call]);
  const promised = Object.entries(api).map(([name, call]) => [name, async (...args) => call(...args)]);
  const promises = Object.fromEntries(promised);
  const all = { ...api, ...Object.fromEntries(synced), promises: { ...promises, default: promises } };
  return { ...all, default: all };
})();`,

  fs: "const fs = fileApi;",
};

/** Writes the helpers that were requested from `names`, and their dependencies, under their allocated names. */
export function writeHelpers(
  names: NameAllocator,
  parts: Readonly<Record<string, string>>,
): { imports: string[]; helpers: string[] } {
  const all = { ...IMPORTS, ...parts };
  // In a string or a comment, after a dot or before a colon, a word is not a variable.
  const mention = new RegExp(`"[^"\\n]*"|/\\*.*?\\*/|//.*|(?<![.\\w-])(${Object.keys(all).join("|")})\\b(?!:)`, "g");
  const written = new Map<string, string>();
  // Writing one helper may request others.
  const nextUnwritten = () => names.requested.find((name) => name in all && !written.has(name));
  for (let name = nextUnwritten(); name; name = nextUnwritten()) {
    const text = (all[name] as string).replace(mention, (match, word) => (word ? names.of(word) : match));
    const renamed = name in IMPORTS && text.includes(`{ ${names.of(name)} }`) && names.of(name) !== name;
    written.set(name, renamed ? text.replace("{ ", `{ ${name} as `) : text);
  }
  const inOrder = (table: object) => Object.keys(table).flatMap((name) => written.get(name) ?? []);
  return { imports: inOrder(IMPORTS), helpers: inOrder(parts) };
}

// The globals that are scripts of their own, in `../scripts/`. Each is evaluated when agent code first uses it.
import { decodeWith, define } from "../../channel/wire.js";
import { defineBuiltIns } from "./built-in-methods.js";
import { askHost } from "./channel.js";
import { hostForms } from "./host-forms.js";
import { language } from "./language.js";
import { defineLazily, evaluateScript } from "./scripts.js";
import { runningTask } from "./tasks.js";

/** The prototype of a `Buffer` that comes from the host, and by which one that leaves is known. */
const bufferPrototype: object = Object.getPrototypeOf(decodeWith(["bytes", "Buffer", ""], () => undefined));

const forScripts = { askHost, bufferPrototype, hostForms, runningTask };

/** What each script's `install` is given. */
export type LibraryContext = typeof forScripts;

const loaded = new Map<string, Record<string, unknown>>();

function library(name: string): Record<string, unknown> {
  if (!loaded.has(name)) {
    const script = evaluateScript(askHost("script", name) as string) as { install(context: LibraryContext): never };
    loaded.set(name, script.install(forScripts));
  }
  return loaded.get(name) as Record<string, unknown>;
}

const SCRIPT_OF = {
  Buffer: "buffer",
  Blob: "blob",
  AbortController: "abort",
  AbortSignal: "abort",
  Temporal: "temporal",
};
const lazyProperties = new Map<string, PropertyDescriptor>();

/** The methods of `Uint8Array` that a `Buffer` has its own versions of. */
const OVERRIDDEN = /^(toString|toLocaleString|slice|fill|indexOf|lastIndexOf|includes)$/;

/** Makes a host's `Buffer` load the script for its methods when one is first read. The script undoes all this. */
function loadBufferOnUse(): void {
  const bytes = Uint8Array.prototype;
  for (const key of ["length", "buffer", "byteOffset", "byteLength"]) {
    const accessor = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(bytes), key) as PropertyDescriptor;
    Object.defineProperty(bufferPrototype, key, accessor);
  }
  // The bundler renames the class, whose name is also a global's.
  define(bufferPrototype.constructor, "name", "Buffer", false);
  const v1ToString = bufferPrototype.toString;
  Reflect.deleteProperty(bufferPrototype, "toString");
  // The runtime asks every object whether it is a promise.
  const needsScript = (key: string | symbol) =>
    !language.isV1 && typeof key === "string" && key !== "then" && (!(key in bytes) || OVERRIDDEN.test(key));
  const holderOf = (key: string | symbol) => (needsScript(key) && library("buffer") ? bufferPrototype : bytes);
  const handler: ProxyHandler<object> = {
    get: (_, key, self) => (language.isV1 && key === "toString" ? v1ToString : Reflect.get(holderOf(key), key, self)),
    has: (_, key) => key in holderOf(key),
  };
  Object.setPrototypeOf(bufferPrototype, new Proxy(Object.create(bytes), handler));
}

export function installLibraries(): void {
  for (const [name, script] of Object.entries(SCRIPT_OF)) {
    // An engine's own `Temporal` would not read the recorded clock, so it is replaced too.
    defineLazily(globalThis, name, () => library(script)[name]);
    lazyProperties.set(name, Object.getOwnPropertyDescriptor(globalThis, name) as PropertyDescriptor);
  }
  loadBufferOnUse();
  defineBuiltIns(Date.prototype, {
    toTemporalInstant(this: Date) {
      return Reflect.apply(library("temporal").toTemporalInstant as () => unknown, this, []);
    },
  });
}

const global = globalThis;

/** Version 1 of the language lacked these globals. An input or a variable with one of their names is left alone. */
export function useLanguageV1(isV1: boolean): void {
  language.isV1 = isV1;
  for (const [name, lazy] of lazyProperties) {
    const current = Object.getOwnPropertyDescriptor(global, name);
    if (isV1 && current?.get === lazy.get) Reflect.deleteProperty(global, name);
    else if (!isV1 && !current) Reflect.defineProperty(global, name, lazy);
  }
}

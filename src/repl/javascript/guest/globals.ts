import { define } from "../../channel/wire.js";
import { CONSOLE_METHODS, toInspectTree } from "../../display.js";
import { askHost, membrane, printText, stringify } from "./channel.js";
import { structuredClone } from "./clone.js";
import { language } from "./language.js";
import { installLibraries } from "./libraries.js";
import { bridgeLocales } from "./locales.js";
import { instanceForm } from "./printing.js";
import { defineLazyGlobal, rememberGlobals } from "./scripts.js";
import { captureTask, type GuestTask, resumeTask, runningTask } from "./tasks.js";

const printing = { grouped: false, historyInUse: false };

/** From now on printing changes a host object, since the history holds the running turn's output. */
export function useHistory(): void {
  printing.historyInUse = true;
}

const printsAsIs = (value: unknown) =>
  typeof value === "string" || typeof value === "boolean" || (typeof value === "number" && !Object.is(value, -0));

export function show(method: string, args: unknown[]): void {
  printing.grouped ||= method.startsWith("group");
  const formatted = printing.grouped || (args.length > 1 && typeof args[0] === "string" && args[0].includes("%"));
  if (method === "log" && !formatted && args.every(printsAsIs)) printText(`${args.join(" ")}\n`, runningTask().id);
  else askHost("console", method, stringify(toInspectTree(args, instanceForm)));
  if (printing.historyInUse) membrane.invalidate();
}

const printer =
  (method: string) =>
  (...args: unknown[]) =>
    show(method, args);

const timers = new Map<number, { readonly task: GuestTask; readonly repeat: boolean; run(): void }>();
let lastTimer = 0;

function startTimer(callback: unknown, delayMs: unknown, args: unknown[], repeat: boolean): number {
  if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
  const id = ++lastTimer;
  const task = captureTask();
  askHost("setTimer", id, Number(delayMs), repeat);
  timers.set(id, { task, repeat, run: () => callback(...args) });
  task.onEnd ??= () => timers.forEach((timer, key) => void (timer.task === task && timers.delete(key)));
  return id;
}

function clearTimer(id: unknown): void {
  if (timers.delete(id as number)) askHost("clearTimer", id);
}

export function fireTimer(id: number): void {
  const timer = timers.get(id);
  if (!timer) return;
  if (!timer.repeat) timers.delete(id);
  try {
    resumeTask(timer.task);
    timer.run();
  } catch (error) {
    // It is reported with the other errors that nothing caught.
    Promise.reject(error);
  }
}

function getRandomValues<View extends ArrayBufferView>(view: View): View {
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength).set(
    askHost("randomBytes", view.byteLength) as Uint8Array,
  );
  return view;
}

const { now } = Date;
let firstReading: number | undefined;

/** Replaces `performance.now`, which counts from when the blank heap was built and so differs in a replay. */
function sinceFirstReading(): number {
  const reading = now();
  firstReading ??= reading;
  return reading - firstReading;
}

/** A promise in a template or a sum is a forgotten `await`, which would give "[object Promise]" or NaN and no error. */
function refusePromiseAsValue(this: object): string {
  if (language.isV1) return this.toString();
  throw new TypeError("A promise was used as text or as a number. Await it first.");
}

/** What models expect of any JavaScript runtime, and a bare engine lacks. */
export function installGlobals(): void {
  const log = printer("log");
  Object.assign(globalThis, {
    console: { ...Object.fromEntries(CONSOLE_METHODS.map((method) => [method, printer(method)])), log },
    print: log,
    setTimeout: (callback: unknown, ms?: number, ...args: unknown[]) => startTimer(callback, ms, args, false),
    setInterval: (callback: unknown, ms?: number, ...args: unknown[]) => startTimer(callback, ms, args, true),
    setImmediate: (callback: unknown, ...args: unknown[]) => startTimer(callback, 0, args, false),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    clearImmediate: clearTimer,
    structuredClone,
    crypto: { randomUUID: () => askHost("randomUUID"), getRandomValues },
  });
  const hasLocales = "Intl" in globalThis;
  for (const name of [...(hasLocales ? [] : ["Intl"]), "URL", "URLSearchParams", "TextEncoder", "TextDecoder"]) {
    defineLazyGlobal(name, () => askHost("service", name));
  }
  define(globalThis, "performance", { now: sinceFirstReading }, false);
  define(Promise.prototype, Symbol.toPrimitive, refusePromiseAsValue, false);
  if (!hasLocales) bridgeLocales();
  installLibraries();
  rememberGlobals();
}

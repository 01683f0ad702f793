// The entry point of the child process, which holds the REPLs of one root. The build bundles it into one script.
import { setImmediate } from "node:timers/promises";
import { getHeapStatistics } from "node:v8";
import { createContext, Script } from "node:vm";
import { collectGarbage } from "../../core/heap.js";
import type { ChannelFrame } from "../channel/channel.js";
import { heapBytesOf, SHORT_MESSAGE_BYTES } from "../channel/message-size.js";
import { type HostLink, hostLink } from "../sandbox/host-link.js";
import {
  type EngineCommand,
  type EngineOutcome,
  FRAME,
  FULL_SHARE,
  type Headed,
  joinHeader,
  splitHeader,
} from "../sandbox/protocol.js";
import { reserveStack } from "../stack-reserve.js";
import type { OuterFunctions } from "./guest/prelude.js";
import { readFrame, restartFrames, writeFrame } from "./pipe.js";
import { V8_FRAME } from "./protocol.js";
import { createRealm, EMPTY_SCRIPT, type GuestRealm, realmOf } from "./realm.js";

/** About what a new context takes, which is not the agent's doing. */
const CONTEXT_BYTES = 4 * 2 ** 20;
/** Garbage is collected before another realm runs if the last one seems to hold this share of its limit. */
const MIN_SHARE_TO_COLLECT = 1 / 8;

const realms = new Map<number, GuestRealm>();
/** The commands in progress, innermost last. */
const running: { readonly command: EngineCommand; readonly link: HostLink }[] = [];
/** They may hold output, which goes with the command that cleans up. */
const stoppedLinks: HostLink[] = [];
const signalScope = createContext({ work: () => {} });
const runWork = new Script("work()");
const jobless = createContext({}, { microtaskMode: "afterEvaluate" });

function usedBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

function collect(): void {
  // V8 holds the target of a new WeakRef until it next finishes a queue of jobs.
  EMPTY_SCRIPT.runInContext(jobless);
  collectGarbage();
}

/** How many times as long as a collection took the guest should work before it asks for another. */
const WORK_PER_COLLECTION = 8;
let affordableAt = 0;

const nextAffordableAt = (start: number) => start + (WORK_PER_COLLECTION + 1) * (performance.now() - start);

function collectForGuest(when: "now" | "ask"): boolean {
  const start = performance.now();
  if (when === "ask") return start >= affordableAt;
  collect();
  affordableAt = nextAffordableAt(start);
  return true;
}

const baseBytes = usedBytes();
/** The sum of every realm's `heldBytes`. */
let attributedBytes = 0;

/** The realms share a heap, so whatever the others were not found to hold counts as this one's. */
function measure(realm: GuestRealm): number {
  attributedBytes -= realm.heldBytes;
  realm.heldBytes = Math.max(0, usedBytes() - baseBytes - attributedBytes);
  attributedBytes += realm.heldBytes;
  return realm.heldBytes;
}

function measureLive(realm: GuestRealm): number {
  writeFrame(V8_FRAME.measuring);
  // Array buffers that one collection finds are freed in the background, and the next waits for that.
  collect();
  collect();
  return measure(realm);
}

const holdsMoreThan = (realm: GuestRealm, bytes: number): boolean =>
  measure(realm) > bytes + CONTEXT_BYTES && measureLive(realm) > bytes + CONTEXT_BYTES;

let latest: EngineCommand | undefined;
let switchAffordableAt = 0;

/** Garbage in one realm's figure would hide as much of the next one's data, and the first would be blamed for that. */
function switchTo(command: EngineCommand): void {
  const previous = latest?.repl === command.repl ? undefined : latest;
  latest = command;
  const realm = previous && realms.get(previous.repl);
  const start = performance.now();
  if (!realm || measure(realm) < MIN_SHARE_TO_COLLECT * previous.limitBytes || start < switchAffordableAt) return;
  measureLive(realm);
  switchAffordableAt = nextAffordableAt(start);
}

/** Agent code can also run between commands, as a finalizer does. It then reaches nothing. */
function admittedLink(text: unknown, isJson: boolean): HostLink | undefined {
  const link = running.at(-1)?.link;
  if (typeof text !== "string") return link;
  const bytes = text.length < SHORT_MESSAGE_BYTES ? 4 * text.length : heapBytesOf(Buffer.from(text), isJson);
  return link?.admit(bytes) ? link : undefined;
}

const outer: OuterFunctions = {
  ask: (request) => admittedLink(request, true)?.ask(String(request)) ?? null,
  quick(...args) {
    const isAdmitted = args.every((arg) => typeof arg !== "string" || admittedLink(arg, false));
    const link = isAdmitted ? admittedLink(undefined, false) : undefined;
    return link ? link.quick(args as Parameters<HostLink["quick"]>[0]) : null;
  },
  print: (text, task) => admittedLink(text, false)?.print(String(text), Number(task)),
  now: () =>
    running.at(-1)?.command.asksForTime
      ? (admittedLink(undefined, false) as HostLink).askNumber(FRAME.now)
      : Date.now(),
  collect: collectForGuest,
  fromBase64: (text) => Buffer.from(text, "base64").toString("latin1"),
  toBase64: (text) => Buffer.from(text, "latin1").toString("base64"),
};

/** Spins if the host is stopping the code, until the signal terminates it. */
function nextFrame(): ChannelFrame {
  const frame = readFrame();
  while (frame.kind === V8_FRAME.halt);
  return frame;
}

function exchange(kind: string, text: string): string {
  reserveStack();
  writeFrame(kind, text);
  let frame = nextFrame();
  const isNested = frame.kind === FRAME.command;
  while (frame.kind === FRAME.command) frame = execute(frame);
  const own = running.at(-1)?.command;
  if (isNested && own) switchTo(own);
  if (isNested || frame.kind === V8_FRAME.arm) writeFrame(V8_FRAME.armed);
  return (frame.kind === V8_FRAME.arm ? nextFrame() : frame).body.toString();
}

function setUp({ repl, timeZone, seed }: EngineCommand): GuestRealm {
  if (timeZone === undefined) delete process.env.TZ;
  else if (timeZone !== process.env.TZ) process.env.TZ = timeZone;
  const realm = realms.get(repl) as GuestRealm;
  if (seed) realm.seed(...seed);
  return realm;
}

/** Measures the realm after a command. A clean-up that finds it too full deletes the turn's variables. */
function enforceMemoryLimit(realm: GuestRealm, { cleansUp, limitBytes, newVariables = [] }: EngineCommand) {
  const maxBytes = cleansUp === "memory" ? FULL_SHARE * limitBytes : limitBytes;
  let isFull = holdsMoreThan(realm, maxBytes);
  const dropsVariables = isFull && cleansUp !== undefined;
  if (dropsVariables && realm.drop(newVariables)) isFull = holdsMoreThan(realm, maxBytes);
  // A job that stopped code left queued may be all that holds the memory, so it takes two clean-ups to give up.
  // The jobs run between the two, unless the host calls one of the agent's functions first.
  const isBroken = isFull && dropsVariables && realm.wasLeftFull;
  realm.wasLeftFull = isFull && (dropsVariables || realm.wasLeftFull);
  realm.mayHaveJobs ||= realm.wasLeftFull;
  return { isFull, isBroken, dropsVariables };
}

function perform(command: EngineCommand, message: string, link: HostLink): Headed<EngineOutcome> {
  const { notices, cell, runsJobs, cleansUp } = command;
  const realm = setUp(command);
  switchTo(command);
  let status: EngineOutcome["status"] = "done";
  let answer = "";
  try {
    if (notices) realm.notify(notices);
  } catch {
    status = "failed";
  }
  // Cleaning up runs no agent code, and must not be cut short.
  if (!cleansUp) writeFrame(V8_FRAME.armed);
  // V8 cannot discard jobs, so they get one chance to unwind. If that is stopped too, they wait for the next command.
  realm.stopsInARow += cleansUp ? 1 : 0;
  if (cleansUp && realm.stopsInARow > 1) realm.mayHaveJobs = false;
  try {
    if (!cleansUp && status === "done") {
      realm.mayHaveJobs = true;
      if (cell) realm.evaluate(cell.code, cell.file);
      const answered = realm.receive(message);
      if (typeof answered === "string") answer = answered;
      if (runsJobs) realm.runJobs();
      realm.stopsInARow = 0;
    }
  } catch {
    // The guest runtime catches every error that it has the stack to report.
    status = "tooDeep";
  }
  const bytes = answer.length < SHORT_MESSAGE_BYTES ? 0 : heapBytesOf(Buffer.from(answer), true);
  if (bytes > 0 && !link.admit(bytes)) status = "aborted";
  const { isFull, isBroken, dropsVariables } = enforceMemoryLimit(realm, command);
  // Node reports a rejection only later, in its event loop, so the host must always ask.
  const facts = { hasJobs: realm.mayHaveJobs, sawRejection: true, heldBytes: realm.heldBytes, dropsVariables };
  if (isFull) return [{ ...facts, status: "outOfMemory", broken: isBroken }, ""];
  if (status === "failed") return [{ ...facts, status, broken: true, reason: "its runtime was damaged" }, ""];
  return [{ ...facts, status }, answer];
}

/** Runs a command where a signal can terminate it, and returns the host's next frame. */
function execute({ body }: ChannelFrame): ChannelFrame {
  const [command, message] = splitHeader<EngineCommand>(body.toString());
  const link = hostLink(exchange, () => false);
  const depth = running.push({ command, link }) - 1;
  let next: ChannelFrame | undefined;
  signalScope.work = () => {
    const result = perform(command, message, link);
    for (const held of [...stoppedLinks.splice(0), link]) held.flush();
    writeFrame(FRAME.outcome, joinHeader(...result));
    next = nextFrame();
  };
  try {
    runWork.runInContext(signalScope, { breakOnSigint: true, displayErrors: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_INTERRUPTED") process.exit(1);
    restartFrames();
    if (depth === 0) stoppedLinks.push(link);
    writeFrame(V8_FRAME.stopped);
    while (readFrame().kind !== V8_FRAME.resume);
  }
  running.length = depth;
  return next ?? readFrame();
}

/** Only between commands, so that the realm's last jobs reach nothing. */
async function closeRealm(id: number): Promise<void> {
  // A finalizer that is due may queue one more job.
  await setImmediate();
  const realm = realms.get(id);
  realms.delete(id);
  attributedBytes -= realm?.heldBytes ?? 0;
  realm?.emptyJobQueue();
}

async function main(): Promise<void> {
  // A script from standard input gets these as globals, where nothing needs them.
  for (const name of ["require", "module", "exports"]) Reflect.deleteProperty(globalThis, name);
  // A finalizer of the agent's may throw.
  process.on("uncaughtException", () => {});
  process.on("unhandledRejection", (reason, promise) => realmOf(promise)?.rejected(promise, reason, 0));
  process.on("rejectionHandled", (promise) => realmOf(promise)?.rejected(promise, undefined, 1));
  // The first context is made while the model writes.
  let spare: GuestRealm | undefined = createRealm(outer);
  for (let frame = readFrame(); ; ) {
    if (frame.kind === FRAME.command) {
      // Node reports rejections only in its event loop. That may run agent code, so the host's clock must be running.
      await setImmediate();
      frame = execute(frame);
      continue;
    }
    const id = Number(frame.body.toString());
    if (frame.kind === V8_FRAME.close) await closeRealm(id);
    else {
      realms.set(id, spare ?? createRealm(outer));
      spare = undefined;
      writeFrame(V8_FRAME.ready);
    }
    frame = readFrame();
  }
}

void main();

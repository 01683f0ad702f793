import { type DataNode, type ReplicaUpdates, STATUS } from "../../channel/messages.js";
import { shadowOf } from "../../channel/patches.js";
import type { Wire } from "../../channel/wire.js";
import { restoreTask, runningTask } from "./tasks.js";

/** The engine passes the host's functions as globals, which agent code must not find. */
export function takeGlobal<T>(name: string): T {
  const fn = Reflect.get(globalThis, name);
  Reflect.deleteProperty(globalThis, name);
  return fn;
}

const sendText = takeGlobal<(request: string) => string>("ask");
export const quick = takeGlobal<(task: number, mask: number, ...values: unknown[]) => unknown>("quick");
export const printText = takeGlobal<(text: string, task: number) => void>("print");
export const compareText = takeGlobal<(a: string, b: string) => number>("compare");
/** Collects garbage, or says whether that is affordable. Only an engine that does not count references has it. */
export const collect = takeGlobal<((when: "now" | "ask") => boolean) | undefined>("collect");
export const { parse, stringify } = JSON;

/** What went into a message: the objects behind its nodes, and the ids of the replicas that it mentions. */
export interface SentData {
  objects: readonly object[];
  /** For a call: the objects as they were then. */
  shadows?: readonly object[];
  /** The length of the message. */
  chars?: number;
  readonly replicaIds: number[];
}

interface GuestMembrane {
  encode(values: unknown[], sent?: SentData): [nodes: DataNode[], wires: Wire[]];
  decode(wire: Wire | undefined): unknown;
  /** Forgets all that was cached of host objects. */
  invalidate(): void;
  /** See `replicas.ts` for these three. */
  sync(only?: readonly number[]): void;
  syncQuietly(force?: boolean): void;
  applyUpdates(updates: ReplicaUpdates, sent?: SentData): void;
}

/** Filled in by `main.ts`. Importing these would be circular, since they make requests themselves. */
export const membrane = {} as GuestMembrane;

/** Whether the last request ran no host code. */
export let cachesWereValid = true;

/** The length of the replies so far, which the guest may be caching, and of the data that it has stored. */
export let receivedChars = 0;

/** Counts data that has become replicas towards the next sweep. */
export function countStored({ chars = 0 }: SentData): void {
  receivedChars += chars;
}

const CALLS = { apply: true, construct: true };
/** The requests after which host code reads their values. */
const HANDING_OVER = { ...CALLS, settled: true };

/** Sends a request to the host, and returns the answer undecoded. `onAccepted` runs first, unless the host threw. */
export function request(operation: string, values: unknown[], onAccepted?: () => void): Wire {
  const task = runningTask();
  for (let hasSynced = false; ; hasSynced = true) {
    const sent: SentData = { objects: [], replicaIds: [] };
    const message = [operation, task.id, membrane.encode(values, sent)];
    if (sent.replicaIds.length > 0 && operation in HANDING_OVER) membrane.sync(sent.replicaIds);
    if (sent.objects.length > 0 && operation in CALLS) sent.shadows = sent.objects.map(shadowOf);
    const text = stringify(hasSynced ? [...message, true] : message);
    const reply = sendText(text);
    sent.chars = text.length;
    if (sent.objects.length > 0 && !(operation in HANDING_OVER)) countStored(sent);
    restoreTask(task);
    const answer = parseReply(reply, sent, onAccepted);
    if (answer !== undefined) return answer;
    membrane.sync();
  }
}

/** Tells the host that the runtime is beyond repair, without the encoder, which may be what is broken. */
export function reportDamage(isFromThisTurn: boolean): void {
  sendText(`["damaged",${runningTask().id},[[],[${isFromThisTurn}]]]`);
}

/** After `quick` returned null: the answer, or undefined if the request must be sent again in full. */
export function takePendingReply(): Wire | undefined {
  const reply = sendText("");
  return reply === "" ? undefined : parseReply(reply);
}

/** Returns undefined if the host wants the guest's patches first. */
function parseReply(text: string, sent?: SentData, onAccepted?: () => void): Wire | undefined {
  receivedChars += text.length;
  const reply = parse(text);
  const status = reply[0];
  if (status === STATUS.syncFirst) return undefined;
  if (status !== STATUS.cachesValid) membrane.invalidate();
  if (status !== STATUS.threw) onAccepted?.();
  if (reply.length > 2) membrane.applyUpdates(reply[2], sent);
  cachesWereValid = status === STATUS.cachesValid;
  if (status === STATUS.threw) throw membrane.decode(reply[1]);
  return reply[1];
}

export const askHost = (operation: string, ...values: unknown[]): unknown =>
  membrane.decode(request(operation, values));

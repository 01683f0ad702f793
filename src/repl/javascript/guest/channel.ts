import { type DataNode, STATUS } from "../../channel/messages.js";
import type { Wire } from "../../channel/wire.js";
import { restoreTask, runningTask } from "./tasks.js";

/** The engine passes the host's functions as globals, which agent code must not find. */
function takeGlobal<T>(name: string): T {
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

interface GuestMembrane {
  encode(values: unknown[]): [nodes: DataNode[], wires: Wire[]];
  decode(wire: Wire | undefined): unknown;
  /** Forgets all that was cached of host objects. */
  invalidate(): void;
}

/** Filled in by `main.ts`. Importing these would be circular, since they make requests themselves. */
export const membrane = {} as GuestMembrane;

/** Whether the last request ran no host code. */
export let cachesWereValid = true;

/** The length of the replies so far, which the guest may be caching. */
export let receivedChars = 0;

/** Sends a request to the host, and returns the answer undecoded. */
export function request(operation: string, values: unknown[]): Wire {
  const task = runningTask();
  const reply = sendText(stringify([operation, task.id, membrane.encode(values)]));
  restoreTask(task);
  return parseReply(reply);
}

/** After `quick` returned null: the answer, or undefined if the request must be sent again in full. */
export function takePendingReply(): Wire | undefined {
  const reply = sendText("");
  return reply === "" ? undefined : parseReply(reply);
}

function parseReply(text: string): Wire {
  receivedChars += text.length;
  const reply = parse(text);
  cachesWereValid = reply[0] === STATUS.cachesValid;
  if (cachesWereValid) return reply[1];
  membrane.invalidate();
  if (reply[0] === STATUS.threw) throw membrane.decode(reply[1]);
  return reply[1];
}

export const askHost = (operation: string, ...values: unknown[]): unknown =>
  membrane.decode(request(operation, values));

import { type DataNode, STATUS } from "../../channel/messages.js";
import type { Wire } from "../../channel/wire.js";
import { restore, running } from "./tasks.js";

function take<T>(name: string): T {
  const fn = Reflect.get(globalThis, name);
  Reflect.deleteProperty(globalThis, name);
  return fn;
}

const send = take<(request: string) => string>("ask");
export const quick = take<(task: number, mask: number, ...values: unknown[]) => unknown>("quick");
export const printText = take<(text: string, task: number) => void>("print");
export const compareText = take<(a: string, b: string) => number>("compare");
export const { parse, stringify } = JSON;

interface Membrane {
  encode(values: unknown[]): [nodes: DataNode[], wires: Wire[]];
  decode(wire: Wire | undefined): unknown;
  /** Forgets all that was cached of host objects. */
  invalidate(): void;
}

/** Filled in by `main`, because these parts make requests themselves. */
export const membrane = {} as Membrane;

/** Whether the last request ran no host code. */
export let wasPure = true;

/** Has the host do something, and gives its answer undecoded. */
export function request(operation: string, values: unknown[]): Wire {
  const task = running();
  const reply = send(stringify([operation, task.id, membrane.encode(values)]));
  restore(task);
  return open(reply);
}

/** After `quick` gave null: its answer, or undefined if it needs to be made as a full request. */
export function collect(): Wire | undefined {
  const reply = send("");
  return reply === "" ? undefined : open(reply);
}

function open(text: string): Wire {
  const reply = parse(text);
  wasPure = reply[0] === STATUS.pure;
  if (wasPure) return reply[1];
  membrane.invalidate();
  if (reply[0] === STATUS.threw) throw membrane.decode(reply[1]);
  return reply[1];
}

export const ask = (operation: string, ...values: unknown[]): unknown => membrane.decode(request(operation, values));

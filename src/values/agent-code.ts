import { isObject } from "./kinds.js";
import { sharedState } from "./shared-state.js";

/** The text of a cell as the model wrote it. The registry holds it weakly, so its REPL must keep a reference. */
export interface CellSource {
  readonly id: number;
  readonly text: string;
  /** The part of `text` that defines the function or class at this position. */
  definitionAt(line: number, nth: number, withoutTypes: boolean): string | undefined;
}

/**
 * Where a function stands in its cell: its line, and how many functions start before it on that line. Classes all
 * count as being on line 0.
 */
export interface FunctionOrigin {
  readonly source: CellSource;
  readonly line: number;
  readonly nth: number;
}

const MARK = /\/\*@(\d+):(\d+):(\d+)\*\/[)}]$/;
const cells = sharedState("cells", () => ({ sources: new Map<number, WeakRef<CellSource>>(), lastId: 0 }));
const { sources } = cells;
const forgotten = new FinalizationRegistry<number>((id) => sources.delete(id));
const agentMade = sharedState("agentMade", () => new WeakSet<object>());
const functionProxies = sharedState(
  "functionProxies",
  () => new WeakMap<object, { text(): string; owns(source: CellSource): boolean }>(),
);

export function registerCell(text: string, definitionAt: CellSource["definitionAt"]): CellSource {
  const source = { id: ++cells.lastId, text, definitionAt };
  sources.set(source.id, new WeakRef(source));
  forgotten.register(source, source.id);
  return source;
}

/** A comment for the very end of a compiled function or class, which leads back to what the model wrote. */
export const originMark = ({ source, line, nth }: FunctionOrigin): string => `/*@${source.id}:${line}:${nth}*/`;

/** Registers the proxy of a function inside an engine: how to get its source, and which cells its REPL compiled. */
export function registerFunctionProxy(fn: object, text: () => string, owns: (source: CellSource) => boolean): void {
  functionProxies.set(fn, { text, owns });
}

/** For an agent's function this is its compiled code, which is plain JavaScript and ends with its mark. */
export const functionText = (fn: object): string =>
  functionProxies.get(fn)?.text() ?? Function.prototype.toString.call(fn);

/** Agent code can write a mark by hand, which must not show it another invoke's cell: hence `owns`. */
export function markedOrigin(text: string, owns?: (source: CellSource) => boolean): FunctionOrigin | undefined {
  const [, id, line, nth] = MARK.exec(text.slice(-64)) ?? [];
  const source = sources.get(Number(id))?.deref();
  if (!source || owns?.(source) === false) return undefined;
  return { source, line: Number(line), nth: Number(nth) };
}

export const originOf = (fn: object, text: string): FunctionOrigin | undefined =>
  markedOrigin(text, functionProxies.get(fn)?.owns);

/** What the model wrote for the function, method or class whose compiled code ends with `text`. */
export function markedSource(
  text: string,
  owns?: (source: CellSource) => boolean,
  withoutTypes = false,
): string | undefined {
  const origin = markedOrigin(text, owns);
  return origin?.source.definitionAt(origin.line, origin.nth, withoutTypes);
}

/** A function's source. For an agent's, that is what the model wrote, types and comments included. */
export function writtenSource(fn: object): string {
  const text = functionText(fn);
  return markedSource(text, functionProxies.get(fn)?.owns) ?? text;
}

const builtIns = sharedState("builtIns", () => new WeakMap<object, object>());

/** Records which of the host's constructors a harmless substitute, given to agent code, represents. */
export function registerBuiltIn(substitute: object, real: object): void {
  builtIns.set(substitute, real);
}

export const realBuiltIn = (value: unknown): unknown => builtIns.get(value as object) ?? value;

/**
 * Marks an object or function as made by agent code. The runtime then never takes it for a model, a hook or a tool of
 * the host. A REPL calls this for each function, and each object that holds one, that agent code hands to the host.
 */
export function markAgentMade(object: object): void {
  agentMade.add(object);
}

export function isAgentMade(value: unknown): boolean {
  if (!isObject(value)) return false;
  return agentMade.has(value) || (typeof value === "function" && MARK.test(functionText(value).slice(-64)));
}

import { isObject } from "./kinds.js";
import { sharedState } from "./shared-state.js";

/** The text of a cell as the model wrote it. The registry holds it weakly, so its REPL must keep a reference. */
export interface CellSource {
  readonly id: number;
  readonly text: string;
}

/** Where a function stands in its cell: its line, and how many functions start before it on that line. */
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

export function registerCell(text: string): CellSource {
  const source = { id: ++cells.lastId, text };
  sources.set(source.id, new WeakRef(source));
  forgotten.register(source, source.id);
  return source;
}

/** A comment for the very end of a compiled function, which leads back to its types and doc comment. */
export const originMark = ({ source, line, nth }: FunctionOrigin): string => `/*@${source.id}:${line}:${nth}*/`;

/** Registers the proxy of a function inside an engine: how to get its source, and which cells its REPL compiled. */
export function registerFunctionProxy(fn: object, text: () => string, owns: (source: CellSource) => boolean): void {
  functionProxies.set(fn, { text, owns });
}

export const functionText = (fn: object): string =>
  functionProxies.get(fn)?.text() ?? Function.prototype.toString.call(fn);

export function originOf(fn: object, text: string): FunctionOrigin | undefined {
  const [, id, line, nth] = MARK.exec(text.slice(-64)) ?? [];
  const source = sources.get(Number(id))?.deref();
  // Agent code can write a mark by hand, which must not show it another invoke's cell.
  if (!source || functionProxies.get(fn)?.owns(source) === false) return undefined;
  return { source, line: Number(line), nth: Number(nth) };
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

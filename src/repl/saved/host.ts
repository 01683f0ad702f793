// The host's part in saving and restoring variables, for every language. A guest saves its own objects and only points
// at the host's. Those are saved here: an input by its name, and anything else by value.
import { types } from "node:util";
import { detailReader } from "../../core/failure-details.js";
import type { LostVariable, RestoredVariables, SavedVariables, SaveRequest } from "../../core/repl.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { dataOf, isView, viewOf } from "../../values/readonly-view.js";
import { clip } from "../../values/text.js";
import {
  type FailedNodes,
  type GuestGraph,
  type SavedGraph,
  type SavedNode,
  type SavedValue,
  type SavedVariable,
  saveSmallFirst,
  TOO_LARGE,
  UnsavedError,
} from "./graph.js";
import { dataProperty, type InputIndex, indexInputs } from "./input-index.js";
import { isNode, reachable, variablesReaching } from "./reachability.js";
import { readGraph } from "./reader.js";
import { GraphWriter } from "./writer.js";

/** Saving and restoring is the runtime's work, so a low `timeoutMs` must not stop it. */
export const SAVE_TIMEOUT_MS = 60_000;
const MAX_REASON_CHARS = 200;

/** What the host has bound in a REPL, and what its policy hides. */
export interface HostVariables {
  readonly given: ReadonlyMap<string, unknown>;
  readonly hides: PropertyFilter | undefined;
}

/** Copies of parts of an input. They are restored as read-only, since a write to one would not reach the input. */
const inputCopies = new WeakSet<object>();

export const inputsIndexOf = ({ given, hides }: HostVariables, { byValue }: SaveRequest): InputIndex =>
  indexInputs(new Map([...given].filter(([name]) => !byValue.includes(name))), hides);

interface GuestSave {
  /** Agent code may have forged it, so none of it is rebuilt on the host. */
  readonly graph: GuestGraph;
  readonly hostObjects: readonly unknown[];
  /** If the REPL has made it already. */
  readonly index?: InputIndex;
}

/** Adds the host's objects to what a guest has saved, and leaves out each variable that is not whole or does not fit. */
export function completeSave(
  { graph, hostObjects, index }: GuestSave,
  host: HostVariables,
  request: SaveRequest,
): SavedVariables {
  const { nodes } = graph;
  const guestNodes = nodes.length;
  const inputs = index ?? (hostObjects.length > 0 ? inputsIndexOf(host, request) : indexInputs(new Map()));
  const writer = new GraphWriter(nodes, {
    isOpaque: types.isProxy,
    omitsErrorField: (error, key) => detailReader(error, key) === "host",
    referenceTo(object, member) {
      const path = inputs.paths.get(object);
      if (path) return ["input", [], ...path];
      if (isView(object)) return ["readonly", [member(dataOf(object))]];
      if (types.isProxy(object)) throw new UnsavedError("it holds a proxy, or an object that another agent made");
      return inputCopies.has(object) ? unfrozenNode(object, member) : undefined;
    },
  });
  const kept = new Set<number>();
  const sizes = new Map<SavedVariable, number>();

  function save(variable: SavedVariable, maxChars: number): number {
    const added = [...reachable(nodes, [variable[1]], (at) => kept.has(at))];
    const own = added.map(
      (at) => (at < guestNodes && nodes[at]) || (["lost", [], "it could not be read"] as SavedNode),
    );
    const lost = own.find(([type]) => type === "lost");
    if (lost) throw new UnsavedError(String(lost[2]));
    const chars = Buffer.byteLength(JSON.stringify([variable, own]));
    if (chars > maxChars) throw new UnsavedError(TOO_LARGE);
    const pointers = own.filter(([type]) => type === "host");
    const held = writer.add(
      pointers.map(([, , at]) => hostObjects[Number(at)]),
      maxChars - chars,
    );
    for (const [at, pointer] of pointers.entries()) pointer.splice(1, Infinity, [held.saved[at] as SavedValue]);
    for (const at of added) kept.add(at);
    sizes.set(variable, chars + held.chars);
    return chars + held.chars;
  }
  const reasons = saveSmallFirst(graph.variables, request.maxBytes, save);
  for (let at = 0; at < guestNodes; at++) if (!kept.has(at)) nodes[at] = null;
  protectCopies(nodes, (at) => {
    const source = writer.sources[at];
    return isObject(source) && !inputs.paths.has(source) && (inputs.all.has(source) || inputCopies.has(source));
  });
  nodes.length = nodes.findLastIndex(Boolean) + 1;
  const variables = graph.variables.filter((variable) => !reasons.has(variable));
  return {
    data: JSON.stringify({ variables, nodes }),
    names: [...sizes].sort((a, b) => a[1] - b[1]).map(([[name]]) => String(name)),
    lost: [...reasons].map(([[name], reason]) =>
      reason === TOO_LARGE
        ? { ...lostVariable(name, tooLarge(request)), isTooLarge: true }
        : lostVariable(name, reason),
    ),
    replaced: graph.replaced.map(String),
  };
}

/** Saves a copy that an earlier restore froze as if it were not frozen, since the original was not. */
function unfrozenNode(copy: object, member: (value: unknown) => SavedValue): SavedNode | undefined {
  if (Array.isArray(copy)) return ["array", Array.from(copy, member)];
  return Object.getPrototypeOf(copy) === Object.prototype
    ? ["object", Object.entries(copy).flat().map(member)]
    : undefined;
}

const tooLarge = ({ maxBytes }: SaveRequest) =>
  `it does not fit in the limit of ${maxBytes / 2 ** 20} MB for all variables`;

const lostVariable = (name: unknown, reason: string): LostVariable => ({
  name: clip(String(name), MAX_REASON_CHARS),
  reason: clip(reason, MAX_REASON_CHARS),
});

/** Puts a `readonly` node wherever something else refers to a copy of a part of an input. */
function protectCopies(nodes: SavedGraph["nodes"], isCopy: (index: number) => boolean): void {
  for (const [index, node] of [...nodes.entries()]) {
    if (!node || node[0] === "readonly" || isCopy(index)) continue;
    node[1] = node[1].map((value) =>
      isNode(value) && isCopy(value[0]) ? [nodes.push(["readonly", [value]]) - 1] : value,
    );
  }
}

function inputAt({ given, hides }: HostVariables, [name, ...keys]: readonly string[]): unknown {
  const step = (holder: unknown, key: string) =>
    isObject(holder) && !hides?.(key) ? dataProperty(holder, key) : undefined;
  const found = keys.reduce(step, given.get(name as string));
  if (found === undefined) throw new Error(`${[name, ...keys].join(".")} is no longer an input`);
  return found;
}

interface RestorePlan {
  /** For the guest to rebuild. `["host", [], n]` in it stands for the nth of `hostValues`. */
  readonly graph: SavedGraph;
  readonly hostValues: readonly unknown[];
  /** Takes the nodes that the guest could not rebuild. The caller must drop the variables that this names as lost. */
  outcome(failed: FailedNodes): RestoredVariables;
}

/** Rebuilds the host's objects for the variables with these names. */
export function planRestore(data: string, names: readonly string[], host: HostVariables): RestorePlan {
  const stored = JSON.parse(data) as SavedGraph;
  const wanted = new Set(names);
  const whole = { nodes: stored.nodes, variables: stored.variables.filter(([name]) => wanted.has(name)) };
  const { nodes } = whole;
  const needed = reachable(
    nodes,
    whole.variables.map(([, value]) => value),
  );
  const pointers = [...needed].filter((at) => nodes[at]?.[0] === "host");
  const {
    values,
    made,
    failed: failedHere,
  } = readGraph(
    nodes,
    pointers.map((at) => nodes[at]?.[1][0] as SavedValue),
    {
      global: (name) =>
        /^(URL|URLSearchParams|Intl|Temporal)$/.test(name) ? Reflect.get(globalThis, name) : undefined,
      other([type, members, ...path], read) {
        if (type === "readonly") return viewOf(read(members[0]));
        if (type === "input") return inputAt(host, path.map(String));
        throw new Error(`its type, ${type}, is unknown`);
      },
    },
  );
  const views = [...made.keys()].filter((at) => nodes[at]?.[0] === "readonly");
  for (const at of reachable(
    nodes,
    views.map((view) => [view]),
  )) {
    const copy = dataOf(made.get(at));
    if (!isObject(copy) || nodes[at]?.[0] === "input") continue;
    inputCopies.add(copy);
    // The host's functions get the copy itself, and a write of theirs would be lost too.
    if (Array.isArray(copy) || isPlainObject(copy)) Object.freeze(copy);
  }
  const unusable = variablesReaching(whole, failedHere);
  const forGuest = nodes.map((node, at) => (made.has(at) || !needed.has(at) ? null : node));
  for (const [position, at] of pointers.entries()) forGuest[at] = ["host", [], position];
  return {
    graph: { variables: whole.variables.filter(([name]) => !unusable.has(name)), nodes: forGuest },
    hostValues: values,
    outcome(failed) {
      const lost = variablesReaching(whole, [...failedHere, ...failed]);
      const readonly = [
        ...variablesReaching(
          whole,
          views.map((at) => [at, true] as const),
        ).keys(),
      ];
      return {
        lost: [...lost].map(([name, reason]) => lostVariable(name, String(reason))),
        readonly: readonly.filter((name) => !lost.has(name)),
      };
    },
  };
}

import { Console } from "node:console";
import { inspect } from "node:util";
import { formatCount } from "../values/text.js";
import { decodeWith, define, type Wire } from "./channel/wire.js";
import { type InspectNode, type InspectTree, PRINT_DEPTH, PRINT_ITEMS } from "./display.js";

const FORMAT = { depth: PRINT_DEPTH, maxArrayLength: PRINT_ITEMS, breakLength: 120 };
const MAX_GROUP_DEPTH = 20;
const MAX_MEMBERS = 50_000;

const shownAs = (label: string) => ({ [inspect.custom]: () => label });

function named(Base: new () => object, name: string): new () => object {
  return name === Base.name ? Base : Object.defineProperty(class extends Base {}, "name", { value: name });
}

function createEmpty({ kind, label }: InspectNode): object {
  const name = String(label);
  if (kind === "array") return new (named(Array, name))();
  if (kind === "map") return new (named(Map, name))();
  if (kind === "set") return new (named(Set, name))();
  if (kind === "object") return new (named(Object, name))();
  if (kind !== "error") return shownAs(name);
  const error = new Error();
  define(error, "name", name.slice(0, name.indexOf(":")), false);
  define(error, "stack", name, false);
  return error;
}

/** A collection that was cut short must still tell its true size. */
function withSize(collection: Map<unknown, unknown> | Set<unknown>, size: number): void {
  const format = (depth: number) => {
    Reflect.deleteProperty(collection, inspect.custom);
    return inspect(collection, { ...FORMAT, depth })
      .replace(`(${collection.size})`, `(${size})`)
      .replace(/1 more item(?=\s*\}$)/, `${size - PRINT_ITEMS} more items`);
  };
  define(collection, inspect.custom, format, false);
}

/**
 * Builds inert objects from the nodes, for Node's own formatter. A node that occurs in several places is built anew
 * in each, within a budget, because the formatter would otherwise take exponential time over it.
 */
function buildValues({ roots, nodes }: InspectTree): unknown[] {
  const ancestors = new Map<InspectNode, object>();
  let left = MAX_MEMBERS;
  function value(wire: Wire | undefined): unknown {
    left -= typeof wire === "string" ? 1 + wire.length / 100 : 1;
    return decodeWith(wire, ([, position]) => build(nodes[Number(position)] as InspectNode));
  }
  function build(node: InspectNode): object {
    const { kind, label, items = [], fields = [], size = 0 } = node;
    if (ancestors.has(node)) return ancestors.get(node) as object;
    if (kind !== "text" && (left < 0 || ancestors.size > PRINT_DEPTH)) return shownAs(`[${label}]`);
    const object = createEmpty(node);
    ancestors.set(node, object);
    for (const [key, wire] of fields) define(object, String(key), value(wire));
    for (let at = 0; at < items.length; at++) {
      if (Array.isArray(object)) object.push(value(items[at]));
      else if (object instanceof Set) object.add(value(items[at]));
      else if (object instanceof Map) object.set(value(items[at]), value(items[++at]));
    }
    ancestors.delete(node);
    if (Array.isArray(object)) object.length = size;
    else if ((object instanceof Map || object instanceof Set) && size > object.size) withSize(object, size);
    return object;
  }
  return roots.map(value);
}

/** Node's `console`, for arguments that `display.ts` has read. Each call returns the text that it printed. */
export function inspectTreeConsole(): (method: string, args: InspectTree, clock?: { now(): number }) => string {
  let printed = "";
  let groups = 0;
  const stream = { write: (text: string) => (printed += text) } as unknown as NodeJS.WritableStream;
  const console = new Console({ stdout: stream, ignoreErrors: false, inspectOptions: { ...FORMAT, colors: false } });
  // Node's own counters and clocks warn on the host's standard error about unknown labels.
  const counts = new Map<string, number>();
  const clocks = new Map<string, number>();

  return (method, tree, clock = performance) => {
    const args = buildValues(tree);
    const [first, ...rest] = args;
    const label = typeof first === "string" ? first.slice(0, 200) : "default";
    if (counts.size + clocks.size > 10_000) throw new RangeError("console has too many labels.");
    printed = "";
    switch (method) {
      case "table":
        console.table(first, Array.isArray(rest[0]) ? rest[0].slice(0, PRINT_ITEMS) : undefined);
        if (Array.isArray(first) && first.length > PRINT_ITEMS + 1) {
          console.log(`... ${formatCount(first.length - PRINT_ITEMS - 1)} more rows`);
        }
        break;
      case "group":
      case "groupCollapsed":
        if (groups++ < MAX_GROUP_DEPTH) console.group(...args);
        else console.log(...args);
        break;
      case "groupEnd":
        if (groups > 0 && --groups < MAX_GROUP_DEPTH) console.groupEnd();
        break;
      case "assert":
        console.assert(first, ...(rest as string[]));
        break;
      case "dir":
        console.log(inspect(first, FORMAT));
        break;
      case "count":
        counts.set(label, (counts.get(label) ?? 0) + 1);
        console.log("%s: %d", label, counts.get(label));
        break;
      case "countReset":
        counts.delete(label);
        break;
      case "time":
        clocks.set(label, clock.now());
        break;
      case "timeLog":
      case "timeEnd":
        console.log("%s: %sms", label, (clock.now() - (clocks.get(label) ?? NaN)).toFixed(3), ...rest);
        break;
      default:
        console.log(...args);
    }
    return printed;
  };
}

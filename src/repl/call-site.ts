import { RUNTIME } from "../values/runtime.js";

const MAX_FRAMES = 50;
/** Node's modules that only pass a call on. */
const FORWARDING = /^node:(async_hooks|domain|internal\/async_)/;
const DISPATCHING = /^node:(events|internal\/timers)$/;
/** The files of Deno and Bun, by the names that their counterparts have in Node. */
const NODE_NAMES: readonly [RegExp, string][] = [
  [/^ext:deno_web\/\d+_event\.js$/, "node:internal/event_target"],
  [/^ext:deno_node\/_events\.mjs$/, "node:events"],
  [/^ext:(deno_node\/internal\/|core\/\d+_)timers\.m?js$/, "node:internal/timers"],
  [/^(ext:(deno_node\/)?|internal:)/, "node:"],
];

/** Who is calling one of the agent's functions. */
export interface CallSite {
  /** Node itself, as opposed to code of the host's. */
  readonly isNode: boolean;
  /** An `EventTarget`, an `EventEmitter` or a timer, none of which has a use for the result. */
  readonly isDispatch: boolean;
  /** Whether any code could catch what the function throws. An `EventTarget` never lets its caller do so. */
  readonly canCatch: boolean;
  /** Whether there is no frame to go by. On Bun, timers and events call from native code, just as promises do. */
  readonly isUnknown?: boolean;
}

/** Undefined for a built-in function, such as `map`. */
function fileOf(frame: NodeJS.CallSite): string | undefined {
  const file = frame.isEval() ? "eval" : (frame.getFileName() ?? undefined);
  if (RUNTIME === "node" || file === undefined) return file;
  if (/^(\[native code\]|\[unknown\]|)$/.test(file)) {
    return /^(abort|dispatchEvent)$/.test(frame.getFunctionName() ?? "") ? "node:internal/event_target" : undefined;
  }
  return NODE_NAMES.reduce((name, [pattern, inNode]) => name.replace(pattern, inNode), file);
}

function framesBelow(callee: object): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder: { stack?: unknown } = {};
  try {
    Reflect.set(Error, "prepareStackTrace", (_: Error, frames: NodeJS.CallSite[]) => frames);
    Reflect.set(Error, "stackTraceLimit", MAX_FRAMES);
    Error.captureStackTrace(holder, callee as () => void);
    return Array.isArray(holder.stack) ? holder.stack : [];
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

/** Reads the stack below a function that is running, leaving out its nearest `skipped` callers. */
export function callSiteOf(callee: object, skipped = 0): CallSite {
  const files = framesBelow(callee)
    .slice(skipped)
    .flatMap((frame) => (frame.isAsync() ? [] : (fileOf(frame) ?? [])))
    .filter((file) => !FORWARDING.test(file));
  const [direct = "node:"] = files;
  if (direct === "node:internal/event_target") return { isNode: true, isDispatch: true, canCatch: false };
  const isDispatch = DISPATCHING.test(direct);
  const canCatch = !isDispatch || files.some((file) => !file.startsWith("node:"));
  return {
    isNode: direct.startsWith("node:"),
    isDispatch,
    canCatch,
    isUnknown: RUNTIME === "bun" && files.length === 0,
  };
}

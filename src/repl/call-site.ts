const MAX_FRAMES = 50;
/** Node's modules that only pass a call on. */
const FORWARDING = /^node:(async_hooks|domain|internal\/async_)/;
const DISPATCHING = /^node:(events|internal\/timers)$/;

/** Who is calling one of the agent's functions. */
export interface CallSite {
  /** Node itself, as opposed to code of the host's. */
  readonly isNode: boolean;
  /** An `EventTarget`, an `EventEmitter` or a timer, none of which has a use for the result. */
  readonly isDispatch: boolean;
  /** Whether any code could catch what the function throws. An `EventTarget` never lets its caller do so. */
  readonly canCatch: boolean;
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
    .flatMap((frame) => (frame.isAsync() ? [] : frame.isEval() ? "eval" : (frame.getFileName() ?? [])))
    .filter((file) => !FORWARDING.test(file));
  const [direct = "node:"] = files;
  if (direct === "node:internal/event_target") return { isNode: true, isDispatch: true, canCatch: false };
  const isDispatch = DISPATCHING.test(direct);
  const canCatch = !isDispatch || files.some((file) => !file.startsWith("node:"));
  return { isNode: direct.startsWith("node:"), isDispatch, canCatch };
}

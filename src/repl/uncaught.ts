import { isObject } from "../values/kinds.js";
import { queueMicrotask } from "../values/real-time.js";

type UncaughtReporter = (thrown: unknown) => void;

const reports = new WeakMap<object, UncaughtReporter>();
/** A primitive has no identity, so it is remembered only until the next microtask. */
let primitive: { readonly thrown: unknown; readonly report: UncaughtReporter } | undefined;
let monitoring = false;

/** Node calls this before it looks for a handler. For any other error, the process does as it would have. */
function monitor(thrown: unknown, origin: string): void {
  const known = primitive && Object.is(primitive.thrown, thrown) ? primitive.report : undefined;
  const report = isObject(thrown) ? reports.get(thrown) : known;
  // A rejection belongs to a promise of the host's, which could have handled it.
  if (!report || origin !== "uncaughtException" || process.hasUncaughtExceptionCaptureCallback()) return;
  try {
    process.setUncaughtExceptionCaptureCallback(() => {
      process.setUncaughtExceptionCaptureCallback(null);
      report(thrown);
    });
  } catch {
    // The domain module is in use, and decides what becomes of uncaught errors.
  }
}

/** If nothing catches this value, it is reported and the process goes on. */
export function surviveIfUncaught(thrown: unknown, report: UncaughtReporter): void {
  if (!monitoring) process.on("uncaughtExceptionMonitor", monitor);
  monitoring = true;
  if (isObject(thrown)) reports.set(thrown, report);
  else {
    primitive = { thrown, report };
    queueMicrotask(() => (primitive = undefined));
  }
}

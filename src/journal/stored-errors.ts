import * as hookErrors from "../hooks/errors.js";
import { errorClassName } from "../values/error-classes.js";
import * as coreErrors from "../values/errors.js";
import * as traceErrors from "./errors.js";
import type { TraceError } from "./trace.js";
import { withoutUndefined } from "./tree.js";

type ErrorClass = new (message: string) => Error;

const BUILT_IN = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError };
const CLASSES = new Map(
  Object.entries({ ...coreErrors, ...hookErrors, ...traceErrors, ...BUILT_IN }).filter(
    ([, type]) => type === Error || type.prototype instanceof Error,
  ) as [string, ErrorClass][],
);

/** The name of the nearest built-in or jaz-ts class in the error's prototype chain. */
export function knownClassOf(error: Error): string {
  for (let holder = Object.getPrototypeOf(error); holder; holder = Object.getPrototypeOf(holder)) {
    for (const [name, type] of CLASSES) if (type.prototype === holder || errorClassName(holder) === name) return name;
  }
  return "Error";
}

export function blankError(className: string): Error {
  const error = new Error();
  // A stack from here would point at the wrong code.
  Object.defineProperty(error, "stack", { value: undefined, writable: true, configurable: true });
  return Object.setPrototypeOf(error, (CLASSES.get(className) ?? Error).prototype);
}

/** Leaves out the cause, which for a model's error can hold the request and its API key. */
export function storeError(error: Error): TraceError {
  try {
    const brief = { name: String(error.name), message: String(error.message) };
    if (!(error instanceof coreErrors.ModelError)) return brief;
    return withoutUndefined({
      ...brief,
      status: Number.isFinite(error.status) ? error.status : undefined,
      code: codeIn(error),
    });
  } catch {
    // Agent code can throw an error whose getters throw.
    return { name: "Error", message: "(unreadable)" };
  }
}

function codeIn(error: Error): string | undefined {
  let cause: unknown = error;
  for (let depth = 0; cause instanceof Error && depth < 8; depth++, cause = cause.cause) {
    if ("code" in cause && /^[A-Z][A-Z_]+$/.test(String(cause.code))) return String(cause.code);
  }
  return undefined;
}

/** A `FatalError` is revived as an ordinary `JazError`, so that it ends only the invoke that recorded it. */
export function reviveError(stored: TraceError): Error {
  const error = blankError(stored.name);
  return Object.assign(error instanceof coreErrors.FatalError ? blankError("JazError") : error, stored);
}

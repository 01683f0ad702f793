// Asks V8's inspector in which script, and where, a function was defined.

import { Session } from "node:inspector";

/** Where V8 says that a function begins, in the text that it ran. Lines and columns count from 0. */
export interface FunctionLocation {
  readonly script: LoadedScript;
  readonly line: number;
  readonly column: number;
}

export interface LoadedScript {
  readonly url: string;
  readonly sourceMapURL: string | undefined;
}

/** What a bound function calls, and how many arguments it fills in. */
interface BoundFunction {
  readonly target: object;
  readonly filled: number;
}

interface InspectorObject {
  readonly objectId?: string;
  readonly description?: string;
  readonly value?: { scriptId: string; lineNumber: number; columnNumber: number };
}

const GROUP = "jaz-ts.source";
const MAX_FAILED_LOOKUPS = 4;
const scripts = new Map<string, LoadedScript | undefined>();
/** The inspector refers to objects by ids that it assigned, so functions are handed to it through this object. */
const slot: { held?: object } = {};
let opened: { session: Session; slotId: string | undefined } | undefined;
let failedLookups = 0;

/** A session in the same thread opens no port, and answers before `post` returns. */
function post<Result>(session: Session, method: string, parameters: object = {}): Result {
  let [failure, response]: [Error | null, unknown] = [null, undefined];
  session.post(method, parameters, (error, result) => {
    [failure, response] = [error, result];
  });
  if (failure) throw failure;
  return response as Result;
}

function open() {
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { scriptId, url, sourceMapURL } }) => {
    scripts.set(scriptId, url && !url.startsWith("node:") ? { url, sourceMapURL } : undefined);
  });
  const key = Symbol.for(GROUP);
  Reflect.set(globalThis, key, slot);
  try {
    const expression = `globalThis[Symbol.for("${GROUP}")]`;
    return {
      session,
      slotId: post<{ result: InspectorObject }>(session, "Runtime.evaluate", { expression }).result.objectId,
    };
  } finally {
    Reflect.deleteProperty(globalThis, key);
  }
}

/** Only the debugger lists scripts. Enabling it discards compiled WebAssembly, so that is done briefly and rarely. */
function scriptFor(session: Session, scriptId: string): LoadedScript | undefined {
  if (scripts.has(scriptId) || failedLookups >= MAX_FAILED_LOOKUPS) return scripts.get(scriptId);
  try {
    post(session, "Debugger.enable");
  } finally {
    post(session, "Debugger.disable");
  }
  // Each `eval` makes a new script, which has no file.
  if (!scripts.get(scriptId)) failedLookups++;
  return scripts.get(scriptId);
}

export function locate(fn: object): FunctionLocation | BoundFunction | undefined {
  opened ??= open();
  const { session, slotId } = opened;
  const onSlot = (functionDeclaration: string, ...given: InspectorObject[]) => {
    const call = { objectId: slotId, functionDeclaration, objectGroup: GROUP };
    const parameters = { ...call, arguments: given.map(({ objectId }) => ({ objectId })) };
    return post<{ result: InspectorObject }>(session, "Runtime.callFunctionOn", parameters).result;
  };
  try {
    slot.held = fn;
    const { objectId } = onSlot("function () { return this.held; }");
    type Properties = { internalProperties?: { name: string; value: InspectorObject }[] };
    const { internalProperties } = post<Properties>(session, "Runtime.getProperties", {
      objectId,
      ownProperties: true,
    });
    const internal = (name: string) => internalProperties?.find((property) => property.name === name)?.value;

    const [target, filled] = [internal("[[TargetFunction]]"), internal("[[BoundArgs]]")];
    if (target && filled) {
      onSlot("function (target, { length }) { this.held = { target, filled: length }; }", target, filled);
      return slot.held as BoundFunction;
    }
    const at = internal("[[FunctionLocation]]")?.value;
    const script = at && scriptFor(session, at.scriptId);
    return script && { script, line: at.lineNumber, column: at.columnNumber };
  } finally {
    slot.held = undefined;
    post(session, "Runtime.releaseObjectGroup", { objectGroup: GROUP });
  }
}

// Asks V8's inspector in which script, and where, a function was defined.

import { Session } from "node:inspector";
import { nodeGlobal } from "../realm.js";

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
/** Lookups take turns, since they share the slot. */
let lastLookup: Promise<unknown> | undefined;
let failedLookups = 0;

/** A session in the same thread opens no port. Node answers before `post` returns, and Deno a moment later. */
const post = <Result>(session: Session, method: string, parameters: object = {}) =>
  new Promise<Result>((resolve, reject) => {
    session.post(method, parameters, (error, result) => (error ? reject(error) : resolve(result as Result)));
  });

async function open() {
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { scriptId, url, sourceMapURL } }) => {
    if (!scripts.has(scriptId)) scripts.set(scriptId, /^(node:|ext:|$)/.test(url) ? undefined : { url, sourceMapURL });
  });
  const key = Symbol.for(GROUP);
  // Under Jest, this module's global object is not the one that the inspector evaluates in.
  Reflect.set(nodeGlobal, key, slot);
  // Both runtimes evaluate this at once, so another copy of the package cannot put its own slot there first.
  const expression = `globalThis[Symbol.for("${GROUP}")]`;
  const evaluating = post<{ result: InspectorObject }>(session, "Runtime.evaluate", { expression });
  Reflect.deleteProperty(nodeGlobal, key);
  return { session, slotId: (await evaluating).result.objectId };
}

/** Only the debugger lists scripts. Enabling it discards compiled WebAssembly, so that is done briefly and rarely. */
async function scriptFor(session: Session, scriptId: string): Promise<LoadedScript | undefined> {
  if (scripts.has(scriptId) || failedLookups >= MAX_FAILED_LOOKUPS) return scripts.get(scriptId);
  await Promise.all([post(session, "Debugger.enable"), post(session, "Debugger.disable")]);
  // Each `eval` makes a new script, which has no file.
  if (!scripts.get(scriptId)) failedLookups++;
  return scripts.get(scriptId);
}

/** Rejects if the inspector is missing or forbidden. */
export function locate(fn: object): Promise<FunctionLocation | BoundFunction | undefined> {
  const lookup = Promise.resolve(lastLookup).then(() => lookUp(fn));
  // A promise holds its async context, and so would keep the last invoke alive.
  const release = () => {
    if (lastLookup === ended) lastLookup = undefined;
  };
  const ended = lookup.then(release, release);
  lastLookup = ended;
  return lookup;
}

async function lookUp(fn: object): Promise<FunctionLocation | BoundFunction | undefined> {
  opened ??= await open();
  const { session, slotId } = opened;
  const onSlot = async (functionDeclaration: string, ...given: InspectorObject[]) => {
    const call = { objectId: slotId, functionDeclaration, objectGroup: GROUP };
    const parameters = { ...call, arguments: given.map(({ objectId }) => ({ objectId })) };
    return (await post<{ result: InspectorObject }>(session, "Runtime.callFunctionOn", parameters)).result;
  };
  try {
    slot.held = fn;
    const { objectId } = await onSlot("function () { return this.held; }");
    type Properties = { internalProperties?: { name: string; value: InspectorObject }[] };
    const { internalProperties } = await post<Properties>(session, "Runtime.getProperties", {
      objectId,
      ownProperties: true,
    });
    const internal = (name: string) => internalProperties?.find((property) => property.name === name)?.value;

    const [target, filled] = [internal("[[TargetFunction]]"), internal("[[BoundArgs]]")];
    if (target && filled) {
      await onSlot("function (target, { length }) { this.held = { target, filled: length }; }", target, filled);
      return slot.held as BoundFunction;
    }
    const at = internal("[[FunctionLocation]]")?.value;
    const script = at && (await scriptFor(session, at.scriptId));
    return script && { script, line: at.lineNumber, column: at.columnNumber };
  } finally {
    slot.held = undefined;
    await post(session, "Runtime.releaseObjectGroup", { objectGroup: GROUP });
  }
}

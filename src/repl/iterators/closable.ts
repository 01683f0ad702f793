import { types } from "node:util";
import { messageOf } from "../../values/errors.js";

interface NodeStream {
  readonly readableFlowing: boolean | null;
  destroy(): unknown;
}

interface WebStream {
  readonly locked: boolean;
  cancel(): Promise<void>;
}

const isOrdinary = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !types.isProxy(value);

export const isNodeStream = (value: unknown): value is NodeStream =>
  isOrdinary(value) && "readableFlowing" in value && "destroy" in value;

const isWebStream = (value: unknown): value is WebStream =>
  isOrdinary(value) && "getReader" in value && "locked" in value && "cancel" in value;

export const hasReturn = (value: unknown): value is Required<Iterator<unknown>> =>
  isOrdinary(value) && "return" in value && "next" in value;

/** Whether the result of a call is something to close. A stream that can be written too is likely a shared socket. */
export function isClosable(value: unknown): value is object {
  if (!isOrdinary(value) || !(Symbol.iterator in value || Symbol.asyncIterator in value)) {
    return false;
  }
  return hasReturn(value) || isWebStream(value) || (isNodeStream(value) && !("write" in value));
}

/** Whether something other than a loop is reading it, such as a pipe. */
export const isBeingRead = (value: object): boolean => isNodeStream(value) && value.readableFlowing !== null;

function warn(error: unknown): void {
  process.emitWarning(`An iterator that an agent left open could not be closed: ${messageOf(error)}`);
}

/** Does not wait, since an iterator that is in the middle of a step closes only after that. */
export function close(closable: object, source: object | undefined): void {
  try {
    if (hasReturn(closable)) Promise.resolve(closable.return()).catch(warn);
    else if (isWebStream(closable) && !closable.locked) closable.cancel().catch(warn);
    // For an idle stream, that step would never end.
    for (const stream of [closable, source]) if (isNodeStream(stream)) stream.destroy();
  } catch (error) {
    warn(error);
  }
}

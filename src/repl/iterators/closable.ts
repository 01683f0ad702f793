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

const isNonProxyObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !types.isProxy(value);

export const isNodeStream = (value: unknown): value is NodeStream =>
  isNonProxyObject(value) && "readableFlowing" in value && "destroy" in value;

const isWebStream = (value: unknown): value is WebStream =>
  isNonProxyObject(value) && "getReader" in value && "locked" in value && "cancel" in value;

export const hasReturn = (value: unknown): value is Required<Iterator<unknown>> =>
  isNonProxyObject(value) && "return" in value && "next" in value;

/** Whether a call's result needs closing. A duplex stream is left alone, as it is probably a shared socket. */
export function isClosable(value: unknown): value is object {
  if (!isNonProxyObject(value) || !(Symbol.iterator in value || Symbol.asyncIterator in value)) return false;
  return hasReturn(value) || isWebStream(value) || (isNodeStream(value) && !("write" in value));
}

/** Whether the value is a stream that something other than a loop is reading, such as a pipe. */
export const isBeingRead = (value: object): boolean => isNodeStream(value) && value.readableFlowing !== null;

function warn(error: unknown): void {
  process.emitWarning(`An iterator that an agent left open could not be closed: ${messageOf(error)}`);
}

/** Does not wait for the close, because an iterator finishes its pending `next()` first. */
export function closeIterator(closable: object, source: object | undefined): void {
  try {
    if (hasReturn(closable)) Promise.resolve(closable.return()).catch(warn);
    else if (isWebStream(closable) && !closable.locked) closable.cancel().catch(warn);
    // On an idle stream that `next()` would never settle, so the stream is destroyed too.
    for (const stream of [closable, source]) if (isNodeStream(stream)) stream.destroy();
  } catch (error) {
    warn(error);
  }
}

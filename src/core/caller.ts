import { contextAt, currentContext, inContext } from "./context.js";
import { useFile } from "./file-access.js";
import type { Frame, InvokeContext } from "./frame.js";
import { useHost } from "./host-access.js";
import { Lifetime } from "./lifetime.js";
import type { Caller } from "./repl.js";
import type { Turn } from "./turn.js";
import { checkMemory } from "./turn-memory.js";

function callerIn(author: Frame, context: InvokeContext, lifetime: Lifetime | undefined): Caller {
  const turn = context.position?.turn;
  const isHostWatched = context.position?.frame.hooks.some(({ hook }) => hook.onHostAccess);
  return {
    chance: turn?.chance,
    readonlyData: author.readonlyData,
    get busy() {
      return turn?.pending.any ?? false;
    },
    print: (text) => turn?.print(text),
    run: (hostCode) => inContext(context, hostCode),
    onCancel: (stop) => lifetime?.onEnd(stop) ?? (() => {}),
    markWording: (text) => turn?.markWording(text),
    checkMemory: (bytes) => context.position && checkMemory(context.position, bytes),
    useFile: (access, perform) => useFile(context, access, perform),
    useHost: isHostWatched ? (access, perform) => useHost(context, access, perform) : undefined,
  };
}

/** The caller for the code of a turn. */
export const callerOf = (frame: Frame, turn: Turn): Caller =>
  callerIn(frame, contextAt({ frame, turn, lifetime: turn.lifetime }), turn.codeLifetime);

/**
 * The caller for saving and restoring. Agent code that gets to run then, as a getter, is in no turn, so it can start no
 * sub-invoke or tool call, and use no file.
 */
export function savingCaller(frame: Frame): Caller {
  const lifetime = new Lifetime();
  lifetime.end("Nothing can be started while the variables are saved or restored.");
  const useFile = () => {
    throw lifetime.reason;
  };
  return { ...callerIn(frame, contextAt({ frame, lifetime }), undefined), useFile };
}

/** The caller on whose behalf a function that the agent of `author` wrote runs, if it is called now. */
export function currentCaller(author: Frame): Caller {
  let context = currentContext();
  // If it is called outside any run or after its own, it stays under its author, so that it escapes no limit.
  if (!context.position || author.root.lifetime.ended) {
    let frame = author;
    while (frame.loopLifetime.ended && frame.parent) frame = frame.parent;
    context = { ...contextAt({ frame, lifetime: frame.loopLifetime }), layers: context.layers };
  }
  const lifetime = context.position?.lifetime;
  // In an ended context the function still computes; only `invoke` and tools refuse.
  return callerIn(author, context, lifetime?.ended ? undefined : lifetime);
}

import type { ReplSession } from "../core/repl.js";

/** A session that loads its engine, and takes an instance of it, only when the first cell runs. */
export function lazySession(open: () => Promise<ReplSession>): ReplSession {
  const queued: ((session: ReplSession) => void)[] = [];
  let session: ReplSession | undefined;
  let closed = false;
  const whenOpen = (action: (session: ReplSession) => void) => void (session ? action(session) : queued.push(action));
  return {
    async exec(code, turn, caller) {
      session ??= await open();
      for (const action of queued.splice(0)) action(session);
      // The invoke was cancelled while the engine was loading.
      return closed ? { kind: "continue" } : session.exec(code, turn, caller);
    },
    set: (name, value) => whenOpen((opened) => opened.set(name, value)),
    drop: (name) => whenOpen((opened) => opened.drop(name)),
    close() {
      closed = true;
      whenOpen((opened) => opened.close());
    },
  };
}

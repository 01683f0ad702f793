import type { ReplSession } from "../core/repl.js";

type SavingSession = ReplSession & Required<Pick<ReplSession, "save" | "restore">>;

/** A session that loads its engine, and takes an instance of it, only when the first cell runs. */
export function lazySession(open: () => Promise<ReplSession>): ReplSession {
  const queued: ((session: ReplSession) => void)[] = [];
  let session: ReplSession | undefined;
  let closed = false;
  const whenOpen = (action: (session: ReplSession) => void) => void (session ? action(session) : queued.push(action));
  async function ready(): Promise<SavingSession> {
    session ??= await open();
    for (const action of queued.splice(0)) action(session);
    return session as SavingSession;
  }
  return {
    async exec(code, turn, caller) {
      const opened = session ?? (await ready());
      // The invoke was cancelled while the engine was loading.
      return closed ? { kind: "continue" } : opened.exec(code, turn, caller);
    },
    save: async (request, caller) => (await ready()).save(request, caller),
    restore: async (data, names, caller) => (await ready()).restore(data, names, caller),
    refresh: () => session?.refresh?.(),
    set: (name, value) => whenOpen((opened) => opened.set(name, value)),
    drop: (name) => whenOpen((opened) => opened.drop(name)),
    close() {
      closed = true;
      whenOpen((opened) => opened.close());
    },
  };
}

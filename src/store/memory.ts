import type { Store, StoreWriter } from "./store.js";

/** Keeps everything in this process, until it ends. */
export function memoryStore(): Store {
  const records = new Map<string, { readonly lines: string[]; revision: number }>();
  const held = new Set<string>();
  let writes = 0;

  function writerOf(id: string): StoreWriter {
    let isOpen = true;
    const check = () => {
      if (!isOpen) throw new Error("this writer has been closed");
    };
    return {
      get revision() {
        return String(records.get(id)?.revision ?? 0);
      },
      append(line) {
        check();
        const record = records.get(id) ?? { lines: [], revision: 0 };
        record.lines.push(line);
        record.revision = ++writes;
        records.set(id, record);
      },
      flush: async () => {},
      async replace(lines) {
        check();
        if (lines.length > 0) records.set(id, { lines: [...lines], revision: ++writes });
        else records.delete(id);
      },
      async close() {
        if (isOpen) held.delete(id);
        isOpen = false;
      },
    };
  }

  return {
    name: "in memory",
    async *read(id) {
      yield* [...(records.get(id)?.lines ?? [])];
    },
    async open(id) {
      if (held.has(id)) return undefined;
      held.add(id);
      return writerOf(id);
    },
  };
}

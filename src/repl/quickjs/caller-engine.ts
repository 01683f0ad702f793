import type { EngineProvider, EngineSetup, SandboxEngine } from "../sandbox/engine.js";
import { makePool } from "./boot.js";
import { QuickJsRunner } from "./runner.js";
import { QUICKJS_TRAITS } from "./traits.js";

/** Makes QuickJS heaps that run on the caller's thread, which their code then blocks. */
export async function callerEngines(): Promise<EngineProvider> {
  const runner = new QuickJsRunner(await makePool());
  const close = (repl: number) => void runner.handle({ kind: "close", repl });
  const collected = new FinalizationRegistry(close);
  let lastId = 0;
  const create = ({ tenant }: EngineSetup) => {
    const id = ++lastId;
    const engine: SandboxEngine = {
      id,
      traits: QUICKJS_TRAITS,
      *prepare() {},
      *run(command, message, client) {
        const exchange = (kind: string, text: string) => {
          const served = client.serve(kind, text);
          return typeof served === "string" ? served : tenant.runBlocking(served);
        };
        return runner.run(command, message, { exchange, order: client.order });
      },
      snapshots: {
        take: () => void runner.handle({ kind: "snapshot", repl: id }),
        restore: () => void runner.handle({ kind: "rollBack", repl: id }),
      },
      close: () => close(id),
    };
    collected.register(engine, id);
    return engine;
  };
  return { create };
}

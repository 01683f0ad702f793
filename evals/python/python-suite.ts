import { delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "jaz-ts";
import { pythonTools } from "jaz-ts/tools";
import { z } from "zod";
import { hashOf } from "../hashes.js";
import type { Episode, JsonSchema, Suite, SuiteTool, TaskSpec, Verdict } from "../suite.js";
import { installFor } from "./install.js";

/** What `start` in host.py gives. */
interface Description extends Pick<Episode, "task" | "data" | "messages" | "needsNoValue" | "minTurns"> {
  readonly tools: Record<string, Omit<SuiteTool, "run">>;
  readonly returns: JsonSchema | null;
}

const HOST = `${fileURLToPath(new URL("host.py", import.meta.url))}:Host`;

/** A suite in a Python file. Each attempt gets a process of its own, so that none meets another's state. */
export async function pythonSuite(path: string, python: string): Promise<{ suite: Suite; source: string }> {
  const PYTHONPATH = [await installFor(path, python), process.env.PYTHONPATH].filter(Boolean).join(delimiter);
  // A fixed hash seed keeps the order of sets, and so what the model is shown, the same.
  const env = { PYTHONPATH, PYTHONHASHSEED: "0", PYTHONDONTWRITEBYTECODE: "1" };
  const open = () =>
    pythonTools<"about" | "tasks" | "start" | "call" | "answered" | "check">(HOST, { python, env, args: [path] });
  async function askOnce<Answer>(name: "about" | "tasks", argument?: Record<string, unknown>): Promise<Answer> {
    try {
      await using host = await open();
      return (await host[name](argument)) as Answer;
    } catch (cause) {
      throw new UsageError(`${path} failed: ${(cause as Error).message}`, { cause });
    }
  }

  async function start(spec: TaskSpec): Promise<Episode> {
    const host = await open();
    const close = () => host[Symbol.asyncDispose]();
    try {
      const { tools, returns, ...rest } = (await host.start({ spec })) as Description;
      const run = async (name: string, argument: object) => {
        const { value, error } = (await host.call({ name, argument })) as { value?: unknown; error?: string };
        if (error !== undefined) throw new Error(error);
        return value;
      };
      const bound = Object.entries(tools).map(([name, tool]) => [name, { ...tool, run: run.bind(null, name) }]);
      return {
        ...rest,
        tools: Object.fromEntries(bound),
        returns: returns ? z.fromJSONSchema(returns) : undefined,
        answered: async (index) => (await host.answered({ index })) !== false,
        check: async (value = null) => (await host.check({ value })) as boolean | Verdict,
        close,
      };
    } catch (error) {
      await close();
      throw error;
    }
  }

  const { limits, sources } = await askOnce<Pick<Suite, "limits"> & { sources: string[] }>("about");
  return { suite: { limits, tasks: (folder) => askOnce("tasks", { folder }), start }, source: hashOf(sources) };
}

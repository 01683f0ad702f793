import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type Message, type Model, UsageError } from "jaz-ts";
import { z } from "zod";
import { sourceHash } from "../hashes.js";
import { type Meter, metered } from "../meter.js";
import { type Episode, goesOn } from "../suite.js";
import { faultsIn } from "../task.js";
import { type Attempt, charLimits, DEFAULT_DEPTH, type Limits, type Runtime, TURN_SECONDS } from "./runtime.js";

interface PythonJazOptions {
  readonly python: string;
  readonly model: Model;
  readonly modelSettings: unknown;
  readonly limits: Limits;
  /** Whether to run the fenced code of a reply, which Python JAZ itself takes for a syntax error. */
  readonly unfence: boolean;
}

/** A line from driver.py that waits for an answer. */
type Request =
  | { type: "complete"; messages: Message[]; depth: number }
  | { type: "function"; name: string; values: unknown[] }
  | { type: "tool"; name: string; argument: Record<string, unknown> }
  | { type: "check"; value: unknown }
  | { type: "answered"; index: number };

type Line =
  | (Request & { id: number })
  | { type: "outage"; error: string }
  | { type: "sub-invoke" }
  | { type: "end"; ending: Omit<Attempt, "subInvokes"> };

const DRIVER = fileURLToPath(new URL("driver.py", import.meta.url));
/** Waiting for the model does not count. */
const HUNG_MS = 12 * TURN_SECONDS * 1_000;

async function answer(request: Request, episode: Episode, meter: Meter, { model, limits }: PythonJazOptions) {
  switch (request.type) {
    case "complete": {
      const { messages, depth } = request;
      return metered(model, meter, limits).complete({ messages, depth, signal: meter.signal, invokeId: "", turn: 0 });
    }
    case "function":
      return episode.functions?.[request.name]?.call(request.values);
    case "tool":
      return episode.tools?.[request.name]?.run(request.argument);
    case "answered":
      return goesOn(episode, request.index, limits);
    case "check": {
      const error = episode.returns?.safeParse(request.value).error;
      if (error) throw new Error(`The value has the wrong type: ${faultsIn(error)}`);
    }
  }
}

function jobOf(episode: Episode, { limits, unfence }: PythonJazOptions): object {
  const { task, data = {}, tools = {}, functions = {}, messages, returns = z.string() } = episode;
  const declared = Object.entries(functions).map(([name, { doc, parameters }]) => [name, { doc, parameters }]);
  return {
    ...{ task, data, tools, messages, functions: Object.fromEntries(declared), returns: z.toJSONSchema(returns) },
    ...{ unfence, limits: { ...limits, ...charLimits(limits), depth: limits.depth ?? DEFAULT_DEPTH } },
  };
}

async function attempt(episode: Episode, meter: Meter, options: PythonJazOptions): Promise<Attempt> {
  // LiteLLM would otherwise fetch a price list. A fixed hash seed keeps printed sets, and so requests, the same.
  const env = { ...process.env, LITELLM_LOCAL_MODEL_COST_MAP: "True", PYTHONHASHSEED: "0" };
  const child = spawn(options.python, [DRIVER], { env });
  const closed = once(child, "close");
  const send = (message: object) => child.stdin.write(`${JSON.stringify(message)}\n`);
  let [complaint, hung, subInvokes] = ["", false, 0];
  let watchdog: NodeJS.Timeout | undefined;
  child.stderr.on("data", (text) => (complaint = `${complaint}${text}`.slice(-2_000)));
  // If it has died, its standard error says why.
  child.stdin.on("error", () => {});
  send(jobOf(episode, options));
  try {
    for await (const text of createInterface({ input: child.stdout })) {
      const line: Line = JSON.parse(text);
      if (line.type === "end") return { ...line.ending, subInvokes };
      if (line.type === "outage") throw new Error(line.error);
      if (line.type === "sub-invoke") subInvokes++;
      if (!("id" in line)) continue;
      if (line.type === "complete") clearTimeout(watchdog);
      const outcome = await answer(line, episode, meter, options).then(
        (value) => ({ value: value ?? null }),
        ({ name, message }) => ({ error: message, name }),
      );
      if (meter.signal.aborted) return { subInvokes };
      send({ id: line.id, ...outcome });
      if (line.type === "complete") watchdog = setTimeout(() => (hung = child.kill("SIGKILL")), HUNG_MS);
    }
    await closed;
    if (hung) return { stop: "hung", subInvokes };
    throw new Error(`Python ended without a result: ${complaint.trim().split("\n").at(-1) || child.signalCode}`);
  } finally {
    clearTimeout(watchdog);
    child.kill("SIGKILL");
    await closed;
  }
}

/** PyPI's jaz-lang, in a process for each task. Its model calls and tool calls come back to this process. */
export async function pythonJaz(options: PythonJazOptions): Promise<Runtime> {
  const { python, model, modelSettings, limits, unfence } = options;
  const script = "import jaz; print(jaz.__version__)";
  const { stdout } = await promisify(execFile)(python, ["-c", script]).catch((cause) => {
    throw new UsageError(`${python} cannot import jaz; give a Python in which jaz-lang is installed.`, { cause });
  });
  return {
    name: `Python JAZ ${stdout.trim()}${unfence ? ", unfenced" : ""}`,
    limits,
    fingerprint: async () => [
      model.id,
      modelSettings,
      await readFile(DRIVER, "utf8"),
      await sourceHash(import.meta.url),
    ],
    attempt: (episode, meter) => attempt(episode, meter, options),
  };
}

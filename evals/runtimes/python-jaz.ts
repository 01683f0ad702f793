import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { UsageError } from "jaz-ts";
import { z } from "zod";
import { faultsIn, type Task } from "../task.js";
import {
  type Attempt,
  type Limits,
  MAX_DEPTH,
  MAX_OUTPUT_CHARS,
  type Runtime,
  TURN_SECONDS,
  type Turn,
} from "./runtime.js";

interface PythonJazOptions {
  readonly python: string;
  readonly model: { id: string; baseUrl: string; temperature: number; maxOutputTokens: number };
  readonly apiKey: string | undefined;
  readonly limits: Limits;
  /** Whether to run the fenced code of a reply, which Python JAZ itself takes for a syntax error. */
  readonly unfence: boolean;
}

/** One line from driver.py. */
type Message =
  | { type: "call"; id: number; name: string; values: unknown[] }
  | { type: "check"; id: number; value: unknown }
  | { type: "query" | "sub-invoke" }
  | { type: "turn"; turn?: Turn }
  | { type: "outage"; error: string }
  | { type: "end"; ending: Pick<Attempt, "value" | "stop" | "error"> };

const DRIVER = fileURLToPath(new URL("driver.py", import.meta.url));
/** Waiting for the model does not count. */
const HUNG_MS = 12 * TURN_SECONDS * 1_000;

function answer(task: Task, message: Extract<Message, { id: number }>): object {
  try {
    if (message.type === "call") return { value: task.functions?.[message.name]?.call(message.values) };
    const { error } = task.returns.safeParse(message.value);
    return error ? { error: `The value has the wrong type: ${faultsIn(error)}` } : { value: null };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

async function attempt(task: Task, { python, ...options }: PythonJazOptions): Promise<Attempt> {
  // LiteLLM would otherwise fetch a price list.
  const child = spawn(python, [DRIVER], { env: { ...process.env, LITELLM_LOCAL_MODEL_COST_MAP: "True" } });
  const closed = once(child, "close");
  const send = (message: object) => child.stdin.write(`${JSON.stringify(message)}\n`);
  const seen = { turns: [] as Turn[], subInvokes: 0 };
  let [complaint, hung] = ["", false];
  let watchdog: NodeJS.Timeout | undefined;
  child.stderr.on("data", (text) => (complaint = `${complaint}${text}`.slice(-2_000)));
  // If it has died, its standard error says why.
  child.stdin.on("error", () => {});
  const { data = {}, functions = {} } = task;
  const fixed = { maxDepth: MAX_DEPTH, maxOutputChars: MAX_OUTPUT_CHARS };
  send({ ...options, ...fixed, task: task.task, data, functions, returns: z.toJSONSchema(task.returns) });
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      const message: Message = JSON.parse(line);
      if (message.type === "end") return { ...message.ending, ...seen };
      if (message.type === "outage") throw new Error(message.error);
      if ("id" in message) send({ id: message.id, ...answer(task, message) });
      if (message.type === "sub-invoke") seen.subInvokes++;
      if (message.type === "query" || message.type === "turn") clearTimeout(watchdog);
      if (message.type !== "turn") continue;
      if (message.turn) seen.turns.push(message.turn);
      watchdog = setTimeout(() => (hung = child.kill("SIGKILL")), HUNG_MS);
    }
    await closed;
    if (hung) return { stop: "hung", ...seen };
    throw new Error(`Python ended without a result: ${complaint.trim().split("\n").at(-1) || child.signalCode}`);
  } finally {
    clearTimeout(watchdog);
    child.kill("SIGKILL");
    await closed;
  }
}

/** PyPI's jaz-lang, in a process for each task. */
export async function pythonJaz(options: PythonJazOptions): Promise<Runtime> {
  const { python, model, limits, unfence } = options;
  const script = "import jaz; print(jaz.__version__)";
  const { stdout } = await promisify(execFile)(python, ["-c", script]).catch((cause) => {
    throw new UsageError(`${python} cannot import jaz; give a Python in which jaz-lang is installed.`, { cause });
  });
  const name = `Python JAZ ${stdout.trim()}${unfence ? ", unfenced" : ""}`;
  const fingerprint = [name, model, limits, await readFile(DRIVER, "utf8")];
  return { name, fingerprint: async () => fingerprint, attempt: (task) => attempt(task, options) };
}

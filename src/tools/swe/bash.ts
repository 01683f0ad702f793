import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { formatCount, sliceText } from "../../values/text.js";
import { ToolError } from "../errors.js";

export interface BashResult {
  /** As in a shell, this is 128 plus the signal's number if a signal ended the command. */
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
  readonly timedOut: boolean;
}

type ShellEnvironment = Readonly<Record<string, string | undefined>>;

interface BashSettings {
  readonly cwd: string;
  readonly env: ShellEnvironment;
  readonly timeoutMs: number;
  readonly maxOutputChars: number;
  readonly signal: AbortSignal;
}

/** Linux limits one argument to 128 KiB. */
const MAX_COMMAND_BYTES = 100_000;
const GRACE_MS = 1_000;
const SECRET_NAME = /(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL)S?(_|$)|^OTEL_.*HEADERS$/i;
/** Git counts its `GIT_CONFIG_KEY_n` variables, and fails if one is missing. */
const NOT_A_SECRET = /^GIT_CONFIG_KEY_\d+$/;

/** Starts a watchdog that kills the process group when descriptor 3 closes, so no command outlives a killed host. */
const LAUNCHER = '( (trap "" TERM; read -r -u 3; kill -KILL 0) >/dev/null 2>&1 & ); exec "$BASH" -c "$1" bash 3<&-';

export const withoutSecrets = (env: ShellEnvironment): ShellEnvironment =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !SECRET_NAME.test(name) || NOT_A_SECRET.test(name)));

/** Runs a command in its own process group, and kills whatever is left of the group afterwards. */
export async function runBash(command: string, settings: BashSettings): Promise<BashResult> {
  const { cwd, env, timeoutMs, maxOutputChars, signal } = settings;
  checkCommand(command);
  signal.throwIfAborted();
  const child = spawn("bash", ["-c", LAUNCHER, "bash", command], {
    cwd,
    env,
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const [stdout, stderr] = [collectOutput(child.stdout, maxOutputChars), collectOutput(child.stderr, maxOutputChars)];
  let timedOut = false;
  let killTimer: NodeJS.Timeout | undefined;
  const stop = () => {
    signalGroup(child, "SIGTERM");
    killTimer ??= setTimeout(() => signalGroup(child, "SIGKILL"), GRACE_MS);
  };
  const limit = setTimeout(() => {
    timedOut = true;
    stop();
  }, timeoutMs);
  signal.addEventListener("abort", stop);

  const exitCode = await waitForExit(child).finally(() => {
    clearTimeout(limit);
    clearTimeout(killTimer);
    signal.removeEventListener("abort", stop);
  });
  signalGroup(child, "SIGKILL");
  await drainOutput(child);
  signal.throwIfAborted();
  return { exitCode, stdout: stdout(), stderr: stderr(), timedOut };
}

function checkCommand(command: string): void {
  if (process.platform === "win32") throw new ToolError("bash needs process groups; on Windows, run under WSL.");
  if (command.includes("\0")) throw new ToolError("A command cannot hold a NUL character.");
  if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
    throw new ToolError(`A command may have ${formatCount(MAX_COMMAND_BYTES)} bytes; write it to a file and run that.`);
  }
}

function waitForExit(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    child.once("exit", (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    child.once("error", (cause: NodeJS.ErrnoException) => {
      const advice = "check that it is on the PATH and that the working folder still exists";
      reject(new ToolError(`bash could not be started (${cause.code}); ${advice}.`, { cause }));
    });
  });
}

function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (pid) process.kill(-pid, signal);
  } catch {
    // The group has already ended.
  }
}

/** Waits for the last output, but not for a process that left the group and still holds a pipe. */
async function drainOutput(child: ChildProcess): Promise<void> {
  const open = child.stdio.flatMap((stream) => (stream && !stream.closed ? [stream] : []));
  const destroy = () => open.map((stream) => stream.destroy());
  // Timers fire before I/O, so `setImmediate` lets a busy host read the pending output first.
  const timer = setTimeout(() => setImmediate(destroy), GRACE_MS);
  await Promise.all(open.map((stream) => new Promise((resolve) => stream.once("close", resolve))));
  clearTimeout(timer);
}

/** Keeps the head and the tail of a stream in bounded memory. Returns a function that formats them. */
function collectOutput(stream: Readable | null, limit: number): () => string {
  const [headRoom, tailRoom] = [Math.ceil(limit / 2), Math.floor(limit / 2)];
  let [head, tail, total] = ["", "", 0];
  stream?.setEncoding("utf8").on("data", (chunk: string) => {
    const room = headRoom - head.length;
    total += chunk.length;
    head += chunk.slice(0, room);
    tail += chunk.slice(room);
    if (tail.length > 2 * tailRoom) tail = tail.slice(-tailRoom);
  });
  return () => {
    if (total <= limit) return head + tail;
    const [start, end] = [sliceText(head, 0), sliceText(tail, -tailRoom)];
    return `${start}\n[${formatCount(total - start.length - end.length)} characters cut]\n${end}`;
  };
}

import { type ChildProcess, spawn } from "node:child_process";
import { readSync, writeSync } from "node:fs";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { clearTimeout, performance, setImmediate, setTimeout } from "../../values/real-time.js";
import { type ChannelFrame, type GuestChannel, sleepBlocking } from "./channel.js";
import { NO_USAGE, type ProcessUsage, type UsageReader, usageReader } from "./cpu-time.js";
import { encodeFrame, FrameSplitter } from "./frames.js";

interface GuestCommand {
  readonly file: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** Written to its standard input, which is then closed. */
  readonly input?: string | Buffer;
}

/** No longer text fits in a string. */
const MAX_FRAME_BYTES = 2 ** 29;
const KEPT_ERROR_CHARS = 4000;
/** A quick answer is polled for without sleeping. After that, each sleep is a share of the time waited so far. */
const POLL = { busyMs: 0.1, share: 0.1, maxSleepMs: 1 };
const chunk = Buffer.allocUnsafeSlow(2 ** 18);

const running = new Set<number>();
let reaper: ChildProcess | undefined;

function tellReaper(line: string): void {
  if (reaper) return void reaper.stdin?.write(line);
  if (running.size === 0) return;
  const script = fileURLToPath(new URL("reaper.js", import.meta.url));
  const started = spawn(process.execPath, [script], { env: {}, detached: true, stdio: ["pipe", "ignore", "ignore"] });
  const forget = () => {
    if (reaper === started) reaper = undefined;
  };
  reaper = started.on("error", forget).on("exit", forget);
  started.unref();
  (started.stdin as Socket | undefined)?.on("error", forget).unref();
  started.stdin?.write([...running].map((pid) => `+${pid}\n`).join(""));
}

/** Runs a read or a write on a non-blocking socket. Returns undefined if it would block, and 0 if the peer has gone. */
function attempt(transfer: () => number): number | undefined {
  const { stackTraceLimit } = Error;
  // Most of the cost of a poll would be the stack trace of its EAGAIN.
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    return transfer();
  } catch (error) {
    return /^(EAGAIN|EINTR)$/.test(String((error as NodeJS.ErrnoException).code)) ? undefined : 0;
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

/**
 * A guest in a child process, which reads and writes frames (see `frames.ts`) on its file descriptor 3. It never
 * outlives the host, and keeps the host alive only during `wait`. Not for Windows, where a pipe cannot be polled.
 */
export class ProcessChannel implements GuestChannel {
  closed = false;
  /** The end of what it wrote to its standard error, or why it could not start. Complete once `exited` resolves. */
  errorOutput = "";
  /** Resolves with the signal's name, or "code N". */
  readonly exited: Promise<string>;
  readonly pid: number | undefined;
  readonly #child: ChildProcess;
  readonly #socket: Socket | undefined;
  readonly #incoming = new FrameSplitter();
  readonly #outgoing: Buffer[] = [];
  readonly #usage: UsageReader | undefined;
  readonly #waiters = new Set<() => void>();
  #cpuMs = 0;

  /** `onClose` is called once, possibly in the middle of another method. */
  constructor(
    { file, args, env, cwd, input }: GuestCommand,
    private readonly onClose: () => void = () => {},
  ) {
    // In a session of its own, so that Ctrl-C in a terminal reaches only the host.
    const child = spawn(file, args, { env, cwd, detached: true, stdio: ["pipe", "ignore", "pipe", "pipe"] });
    const { pid } = child;
    this.#child = child;
    this.pid = pid;
    this.exited = new Promise((resolve) => {
      child.on("error", (error) => {
        this.errorOutput = error.message;
        this.close();
        resolve("no process");
      });
      child.on("exit", (code, signal) => {
        this.close();
        if (running.delete(pid as number)) tellReaper(`-${pid}\n`);
        // Its last words may still be in the pipe.
        setImmediate(() => resolve(signal ?? `code ${code}`));
      });
    });
    if (pid === undefined) return;
    running.add(pid);
    tellReaper(`+${pid}\n`);
    this.#usage = usageReader(pid);
    const [stdin, , stderr, socket] = child.stdio as unknown as [Socket, null, Socket, Socket];
    this.#socket = socket.on("data", (data) => this.#onData(data)).on("end", () => this.close());
    stderr.setEncoding("utf8").on("data", (text) => {
      this.errorOutput = (this.errorOutput + text).slice(-KEPT_ERROR_CHARS);
    });
    for (const stream of [stdin, stderr, socket]) stream.on("error", () => {}).unref();
    stdin.end(input ?? "");
    child.unref();
  }

  get usage(): ProcessUsage {
    return this.#usage?.read() ?? NO_USAGE;
  }

  /** Whether a frame is on its way, in either direction. */
  get isTransferring(): boolean {
    return this.#outgoing.length > 0 || this.#incoming.partialBytes > 0;
  }

  takeCpuMs(): number {
    const before = this.#cpuMs;
    this.#cpuMs = this.usage.cpuMs;
    return this.#cpuMs - before;
  }

  send(kind: string, text: string): void {
    if (!this.closed) this.#outgoing.push(encodeFrame(kind, text));
    this.#flush();
  }

  receive(): ChannelFrame | undefined {
    return this.#incoming.frames.shift();
  }

  block(ms: number): boolean {
    const start = performance.now();
    let activeAt = start;
    while (!this.#hasInput) {
      const moved = this.#flush() || this.#read();
      const now = performance.now();
      if (now - start >= ms) break;
      if (moved) activeAt = now;
      const quietMs = now - activeAt;
      if (quietMs > POLL.busyMs) sleepBlocking(Math.min(quietMs * POLL.share, POLL.maxSleepMs, start + ms - now));
    }
    return this.#hasInput;
  }

  wait(ms: number): Promise<void> {
    return new Promise((resolve) => {
      this.#flush();
      if (this.#hasInput) return setImmediate(resolve);
      const wake = () => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        setImmediate(resolve);
      };
      // Nothing tells us when the socket has room again.
      const timer = setTimeout(wake, this.#outgoing.length > 0 ? 1 : ms);
      this.#waiters.add(wake);
    });
  }

  signal(name: NodeJS.Signals): void {
    if (!this.closed) this.#child.kill(name);
  }

  /** Kills the process, and whatever it started. */
  close(): void {
    if (this.closed) return;
    this.closed = true;
    try {
      if (this.pid !== undefined) process.kill(-this.pid, "SIGKILL");
    } catch {
      // It has ended already.
    }
    this.#socket?.destroy();
    this.#usage?.close();
    this.#outgoing.length = 0;
    for (const wake of this.#waiters) wake();
    this.onClose();
  }

  get #hasInput(): boolean {
    return this.closed || this.#incoming.frames.length > 0;
  }

  /** Node has no public way to read a socket without returning to the event loop. */
  get #descriptor(): number {
    return (this.#socket as unknown as { _handle?: { fd: number } } | undefined)?._handle?.fd ?? -1;
  }

  #onData(data: Buffer): void {
    this.#incoming.push(data);
    if (this.#incoming.partialBytes > MAX_FRAME_BYTES) this.close();
    if (this.#hasInput) for (const wake of this.#waiters) wake();
  }

  /** Returns whether anything was read. */
  #read(): boolean {
    const bytes = attempt(() => readSync(this.#descriptor, chunk));
    if (bytes === 0) this.close();
    else if (bytes) this.#onData(chunk.subarray(0, bytes));
    return bytes !== undefined;
  }

  /** Returns whether anything was written. */
  #flush(): boolean {
    let wrote = false;
    for (let next = this.#outgoing[0]; next; next = this.#outgoing[0]) {
      const pending = next;
      const bytes = attempt(() => writeSync(this.#descriptor, pending));
      if (bytes === 0) this.close();
      if (!bytes) break;
      wrote = true;
      if (bytes === pending.length) this.#outgoing.shift();
      else this.#outgoing[0] = pending.subarray(bytes);
    }
    return wrote;
  }
}

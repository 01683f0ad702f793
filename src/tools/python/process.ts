import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { KEPT_STDERR_CHARS } from "../mcp/secrets.js";

export interface PythonCommand {
  readonly command: string;
  readonly cwd: string;
  /** Added to this process's environment. */
  readonly env: Readonly<Record<string, string>>;
  /** The target and its arguments, as JSON. */
  readonly settings: string;
}

/** How long Python has to clean up before it is killed. */
const EXIT_MS = 5_000;
/** How long output is still read after Python has ended, if a process that it started holds the pipes open. */
const DRAIN_MS = 200;
const HAS_GROUPS = process.platform !== "win32";

/**
 * The Python process, as an MCP transport. The client's own transport waits for the pipes to close, so it misses a crash
 * while a server that Python started is alive, and it leaves that server running.
 */
export class PythonProcess implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  /** The end of what it has printed. */
  output = "";
  /** Why it is no longer running, as in "Python exited with code 1". */
  endReason?: string;
  readonly #command: PythonCommand;
  #child?: ChildProcessWithoutNullStreams;
  #closed?: Promise<void>;

  constructor(command: PythonCommand) {
    this.#command = command;
  }

  async start(): Promise<void> {
    const { command, cwd, env, settings } = this.#command;
    const child = spawn(command, [fileURLToPath(new URL("start.py", import.meta.url))], {
      cwd,
      env: { ...process.env, ...env, JAZ_PYTHON_TOOLS: settings },
      detached: HAS_GROUPS,
      windowsHide: true,
    });
    await once(child, "spawn");
    this.#child = child;
    this.#closed = new Promise<void>((resolve) => child.once("close", () => resolve())).then(() => this.onclose?.());
    // A write fails only if the process has ended, which is reported by itself.
    child.stdin.on("error", () => {});
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(line));
    child.stderr.setEncoding("utf8").on("data", (text: string) => this.#print(text));
    child.once("exit", (code, signal) => {
      // Python kills itself at the same deadline, so the signal is what shows that its cleanup was cut short.
      if (this.endReason && signal === (HAS_GROUPS ? "SIGKILL" : "SIGTERM")) {
        process.emitWarning(
          `The Python of pythonTools was killed before it had cleaned up, for which it has ${EXIT_MS / 1_000} seconds; ` +
            "do slow work, such as saving, in a call before you close the tools.",
        );
      }
      this.endReason ??= signal ? `Python was killed by ${signal}` : `Python exited with code ${code}`;
      this.#kill();
      setTimeout(() => {
        child.stdout.destroy();
        child.stderr.destroy();
      }, DRAIN_MS).unref();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** The end of its input tells Python to interrupt the running call, clean up and exit. */
  async close(): Promise<void> {
    this.endReason ??= "the tools were closed";
    this.#child?.stdin.end();
    const timer = setTimeout(() => this.#kill(), EXIT_MS);
    await this.#closed;
    clearTimeout(timer);
  }

  #receive(line: string): void {
    let message: JSONRPCMessage | undefined;
    try {
      if (line.startsWith('{"jsonrpc"')) message = JSON.parse(line);
    } catch {
      // Python ended in the middle of this reply.
      return;
    }
    // A wrapper script or `sitecustomize` may print before the server has taken over standard output.
    if (message) this.onmessage?.(message);
    else if (line) this.#print(`${line}\n`);
  }

  #print(text: string): void {
    process.stderr.write(text);
    this.output = (this.output + text).slice(-KEPT_STDERR_CHARS);
  }

  /** Kills Python and the processes that it started. */
  #kill(): void {
    const pid = this.#child?.pid;
    try {
      if (HAS_GROUPS && pid) process.kill(-pid, "SIGKILL");
      else this.#child?.kill();
    } catch {
      // None of them is left.
    }
  }
}

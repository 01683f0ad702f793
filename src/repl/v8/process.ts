import { readFileSync } from "node:fs";
import { ProcessChannel } from "../channel/process-channel.js";
import type { Tenant } from "../tenant.js";

/** What `scripts/build-engines.mjs` leaves beside this file. */
const BUNDLE = new URL("child.cjs", import.meta.url);
/** They choose the locale, and are all that the child learns of the host's environment, besides the time zone. */
const LOCALE_VARIABLES = ["LANG", "LC_ALL", "LC_MESSAGES"];
let script: Buffer | undefined;

/** The memory that a process may take before it is stopped, when its REPLs may hold `bytes`. The rest is garbage. */
export const maxTakenBytes = (bytes: number): number => 2 * bytes + 192 * 2 ** 20;

function lockDownFlags(totalBytes: number): string[] {
  return [
    // With no --allow flag it can use no file, addon, process or thread.
    process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission",
    // These two make an object of Node's own realm useless to agent code that gets hold of one.
    "--disallow-code-generation-from-strings",
    "--frozen-intrinsics",
    "--no-addons",
    "--no-warnings",
    // V8 ends the process at this limit, so the host's own checks must come first.
    `--max-old-space-size=${Math.ceil(maxTakenBytes(totalBytes) / 2 ** 20)}`,
    "--heap-growing-percent=80",
  ];
}

const processes = new WeakMap<Tenant, V8Process>();

/** The child process of one root. It ends when nothing uses it, and is never given to another root. */
export class V8Process {
  readonly channel: ProcessChannel;
  /** The open REPLs, by id. Weak, because a REPL that the host's functions keep is never closed. */
  readonly residents = new Map<number, WeakRef<{ onLost(): void }>>();
  /** The REPLs that have closed, which the child is told before its next outermost command. */
  readonly closedRepls: number[] = [];
  /** For each command in progress, innermost last: whether a signal would stop it and no other. */
  readonly runs: { isArmed: boolean }[] = [];
  /** What its REPLs were last found to hold. */
  heldBytes = 0;
  /** The signal or exit code, some time after the channel has closed. */
  ending: string | undefined;
  #mappedAtStart: number | undefined;
  #users = 0;

  private constructor(totalBytes: number) {
    script ??= readFileSync(BUNDLE);
    const env = Object.fromEntries(LOCALE_VARIABLES.map((name) => [name, process.env[name]]));
    const command = { file: process.execPath, args: [...lockDownFlags(totalBytes), "-"], env, cwd: "/", input: script };
    this.channel = new ProcessChannel(command, () => {
      for (const resident of [...this.residents.values()]) resident.deref()?.onLost();
    });
    void this.channel.exited.then((ending) => {
      this.ending = ending;
    });
  }

  /** The root's process, started if need be. Each call needs a `release`. */
  static acquire(tenant: Tenant, totalBytes: number): V8Process {
    const known = processes.get(tenant);
    const child = known && !known.channel.closed ? known : new V8Process(totalBytes);
    processes.set(tenant, child);
    child.#users++;
    return child;
  }

  release(): void {
    if (--this.#users === 0) this.channel.close();
  }

  /** The memory that it has taken. A large array counts even before it is written to, where the system tells. */
  get takenBytes(): number {
    const { residentBytes, mappedBytes } = this.channel.usage;
    return Math.max(residentBytes, mappedBytes - (this.#mappedAtStart ?? mappedBytes));
  }

  /** Call when a REPL has been opened in it. What that took is not the agent's doing. */
  onReady(): void {
    this.channel.takeCpuMs();
    this.#mappedAtStart ??= this.channel.usage.mappedBytes;
  }
}

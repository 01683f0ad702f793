// One CPython process. `guest/process/engine.py` is the other end, and lists the kinds of frame.
import type { Chance } from "../../../core/repl.js";
import { ReplError } from "../../../values/errors.js";
import { clearTimeout, performance, setTimeout } from "../../../values/real-time.js";
import type { ChannelFrame, Waitable } from "../../channel/channel.js";
import { heapBytesOf, SHORT_MESSAGE_BYTES } from "../../channel/message-size.js";
import { ProcessChannel } from "../../channel/process-channel.js";
import type { PinnedLists } from "../../membrane/pinned-lists.js";
import type { Computation, Tenant } from "../../tenant.js";
import {
  checkNesting,
  INTERRUPT_EVERY_MS,
  type Interpreter,
  type InterpreterClient,
  type PythonAnswer,
  type PythonMessage,
  REPL_CLOSED,
  STOP_REPLY,
  VARIABLES_LOST,
} from "../interpreter.js";
import { AgentClock } from "./clock.js";
import { MAX_START_MS, type PythonInstallation, startArguments } from "./installation.js";
import { allocationLimit, type PythonMemoryLimits, ResidentMemory } from "./memory.js";

const DEFAULT_KILL_AFTER_MS = 1000;
/** After this many interrupts they also go to subprocesses, since `os.system` ignores them while it waits for one. */
const INTERRUPTS_TO_PYTHON_ALONE = 4;
const MAX_EXIT_WAIT_MS = 500;
const MAX_WEIGHT_BYTES = 2 ** 28;
const IGNORED_INTERRUPT = "Python had to be killed, because code here or in another invoke could not be interrupted.";
const TOO_LARGE = "Python had to be killed, because it went far past its memory limit.";

const weights = new WeakMap<object, ArrayBuffer>();

/** How far the stopping of one `enter` has come. */
interface StopProgress {
  interrupts: number;
  /** By the real clock, and by the agent's. */
  lastAt: number;
  since: number;
}

export class ProcessInterpreter implements Interpreter {
  readonly isRemote = true;
  readonly pinnedLists: PinnedLists;
  failure: ReplError | undefined;
  readonly crashListeners = new Set<(failure: ReplError) => void>();
  readonly #channel: ProcessChannel;
  readonly #clock: AgentClock;
  readonly #memory: ResidentMemory;
  /** The channel, with waits that end when the clock is due for a sample. */
  readonly #waitable: Waitable;
  #weight: WeakRef<ArrayBuffer> | undefined;
  #started = false;
  #depth = 0;
  /** The signal or the exit code, once the process has ended. */
  #ending: string | undefined;

  constructor(
    { file, env }: PythonInstallation,
    limits: PythonMemoryLimits,
    private readonly tenant: Tenant,
    private readonly onRetain: () => () => void,
  ) {
    const args = startArguments("serve", String(allocationLimit(Math.min(limits.memoryBytes, limits.totalBytes))));
    const channel = new ProcessChannel({ file, args, env }, () => {
      this.#clock.close();
      this.#memory.update(0);
    });
    this.#channel = channel;
    this.pinnedLists = tenant.pinnedLists;
    this.#clock = new AgentClock(channel.pid);
    this.#memory = new ResidentMemory(tenant, limits);
    this.#waitable = {
      block: (ms) => channel.block(Math.min(ms, this.#clock.nextSampleInMs)),
      wait: (ms) => channel.wait(Math.min(ms, this.#clock.nextSampleInMs)),
    };
    channel.exited.then((ending) => {
      this.#ending = ending;
      // A running computation first reads what was printed.
      if (this.#depth === 0) this.#crashed();
    });
  }

  get isClosed(): boolean {
    return this.#channel.closed;
  }

  /** Resolves once Python can be entered. */
  async started(onWaiting?: () => void): Promise<this> {
    const deadline = performance.now() + MAX_START_MS;
    while (!this.#started) {
      if (this.#channel.receive()) {
        this.#started = true;
        this.#clock.reset();
      } else if (this.#channel.closed || performance.now() > deadline) {
        this.#channel.close();
        await this.#exit().wait(MAX_EXIT_WAIT_MS);
        const said = this.#channel.errorOutput.trim().split("\n").at(-1);
        throw new ReplError(`Python could not be started: ${said || `it ended with ${this.#ending ?? "no answer"}`}`);
      } else {
        onWaiting?.();
        await this.#channel.wait(INTERRUPT_EVERY_MS);
      }
    }
    return this;
  }

  now(): number {
    return this.#clock.now();
  }

  run<T>(computation: Computation<T>, chance?: Chance): Promise<T> {
    return this.tenant.run(computation, chance);
  }

  runBlocking<T>(computation: Computation<T>): T {
    return this.tenant.runBlocking(computation);
  }

  *enter(message: PythonMessage, client: InterpreterClient): Computation<PythonAnswer> {
    if (this.failure) throw this.failure;
    checkNesting(this.#depth);
    const outerState = this.#clock.setState("running");
    if (this.#depth++ === 0 && message[2] !== "runSlice") this.#measure().start();
    try {
      this.#channel.send("e", JSON.stringify(message));
      const answer = yield* this.#serveUntilAnswer(client);
      if (answer) {
        if (answer.length > SHORT_MESSAGE_BYTES) client.checkMemory?.(heapBytesOf(answer, true));
        return JSON.parse(answer.toString());
      }
      if (!this.failure && this.#ending === undefined) yield this.#exit();
      throw this.#crashed();
    } finally {
      this.#depth--;
      this.#clock.setState(outerState);
    }
  }

  retain(realm: object): () => void {
    // V8 cannot know that a small proxy holds a whole process, and might not collect it for hours. A buffer of that
    // size tells it. The buffer is never touched, and so takes no memory.
    const weight =
      this.#weight?.deref() ?? new ArrayBuffer(Math.min(this.#channel.usage.residentBytes, MAX_WEIGHT_BYTES));
    this.#weight = new WeakRef(weight);
    weights.set(realm, weight);
    return this.onRetain();
  }

  kill(why = IGNORED_INTERRUPT): void {
    this.#fail(`${why} ${VARIABLES_LOST}`);
  }

  /** Ends the process, which nothing uses any more. */
  close(): void {
    this.#fail(REPL_CLOSED);
  }

  /** Returns undefined if the process ends first. */
  *#serveUntilAnswer(client: InterpreterClient): Computation<Buffer | undefined> {
    const stop: StopProgress = { interrupts: 0, lastAt: -Infinity, since: 0 };
    let { interleavings } = this.tenant;
    for (;;) {
      let frame = this.#nextMessage(client);
      if (this.#clock.nextSampleInMs === 0) {
        this.#clock.sample(() => {
          if (frame || this.#channel.isTransferring) return true;
          this.#channel.block(0);
          frame = this.#nextMessage(client);
          return frame !== undefined || this.#channel.isTransferring;
        });
        this.#enforceLimits(client, stop);
      }
      if (frame?.kind === "a") {
        this.#measure();
        return frame.body;
      }
      if (this.#channel.closed) return undefined;
      if (frame) {
        this.#channel.send("r", this.#serve(client, frame, interleavings !== this.tenant.interleavings));
        interleavings = this.tenant.interleavings;
      }
      yield this.#waitable;
    }
  }

  #serve(client: InterpreterClient, request: ChannelFrame, hostRan: boolean): string {
    this.#clock.setState("served");
    try {
      return client.serve(request.body.toString(), hostRan);
    } catch {
      // Even the error could not be encoded. Python must have some reply, or every later one would be out of step.
      return STOP_REPLY;
    } finally {
      this.#clock.setState("running");
    }
  }

  /** Prints the output that comes before the next request or answer. */
  #nextMessage(client: InterpreterClient): ChannelFrame | undefined {
    let frame = this.#channel.receive();
    for (; frame?.kind === "p"; frame = this.#channel.receive()) client.print(frame.body.toString());
    return frame;
  }

  #measure(): ResidentMemory {
    if (!this.#channel.closed) this.#memory.update(this.#channel.usage.residentBytes);
    return this.#memory;
  }

  #enforceLimits(client: InterpreterClient, stop: StopProgress): void {
    const memory = this.#measure();
    if (memory.isOver || memory.isFarOver) client.outOfMemory?.(memory.error(), memory.hasRoom);
    if (memory.isFarOver) this.kill(TOO_LARGE);
    if (this.#channel.closed || !client.mustStop() || performance.now() - stop.lastAt < INTERRUPT_EVERY_MS) return;
    if (stop.interrupts++ === 0) stop.since = this.now();
    stop.lastAt = performance.now();
    if (this.now() - stop.since > (client.killAfterMs ?? DEFAULT_KILL_AFTER_MS)) this.kill();
    else if (stop.interrupts <= INTERRUPTS_TO_PYTHON_ALONE) this.#channel.signal("SIGINT");
    else this.#interruptGroup();
  }

  #interruptGroup(): void {
    try {
      process.kill(-(this.#channel.pid as number), "SIGINT");
    } catch {
      // It has just ended.
    }
  }

  /** Only the event loop learns how a process ended, so a blocking caller goes without. */
  #exit(): Waitable {
    const wait = () =>
      new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, MAX_EXIT_WAIT_MS);
        this.#channel.exited.then(() => resolve(clearTimeout(timer)));
      });
    return { isPreparation: true, block: () => true, wait };
  }

  #crashed(): ReplError {
    const how = this.#ending === undefined ? "" : ` with ${this.#ending}`;
    return this.#fail(`Python crashed, here or in another invoke: it ended${how}. ${VARIABLES_LOST}`);
  }

  #fail(message: string): ReplError {
    if (this.failure) return this.failure;
    const failure = new ReplError(message);
    this.failure = failure;
    this.#channel.close();
    for (const listener of this.crashListeners) listener(failure);
    return failure;
  }
}

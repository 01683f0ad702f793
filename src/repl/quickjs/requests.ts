import { markError } from "../../core/mark-error.js";
import { MemoryLimitError, PolicyError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { beginWait, drawUuid } from "../chance.js";
import { sketchConsole } from "../console.js";
import type { Encoded } from "../membrane/inbound.js";
import { OBJECT_OPERATIONS, type Visit } from "../membrane/operations.js";
import { importModule } from "../policy/imports.js";
import type { Task } from "../task.js";
import type { Wire } from "../wire.js";
import type { EngineHost } from "./engine.js";
import { type Outcome, QUICK, STATUS } from "./messages.js";
import type { Sandbox } from "./sandbox.js";
import { callLocaleMethod, checkServiceRequest, randomValues, service } from "./services.js";

/** One request of the guest. */
interface Request {
  readonly sandbox: Sandbox;
  readonly task: Task;
  readonly chars: number;
  readonly args: readonly unknown[];
  /** Whether it holds one of the user's objects. */
  readonly usersObjects: boolean;
  ranHostCode: boolean;
}

const consoles = new WeakMap<Sandbox, ReturnType<typeof sketchConsole>>();
const written = new WeakMap<Task, number>();

/** More than the rows of one page take in the guest. */
const PAGE_BYTES = 4 * 2 ** 20;

/** Asked even of a task that has ended, because they change nothing. */
const HARMLESS = /^(settled|release|look|page|keys|has|enumerable|clearTimer|steps)$/;

function checkService({ sandbox, usersObjects, args }: Request, callee?: unknown): void {
  if (!sandbox.isFileApi(callee)) checkServiceRequest(args, callee);
  if (!usersObjects || !sandbox.settings.properties) return;
  throw new PolicyError("Objects that you were given cannot be passed here; pass the values that you need.");
}

function hostCode<T>(request: Request, code: () => T): T {
  request.ranHostCode = true;
  return request.sandbox.machine.pausing(() => request.task.caller.run(code));
}

function visitOf(request: Request, id: unknown): Visit {
  const { sandbox, task, chars } = request;
  const object = sandbox.refs.get(id);
  const origin = sandbox.refs.originOf(id);
  if (origin === "service") checkService(request, object);
  return {
    object,
    origin,
    outbound: sandbox.outbound,
    listeners: sandbox.listeners,
    properties: sandbox.settings.properties,
    hostCode: origin === "service" ? (code) => code() : (code) => hostCode(request, code),
    called: (self, args, result) => sandbox.iterators.called(task, object, self, args, result),
    wrote(bytes) {
      const { memoryBytes } = sandbox.machine;
      const total = (written.get(task) ?? 0) + chars + bytes;
      const limit = () => `${formatCount(memoryBytes / 2 ** 20)} MB`;
      if (total > memoryBytes) throw new MemoryLimitError(`One turn may store ${limit()} in the objects it was given.`);
      written.set(task, total);
      if (bytes > 0) task.caller.checkMemory?.(bytes);
      // So that the host's heap is watched.
      sandbox.machine.pausing(() => {});
    },
  };
}

const OPERATIONS: Record<string, (request: Request, ...args: never[]) => Wire | undefined> = {
  variable: ({ sandbox }, name: string) => sandbox.encodeVariable(name),
  service: ({ sandbox }, name: string) => sandbox.outbound.encode(service(name), "service"),
  steps: ({ sandbox }) => sandbox.grantSteps(),
  randomUUID: ({ task }) => drawUuid(task.caller.chance),
  randomBytes: ({ sandbox, task }, count: number) => sandbox.outbound.encode(randomValues(count, task.caller.chance)),
  locale(request, ...args: [string, unknown]) {
    checkService(request);
    return request.sandbox.outbound.encode(callLocaleMethod(...args));
  },
  import(request, specifier: string) {
    const loading = hostCode(request, () => importModule(request.sandbox, String(specifier)));
    return request.sandbox.outbound.encode(loading, "module");
  },
  console({ sandbox, task }, method: string, sketched: string) {
    const format = consoles.get(sandbox) ?? sketchConsole();
    consoles.set(sandbox, format);
    return void task.caller.print(format(method, JSON.parse(sketched), task.caller.chance));
  },
  setTimer({ sandbox, task }, id: number, delayMs: number, repeat: boolean) {
    return void task.setTimer(id, Number(delayMs), repeat, () => sandbox.tell(task, "fireTimer", [id]));
  },
  clearTimer({ sandbox }, id: number) {
    for (const task of sandbox.scheduler.liveTasks())
      if (task.clearTimer(id)) return void sandbox.scheduler.drainFor(task);
  },
  await(request, thenable: unknown) {
    const promise = hostCode(request, () => new Promise((resolve) => resolve(thenable)));
    return request.sandbox.outbound.encode(promise);
  },
  watch({ sandbox, task }, id: number) {
    const promise = sandbox.refs.get(id);
    if (task.awaited.has(promise)) return undefined;
    const inOrder = beginWait(task.caller.chance);
    const tell = (fulfilled: boolean) => (value: unknown) => {
      if (fulfilled) sandbox.iterators.fulfilled(task, promise, value);
      const deliver = () => {
        task.awaited.delete(promise);
        if (!fulfilled) markError(task.caller, value, true);
        sandbox.tell(task, "settle", [promise, fulfilled, value], fulfilled ? sandbox.originOf(promise) : undefined);
      };
      if (task.ended) deliver();
      else inOrder(deliver);
    };
    Promise.prototype.then.call(promise, tell(true), tell(false));
    return void task.awaited.add(promise);
  },
  settled({ sandbox }, id: number, fulfilled: boolean, value: unknown) {
    sandbox.iterators.share([value]);
    return void sandbox.standIns.settle(id, fulfilled, value);
  },
  release({ sandbox }, ids: string) {
    for (const id of ids.split(",")) sandbox.refs.release(Number(id));
    return undefined;
  },
  finish: ({ sandbox, task }, outcome: Outcome, value: unknown, stack: string, statement?: number) =>
    void sandbox.finish(task, { outcome, value, stack, statement }),
};

type Reply = readonly [status: number, answer: Wire];

/** Whatever the request holds, the worst outcome is an error for the guest. */
function serve(sandbox: Sandbox, chars: number, read: () => [string, number, Encoded]): Reply {
  let request: Request | undefined;
  try {
    const [operation, taskId, encoded] = read();
    const task = sandbox.scheduler.taskFor(taskId);
    if (task.error && !HARMLESS.test(operation)) throw task.error;
    let usersObjects = false;
    const args = sandbox.decode(task, encoded, (id) => {
      usersObjects ||= sandbox.refs.originOf(id) !== "service";
    }) as never[];
    // A write's first value is its target. The rest are stored there.
    if (operation === "set" || operation === "method") sandbox.iterators.share(args.slice(1));
    request = { sandbox, task, chars, args, usersObjects, ranHostCode: false };
    if (operation === "page") sandbox.machine.postponeCollection(PAGE_BYTES);
    const wire = Object.hasOwn(OBJECT_OPERATIONS, operation)
      ? OBJECT_OPERATIONS[operation]?.(visitOf(request, args[0]), ...args.slice(1))
      : Object.hasOwn(OPERATIONS, operation) && OPERATIONS[operation]?.(request, ...args);
    return [request.ranHostCode ? STATUS.ran : STATUS.pure, wire === undefined ? [] : wire];
  } catch (error) {
    if (request) markError(request.task.caller, error, request.ranHostCode);
    return [STATUS.threw, sandbox.encodeThrown(error)];
  }
}

/** Short enough to need no check against the memory limit, and with no half of a surrogate pair to be garbled. */
const isPlainText = (text: string) => text.length < 100_000 && !/[\p{Surrogate}\ufffd]/u.test(text);

/** The two ways in which the guest makes requests. */
export function requestServer(sandbox: Sandbox): Pick<EngineHost, "ask" | "quick"> {
  let uncollected: Reply | undefined;
  const write = (reply: Reply): string => {
    try {
      const text = JSON.stringify(reply);
      if (text.length <= sandbox.machine.memoryBytes) return text;
    } catch {
      // It is longer than a string can be.
    }
    return JSON.stringify([STATUS.threw, sandbox.encodeThrown(sandbox.machine.outOfMemory())]);
  };
  return {
    ask(text) {
      const reply = text === "" ? uncollected : serve(sandbox, text.length, () => JSON.parse(text));
      uncollected = undefined;
      return reply ? write(reply) : "";
    },
    /** See `QUICK`. */
    quick([taskId, refMask, ...values]) {
      if (!values.every((value) => typeof value !== "string" || isPlainText(value))) return null;
      const operation = refMask === QUICK.get ? "get" : "apply";
      const wires = values.map((value, at) => (Number(refMask) & (1 << at) ? ["ref", value as number] : (value ?? [])));
      const chars = values.reduce<number>((sum, value) => sum + (typeof value === "string" ? value.length : 0), 0);
      const reply = serve(sandbox, chars, () => [operation, Number(taskId), [[], wires]]);
      const [status, answer] = reply;
      const value = operation === "get" && status === STATUS.pure ? (answer as Wire[])[0] : answer;
      if (status !== STATUS.threw && (typeof value === "string" ? isPlainText(value) : typeof value !== "object")) {
        return value as string | number | boolean;
      }
      uncollected = reply;
      return null;
    },
  };
}

// Serves the requests of the JavaScript runtime in `guest/`. It knows the engine only through `RequestHost`.
import { markError } from "../../core/mark-error.js";
import { type Caller, usesFirstLanguage } from "../../core/repl.js";
import { type CellSource, markedSource } from "../../values/agent-code.js";
import { MemoryLimitError, PolicyError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { beginWait, drawUuid } from "../chance.js";
import { type CellEnding, type EncodedValues, type ReplicaUpdates, STATUS } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import { inspectTreeConsole } from "../console.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { ListenerGuard } from "../listeners.js";
import type { ExportOrigin, MessageContents } from "../membrane/language.js";
import { ObjectAccess, type OperationContext } from "../membrane/operations.js";
import type { PassedCall } from "../membrane/passed-copies.js";
import { REPLICA_REQUESTS, SYNC_FIRST } from "../membrane/replica-requests.js";
import { importModule } from "../policy/imports.js";
import type { ReplSettings } from "../settings.js";
import type { ReplTask } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import type { JavaScriptMembrane, PrefetchLevel } from "./encoding.js";
import { crossesAsReplica, setHostTime } from "./leaves.js";
import { OBJECT_REQUESTS, PLAIN_READS } from "./objects.js";
import { encodePrintedForm } from "./printing.js";
import { agentCallOf, type CallOperation } from "./proxies.js";
import { abortSignal } from "./real-objects.js";
import { readScript } from "./script-files.js";
import { callLocaleMethod, checkServiceRequest, randomValues, service } from "./services.js";

/** The REPL whose guest makes the requests. */
export interface RequestHost {
  readonly settings: ReplSettings;
  readonly membrane: JavaScriptMembrane;
  readonly listeners: ListenerGuard;
  readonly iterators: OpenIterators;
  readonly memory: { readonly memoryBytes: number; error(): Error };
  readonly runs: {
    withClockPaused<T>(hostCode: () => T): T;
    whileOtherAgentRuns<T>(computation: Computation<T>): Computation<T>;
    /** Whether other work of the host's has run in the middle of the guest's code since this was last asked. */
    takeInterleaving(): boolean;
  };
  readonly tenant: Tenant;
  readonly scheduler: { taskFor(id: unknown): ReplTask; clearTimer(id: number): void };
  currentCaller(): Caller;
  decode(task: ReplTask, encoded: EncodedValues, contents: MessageContents): unknown[];
  encodeThrown(error: unknown): Wire;
  encodeVariable(name: string): Wire;
  isFileApi(fn: unknown): boolean;
  grantSteps(): number;
  postToGuest(task: ReplTask, operation: string, values: unknown[], origin?: ExportOrigin): void;
  finishCell(task: ReplTask, ending: CellEnding): void;
  ownsCell(source: CellSource): boolean;
  readonly language: {
    onRepair(caller: Caller, names: string): void;
    onDamage(task: ReplTask, isFromThisTurn: boolean): void;
  };
}

interface GuestRequest {
  readonly host: RequestHost;
  readonly task: ReplTask;
  /** The length of the request's text, until a write has been charged with it. */
  unchargedChars: number;
  readonly args: readonly unknown[];
  readonly contents: MessageContents;
  readonly isCall: boolean;
  /** Whether the guest may have changes to its replicas that the user's code would miss. */
  readonly mustSyncFirst: boolean;
  /** For a call: the copies that the function gets, until it has returned. */
  passed?: PassedCall;
  ranUserCode: boolean;
  /** Whether host code that the request did not run may have changed what the guest has cached. */
  mayBeStale: boolean;
}

type HostReply = readonly [status: number, answer: Wire, updates?: ReplicaUpdates];

const consoles = new WeakMap<RequestHost, ReturnType<typeof inspectTreeConsole>>();
const bytesWritten = new WeakMap<ReplTask, number>();

/** Served even for a task that was stopped, because they change none of the user's objects. */
const HARMLESS = new Set(["settled", "release", "clearTimer", "steps", "forgetReplica", "resend", ...PLAIN_READS]);
/** The guest sends its patches before these by itself. */
const SYNCED = new Set(["apply", "construct", "patch", "import"]);
const STORING_METHOD = /^(push|unshift|splice|set|add)$/;
const INDEXING_MS = 10;

function checkService({ host, contents, args }: GuestRequest, callee?: unknown): void {
  const { exports } = host.membrane;
  const isUsers = (id: number) => exports.originOf(id) !== "service" && !crossesAsReplica(exports.get(id));
  if (!host.isFileApi(callee)) checkServiceRequest(args, callee);
  if (!host.settings.properties || !contents.exportIds.some(isUsers)) return;
  throw new PolicyError("Objects that you were given cannot be passed here; pass the values that you need.");
}

function runUserCode<T>(request: GuestRequest, code: () => T): T {
  if (request.mustSyncFirst) throw SYNC_FIRST;
  request.ranUserCode = true;
  request.host.tenant.pinnedLists.release();
  return request.host.runs.withClockPaused(() => request.task.caller.run(code));
}

function chargeWrite(request: GuestRequest, extraBytes: number): void {
  const { host, task } = request;
  const total = (bytesWritten.get(task) ?? 0) + request.unchargedChars + extraBytes;
  if (total > host.memory.memoryBytes) {
    const limit = formatCount(host.memory.memoryBytes / 2 ** 20);
    throw new MemoryLimitError(`One turn may store ${limit} MB in the objects it was given.`);
  }
  bytesWritten.set(task, total);
  request.unchargedChars = 0;
  if (extraBytes > 0) task.caller.checkMemory?.(extraBytes);
  // This counts as a host call, after which the limiter also watches the host's heap.
  host.runs.withClockPaused(() => {});
  // Reads may be older than the host's latest changes, but never older than the agent's own latest write.
  request.mayBeStale ||= host.runs.takeInterleaving();
  if (request.mayBeStale) host.tenant.pinnedLists.release();
}

function endCall(request: GuestRequest, result?: unknown): void {
  if (request.passed) request.host.membrane.passedCopies.returned(request.passed, result);
  request.passed = undefined;
}

function contextFor(request: GuestRequest, origin?: ExportOrigin): OperationContext<PrefetchLevel> {
  const { membrane, listeners, iterators } = request.host;
  return {
    membrane,
    listeners,
    runUserCode: origin === "service" ? (code) => code() : (code) => runUserCode(request, code),
    afterCall(fn, self, args, result) {
      iterators.onHostCall(request.task, fn, self, args, result);
      endCall(request, result);
    },
    chargeWrite: (extraBytes) => chargeWrite(request, extraBytes),
  };
}

function accessTo(request: GuestRequest, id: unknown): ObjectAccess<PrefetchLevel> {
  const { exports } = request.host.membrane;
  const [object, origin] = [exports.get(id), exports.originOf(id)];
  if (crossesAsReplica(object)) throw new TypeError("This object has no proxy.");
  if (origin === "service") checkService(request, object);
  return new ObjectAccess(contextFor(request, origin), object, origin);
}

const RUNTIME_REQUESTS: Record<string, (request: GuestRequest, ...args: never[]) => Wire | undefined> = {
  variable: ({ host }, name: string) => host.encodeVariable(name),
  service: ({ host }, name: string) => host.membrane.encode(service(name), "service"),
  script: (_, name: string) => readScript(name),
  writtenSource: ({ host }, mark: string) => markedSource(String(mark), (source) => host.ownsCell(source)),
  abort: (request, ...args: [unknown, unknown, unknown]) =>
    void runUserCode(request, () => abortSignal(request.host, ...args)),
  repaired: ({ host, task }, names: string) => void host.language.onRepair(task.caller, String(names)),
  damaged: ({ host, task }, isFromThisTurn: boolean) => void host.language.onDamage(task, isFromThisTurn === true),
  steps: ({ host }) => host.grantSteps(),
  indexReadonly: ({ host }) => host.membrane.policy.readonlyData?.prepare(INDEXING_MS) ?? true,
  setTime: (request, id: number, time: number) => setHostTime(contextFor(request), id, time),
  randomUUID: ({ task }) => drawUuid(task.caller.chance),
  randomBytes: ({ host, task }, count: number) => host.membrane.encode(randomValues(count, task.caller.chance)),
  locale(request, ...args: [string, unknown]) {
    checkService(request);
    return request.host.membrane.encode(callLocaleMethod(...args));
  },
  import(request, specifier: string) {
    const loading = runUserCode(request, () => importModule(request.host, String(specifier)));
    return request.host.membrane.encode(loading, "module");
  },
  console({ host, task }, method: string, inspected: string) {
    const format = consoles.get(host) ?? inspectTreeConsole();
    consoles.set(host, format);
    return void task.caller.print(format(method, JSON.parse(inspected), task.caller.chance));
  },
  printsForms: ({ task }) => !usesFirstLanguage(task.caller.chance),
  printedForm: (request, id: number) => encodePrintedForm(accessTo(request, id)),
  setTimer({ host, task }, id: number, delayMs: number, repeat: boolean) {
    return void task.setTimer(id, Number(delayMs), repeat, () => host.postToGuest(task, "fireTimer", [id]));
  },
  clearTimer: ({ host }, id: number) => void host.scheduler.clearTimer(id),
  /** Turns a host thenable into a promise. */
  await(request, thenable: unknown) {
    const promise = runUserCode(request, () => new Promise((resolve) => resolve(thenable)));
    return request.host.membrane.encode(promise);
  },
  /** The guest wants to be told when a host promise settles. */
  watch({ host, task }, id: number) {
    const { exports } = host.membrane;
    const promise = exports.get(id);
    if (task.awaited.has(promise)) return undefined;
    const inOrder = beginWait(task.caller.chance);
    const onSettled = (fulfilled: boolean) => (value: unknown) => {
      if (fulfilled) host.iterators.onFulfilled(task, promise, value);
      const deliver = () => {
        task.awaited.delete(promise);
        host.membrane.passedCopies.settled(promise, fulfilled ? value : undefined);
        if (!fulfilled) markError(task.caller, value, true);
        const origin = fulfilled && exports.has(promise) ? exports.originOf(exports.idOf(promise)) : undefined;
        host.postToGuest(task, "settle", [promise, fulfilled, value], origin);
      };
      task.whenReady(() => (task.ended ? deliver() : inOrder(deliver)));
    };
    Promise.prototype.then.call(promise, onSettled(true), onSettled(false));
    return void task.awaited.add(promise);
  },
  /** A guest promise that the host holds has settled. */
  settled({ host }, id: number, fulfilled: boolean, value: unknown) {
    host.iterators.markShared([value]);
    return void host.membrane.imports.settle(id, fulfilled, value);
  },
  release({ host }, ids: string) {
    for (const id of ids.split(",")) host.membrane.exports.release(Number(id));
    return undefined;
  },
  finish: ({ host, task }, outcome: CellEnding["outcome"], value: unknown, stack: string, statement?: number) =>
    void host.finishCell(task, { outcome, value, stack, statement }),
};

/** Adds what host code has changed in the guest's replicas. */
function withUpdates(request: GuestRequest, status: number, answer: Wire): HostReply {
  const { host, ranUserCode, mayBeStale, isCall, contents } = request;
  const updates = host.membrane.replicas.updatesAfter(ranUserCode || mayBeStale, isCall ? contents : undefined);
  return updates ? [status, answer, updates] : [status, answer];
}

function replyTo(request: GuestRequest, wire: Wire | undefined): HostReply {
  const status = request.ranUserCode || request.mayBeStale ? STATUS.cachesStale : STATUS.cachesValid;
  return withUpdates(request, status, wire === undefined ? [] : wire);
}

function failure(host: RequestHost, request: GuestRequest | undefined, error: unknown): HostReply {
  if (error === SYNC_FIRST) return [STATUS.syncFirst, []];
  if (!request) return [STATUS.threw, host.encodeThrown(error)];
  markError(request.task.caller, error, request.ranUserCode);
  endCall(request);
  return withUpdates(request, STATUS.threw, host.encodeThrown(error));
}

function serialize(host: RequestHost, reply: HostReply): string {
  try {
    const text = JSON.stringify(reply);
    if (text.length <= host.memory.memoryBytes) return text;
  } catch {
    // The reply is longer than a string can be.
  }
  return JSON.stringify([STATUS.threw, host.encodeThrown(host.memory.error())]);
}

/** One agent calls a function of another's. No code of the user's waits for that, so the host need not be blocked. */
function callOtherAgent(request: GuestRequest, operation: CallOperation): Computation<string> | undefined {
  const { host, task, args } = request;
  const fn = host.membrane.exports.get(args[0]);
  const start = agentCallOf(fn, host.tenant);
  if (!start) return undefined;
  const [self, ...values] = operation === "apply" ? args.slice(1) : [undefined, ...args.slice(1)];
  request.ranUserCode = true;
  const call = task.caller.run(() => start(operation, self, values));
  return (function* () {
    try {
      const result = yield* host.runs.whileOtherAgentRuns(call);
      contextFor(request).afterCall(fn, self, values, result);
      return serialize(host, replyTo(request, host.membrane.encode(result)));
    } catch (error) {
      return serialize(host, failure(host, request, error));
    }
  })();
}

function perform(request: GuestRequest, operation: string): Wire | undefined {
  const { args } = request;
  if (Object.hasOwn(OBJECT_REQUESTS, operation))
    return OBJECT_REQUESTS[operation]?.(accessTo(request, args[0]), ...(args.slice(1) as never[]));
  if (Object.hasOwn(REPLICA_REQUESTS, operation)) return REPLICA_REQUESTS[operation]?.(contextFor(request), args);
  return Object.hasOwn(RUNTIME_REQUESTS, operation) && RUNTIME_REQUESTS[operation]?.(request, ...(args as never[]));
}

/** Takes a request of `RequestChannel`. Whatever the text holds, the worst outcome is an error for the guest. */
export function serveRequest(host: RequestHost, text: string): string | Computation<string> {
  const { exports, replicas, passedCopies } = host.membrane;
  let request: GuestRequest | undefined;
  try {
    const [operation, taskId, encoded, hasSynced] = JSON.parse(text) as [string, number, EncodedValues, true?];
    const task = host.scheduler.taskFor(taskId);
    if (task.error && !HARMLESS.has(operation)) throw task.error;
    const contents: MessageContents = { copies: [], exportIds: [] };
    const args = host.decode(task, encoded, contents);
    const isCall = operation === "apply" || operation === "construct";
    const mustSyncFirst = replicas.guestMayChange && !hasSynced && !SYNCED.has(operation);
    request = {
      host,
      task,
      args,
      contents,
      isCall,
      mustSyncFirst,
      unchargedChars: text.length,
      ranUserCode: false,
      mayBeStale: false,
    };
    // A write's first value is its target. The rest are stored there.
    if (operation === "set" || operation === "method" || operation === "patch")
      host.iterators.markShared(args.slice(1));
    if (isCall) request.passed = passedCopies.begin(exports.get(args[0]), contents);
    const agentCall = isCall && callOtherAgent(request, operation);
    if (agentCall) return agentCall;
    const stores =
      operation === "set" ||
      operation === "patch" ||
      (operation === "method" && STORING_METHOD.test(args[1] as string));
    const run = () => perform(request as GuestRequest, operation);
    return serialize(host, replyTo(request, stores ? replicas.storing(contents, run) : run()));
  } catch (error) {
    return serialize(host, failure(host, request, error));
  }
}

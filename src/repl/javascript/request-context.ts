import type { Caller } from "../../core/repl.js";
import type { CellSource } from "../../values/agent-code.js";
import { MemoryLimitError, PolicyError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import type { CellEnding, EncodedValues } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { ListenerGuard } from "../listeners.js";
import type { ExportOrigin, MessageContents } from "../membrane/language.js";
import { ObjectAccess, type OperationContext } from "../membrane/operations.js";
import type { PassedCall } from "../membrane/passed-copies.js";
import { SYNC_FIRST } from "../membrane/replica-requests.js";
import type { ReplSettings } from "../settings.js";
import type { ReplTask } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import type { JavaScriptMembrane, PrefetchLevel } from "./encoding.js";
import { crossesAsReplica } from "./leaves.js";
import { checkServiceRequest } from "./services.js";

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

export interface GuestRequest {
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

const bytesWritten = new WeakMap<ReplTask, number>();

export function checkService({ host, contents, args }: GuestRequest, callee?: unknown): void {
  const { exports } = host.membrane;
  const isUsers = (id: number) => exports.originOf(id) !== "service" && !crossesAsReplica(exports.get(id));
  if (!host.isFileApi(callee)) checkServiceRequest(args, callee);
  if (!host.settings.properties || !contents.exportIds.some(isUsers)) return;
  throw new PolicyError("Objects that you were given cannot be passed here; pass the values that you need.");
}

export function runUserCode<T>(request: GuestRequest, code: () => T): T {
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

export function endCall(request: GuestRequest, result?: unknown): void {
  if (request.passed) request.host.membrane.passedCopies.returned(request.passed, result);
  request.passed = undefined;
}

export function contextFor(request: GuestRequest, origin?: ExportOrigin): OperationContext<PrefetchLevel> {
  const { membrane, listeners, iterators } = request.host;
  return {
    membrane,
    listeners,
    runUserCode: origin === "service" ? (code) => code() : (code) => runUserCode(request, code),
    useHost: origin === "service" || origin === "history" ? undefined : request.task.caller.useHost,
    afterCall(fn, self, args, result) {
      iterators.onHostCall(request.task, fn, self, args, result);
      endCall(request, result);
    },
    chargeWrite: (extraBytes) => chargeWrite(request, extraBytes),
  };
}

export function accessTo(request: GuestRequest, id: unknown): ObjectAccess<PrefetchLevel> {
  const { exports } = request.host.membrane;
  const [object, origin] = [exports.get(id), exports.originOf(id)];
  if (crossesAsReplica(object)) throw new TypeError("This object has no proxy.");
  if (origin === "service") checkService(request, object);
  return new ObjectAccess(contextFor(request, origin), object, origin);
}

// Serves the requests of the JavaScript runtime in `guest/`. It knows the engine only through `RequestHost`.

import { markError } from "../../core/mark-error.js";
import { type EncodedValues, type ReplicaUpdates, STATUS, STORING_METHOD } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import type { MessageContents } from "../membrane/language.js";
import { REPLICA_REQUESTS, SYNC_FIRST } from "../membrane/replica-requests.js";
import type { Computation } from "../tenant.js";
import { OBJECT_REQUESTS, PLAIN_READS } from "./objects.js";
import { agentCallOf, type CallOperation } from "./proxies.js";
import { accessTo, contextFor, endCall, type GuestRequest, type RequestHost } from "./request-context.js";
import { RUNTIME_REQUESTS } from "./runtime-requests.js";

type HostReply = readonly [status: number, answer: Wire, updates?: ReplicaUpdates];

/** Served even for a task that was stopped, because they change none of the user's objects. */
const HARMLESS = new Set(["settled", "release", "clearTimer", "steps", "forgetReplica", "resend", ...PLAIN_READS]);
/** The guest sends its patches before these by itself. */
const SYNCED = new Set(["apply", "construct", "patch", "import"]);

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
    if (isCall) request.passed = passedCopies.begin(exports.get(args[0]), args.slice(1), contents);
    const agentCall = isCall && callOtherAgent(request, operation);
    if (agentCall) return agentCall;
    const stores =
      operation === "set" ||
      operation === "patch" ||
      operation === "share" ||
      (operation === "method" && STORING_METHOD.test(args[1] as string));
    const run = () => perform(request as GuestRequest, operation);
    return serialize(host, replyTo(request, stores ? replicas.storing(contents, run) : run()));
  } catch (error) {
    return serialize(host, failure(host, request, error));
  }
}

// The requests that are not about one host object: variables, services, printing, timers, promises and a cell's end.

import { tailCallOf } from "../../core/agent-invoke.js";
import { markError } from "../../core/mark-error.js";
import { markedSource } from "../../values/agent-code.js";
import { findProperty } from "../../values/kinds.js";
import { cached } from "../../values/once.js";
import { beginWait, drawUuid } from "../chance.js";
import type { CellEnding } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import { inspectTreeConsole } from "../console.js";
import { importModule } from "../policy/imports.js";
import { setHostTime } from "./leaves.js";
import { encodePrintedForm } from "./printing.js";
import { abortSignal } from "./real-objects.js";
import {
  accessTo,
  checkService,
  contextFor,
  type GuestRequest,
  type RequestHost,
  runUserCode,
} from "./request-context.js";
import { readScript } from "./script-files.js";
import { callLocaleMethod, randomValues, service } from "./services.js";

const consoles = new WeakMap<RequestHost, ReturnType<typeof inspectTreeConsole>>();
const INDEXING_MS = 10;

export const RUNTIME_REQUESTS: Record<string, (request: GuestRequest, ...args: never[]) => Wire | undefined> = {
  variable: ({ host }, name: string) => host.encodeVariable(name),
  service: ({ host }, name: string) => host.membrane.encode(service(name), "service"),
  tailCall: ({ host }, fn: unknown) => host.membrane.encode(tailCallOf(fn)),
  script: (_, name: string) => readScript(name),
  /** A library may parse the source as JavaScript, as arquero does. */
  writtenSource: ({ host }, mark: string) =>
    markedSource(String(mark), (source) => host.ownsCell(source), host.settings.modules !== undefined),
  abort: (request, ...args: [unknown, unknown, unknown]) =>
    void runUserCode(request, () => abortSignal(request.host, ...args)),
  repaired: ({ host, task }, names: string) => void host.language.onRepair(task.caller, String(names)),
  damaged: ({ host, task }, isFromThisTurn: boolean) => void host.language.onDamage(task, isFromThisTurn === true),
  /** Decoding has made copies of the guest's data, which become replicas. */
  share: () => undefined,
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
    const format = cached(consoles, host, inspectTreeConsole);
    return void task.caller.print(format(method, JSON.parse(inspected), task.caller.chance));
  },
  printedForm: (request, id: number) => encodePrintedForm(accessTo(request, id)),
  setTimer({ host, task }, id: number, delayMs: number, repeat: boolean) {
    return void task.setTimer(id, Number(delayMs), repeat, () => host.postToGuest(task, "fireTimer", [id]));
  },
  clearTimer: ({ host }, id: number) => void host.scheduler.clearTimer(id),
  /** Turns a host thenable into a promise. */
  await(request, thenable: unknown) {
    const { membrane } = request.host;
    const { useHost } = contextFor(request, membrane.exports.originOfValue(thenable));
    const wait = () => new Promise((resolve) => resolve(thenable));
    // Awaiting a query builder is what runs its query, so hooks see it as a call.
    const access = { kind: "call", target: Promise.prototype.then, self: thenable, args: [] } as const;
    return membrane.encode(runUserCode(request, useHost ? () => useHost(access, wait) : wait));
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
    // A subclass may start its work only when its own `then` is called, as the queries of postgres.js do.
    const isLazy = findProperty(promise, "then")?.value !== Promise.prototype.then;
    const started = isLazy ? task.caller.run(() => new Promise((resolve) => resolve(promise))) : promise;
    Promise.prototype.then.call(started, onSettled(true), onSettled(false));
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

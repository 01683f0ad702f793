import type { Span, Tracer } from "@opentelemetry/api";
import type { Hook, HookEvent } from "../../core/hook.js";
import { clip } from "../../values/text.js";
import { API_PACKAGE, createExporter, EXPORT_PACKAGES, loadPeer } from "./otel-export.js";
import { checkOtelOptions, collectorOf, isSwitchedOff, type OtelOptions } from "./otel-options.js";
import { describeEnd, describeProgram, describeStart, type SpanEndEvent, type SpanStartEvent } from "./otel-spans.js";
import { type ProgramMark, programUse } from "./program-use.js";

/** Traces each invoke, model call, turn of code and tool call as an OpenTelemetry span. */
export function otel(options: OtelOptions = {}): Hook {
  checkOtelOptions(options);
  if (isSwitchedOff(options)) return { name: "otel", observer: true, setup() {} };
  const collector = collectorOf(options);
  const { context, trace, SpanKind, SpanStatusCode } = loadPeer("api", collector ? EXPORT_PACKAGES : API_PACKAGE);
  const exporter = collector && createExporter(collector);
  const provider = exporter?.provider ?? options.tracerProvider ?? trace;
  const { content = false, maxChars = 10_000 } = options;
  const format = { content, maxChars, langfuse: options.preset === "langfuse" };
  // Parents are found by id, so they are right under concurrency and need no context manager.
  const spans = new Map<string, Span>();
  const innermost = (invokeId: string | undefined) => spans.get(`exec ${invokeId}`) ?? spans.get(`invoke ${invokeId}`);
  /** By query id, the queries whose reply a hook supplied. Their spans start late, since a saved program gets none. */
  const suppliedQueries = new Map<string, HookEvent<"querySend">>();
  /** By invoke id, the program that gave the first reply. */
  const programs = new Map<string, ProgramMark>();
  const withLaterTurn = new Set<string>();
  /** The ids of trials and of the invokes below them. */
  const inTrial = new Set<string | undefined>();

  function startSpan(key: string, event: SpanStartEvent, parent: Span | undefined): void {
    const { name, attributes } = describeStart(event, format, !parent);
    const kind = event.type === "querySend" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const parentContext = parent ? trace.setSpan(context.active(), parent) : context.active();
    spans.set(key, (provider.getTracer("jaz-ts") as Tracer).startSpan(name, { kind, attributes }, parentContext));
  }

  function endSpan(key: string, event: SpanEndEvent): void {
    const span = spans.get(key);
    spans.delete(key);
    if (!span) return;
    const error = event.error ?? (event.result && "error" in event.result ? event.result.error : undefined);
    const isTrial = inTrial.has(event.invokeId);
    if (isTrial) span.setAttribute("jaz.trial", true);
    if (error) span.setAttribute("error.type", error.name);
    // No caller sees a trial fail, so it must not raise an error rate. Its model calls are real.
    if (error && (!isTrial || event.type === "queryExit")) {
      // An error message may quote user data, so it is recorded only with `content`.
      span.setStatus({ code: SpanStatusCode.ERROR, message: content ? clip(`${error.message}`, maxChars) : undefined });
    }
    span.setAttributes(describeEnd(event, format)).end();
  }

  function endQuery(event: HookEvent<"queryExit">): void {
    const { invokeId, queryId, original, side, turn } = event;
    const supplied = suppliedQueries.get(queryId);
    suppliedQueries.delete(queryId);
    const program = side || turn > 0 ? undefined : original?.program;
    if (program) programs.set(invokeId, program);
    else if (supplied) startSpan(`query ${queryId}`, supplied, innermost(invokeId));
    if (program?.isTrial) inTrial.add(invokeId);
    endSpan(`query ${queryId}`, event);
  }

  function endInvoke(event: HookEvent<"invokeExit">): void {
    const { invokeId, result } = event;
    const [key, program] = [`invoke ${invokeId}`, programs.get(invokeId)];
    if (program) {
      const ending = { hasLaterTurn: withLaterTurn.has(invokeId), hasReturned: result?.kind === "return" };
      spans.get(key)?.setAttributes(describeProgram(programUse(program, ending), format));
    }
    endSpan(key, event);
    for (const byInvoke of [programs, withLaterTurn, inTrial]) byInvoke.delete(invokeId);
  }

  return {
    name: "otel",
    observer: true,
    phase: "review",
    invokeEnter(event) {
      if (inTrial.has(event.parentId)) inTrial.add(event.invokeId);
      startSpan(`invoke ${event.invokeId}`, event, innermost(event.parentId));
    },
    invokeExit: endInvoke,
    querySend(event) {
      if (event.turn > 0) withLaterTurn.add(event.invokeId);
      if (event.supplied) suppliedQueries.set(event.queryId, event);
      else startSpan(`query ${event.queryId}`, event, innermost(event.invokeId));
    },
    queryExit: endQuery,
    queryRetry({ invokeId, attempt, waitMs, error }) {
      const attributes = { "jaz.attempt": attempt, "jaz.wait_ms": waitMs, "error.type": error.name };
      innermost(invokeId)?.addEvent("jaz.retry", attributes);
    },
    execSend: (event) => startSpan(`exec ${event.invokeId}`, event, innermost(event.invokeId)),
    execExit: (event) => endSpan(`exec ${event.invokeId}`, event),
    callEnter: (event) => startSpan(`call ${event.invokeId} ${event.callId}`, event, innermost(event.invokeId)),
    callExit: (event) => endSpan(`call ${event.invokeId} ${event.callId}`, event),
    teardown: exporter?.flush,
  };
}

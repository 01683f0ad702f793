import type { Span, Tracer } from "@opentelemetry/api";
import type { Hook } from "../../core/hook.js";
import { clip } from "../../values/text.js";
import { API_PACKAGE, createExporter, EXPORT_PACKAGES, loadPeer } from "./otel-export.js";
import { checkOtelOptions, collectorOf, isSwitchedOff, type OtelOptions } from "./otel-options.js";
import { describeEnd, describeStart, type SpanEndEvent, type SpanStartEvent } from "./otel-spans.js";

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
    if (error) {
      span.setAttribute("error.type", error.name);
      // An error message may quote user data, so it is recorded only with `content`.
      span.setStatus({ code: SpanStatusCode.ERROR, message: content ? clip(`${error.message}`, maxChars) : undefined });
    }
    span.setAttributes(describeEnd(event, format)).end();
  }

  return {
    name: "otel",
    observer: true,
    phase: "review",
    invokeEnter: (event) => startSpan(`invoke ${event.invokeId}`, event, innermost(event.parentId)),
    invokeExit: (event) => endSpan(`invoke ${event.invokeId}`, event),
    querySend: (event) => startSpan(`query ${event.queryId}`, event, innermost(event.invokeId)),
    queryExit: (event) => endSpan(`query ${event.queryId}`, event),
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

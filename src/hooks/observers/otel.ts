import type { Span, Tracer } from "@opentelemetry/api";
import type { Hook } from "../../core/hook.js";
import { clip } from "../../values/text.js";
import { API_PACKAGE, EXPORT_PACKAGES, exportTo, loadPeer } from "./otel-export.js";
import { checkOtelOptions, collectorOf, isSwitchedOff, type OtelOptions } from "./otel-options.js";
import { type Closing, describeClosing, describeOpening, type Opening } from "./otel-spans.js";

/** Traces each invoke, model call, turn of code and tool call as an OpenTelemetry span. */
export function otel(options: OtelOptions = {}): Hook {
  checkOtelOptions(options);
  if (isSwitchedOff(options)) return { name: "otel", observer: true, setup() {} };
  const collector = collectorOf(options);
  const { context, trace, SpanKind, SpanStatusCode } = loadPeer("api", collector ? EXPORT_PACKAGES : API_PACKAGE);
  const own = collector && exportTo(collector);
  const provider = own?.provider ?? options.tracerProvider ?? trace;
  const { content = false, maxChars = 10_000 } = options;
  const dialect = { content, maxChars, langfuse: options.preset === "langfuse" };
  // Parents are found by id, so they are right under concurrency and need no context manager.
  const spans = new Map<string, Span>();
  const innermost = (invokeId: string | undefined) => spans.get(`exec ${invokeId}`) ?? spans.get(`invoke ${invokeId}`);

  function open(key: string, event: Opening, parent: Span | undefined): void {
    const { name, attributes } = describeOpening(event, dialect, !parent);
    const kind = event.type === "querySend" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const within = parent ? trace.setSpan(context.active(), parent) : context.active();
    spans.set(key, (provider.getTracer("jaz-ts") as Tracer).startSpan(name, { kind, attributes }, within));
  }

  function close(key: string, event: Closing): void {
    const span = spans.get(key);
    spans.delete(key);
    if (!span) return;
    const error = event.error ?? (event.result && "error" in event.result ? event.result.error : undefined);
    if (error) {
      span.setAttribute("error.type", error.name);
      // A message may quote the data.
      span.setStatus({ code: SpanStatusCode.ERROR, message: content ? clip(`${error.message}`, maxChars) : undefined });
    }
    span.setAttributes(describeClosing(event, dialect)).end();
  }

  return {
    name: "otel",
    observer: true,
    last: true,
    invokeEnter: (event) => open(`invoke ${event.invokeId}`, event, innermost(event.parentId)),
    invokeExit: (event) => close(`invoke ${event.invokeId}`, event),
    querySend: (event) => open(`query ${event.queryId}`, event, innermost(event.invokeId)),
    queryExit: (event) => close(`query ${event.queryId}`, event),
    queryRetry({ invokeId, attempt, waitMs, error }) {
      const attributes = { "jaz.attempt": attempt, "jaz.wait_ms": waitMs, "error.type": error.name };
      innermost(invokeId)?.addEvent("jaz.retry", attributes);
    },
    execSend: (event) => open(`exec ${event.invokeId}`, event, innermost(event.invokeId)),
    execExit: (event) => close(`exec ${event.invokeId}`, event),
    callEnter: (event) => open(`call ${event.invokeId} ${event.callId}`, event, innermost(event.invokeId)),
    callExit: (event) => close(`call ${event.invokeId} ${event.callId}`, event),
    teardown: own?.flush,
  };
}

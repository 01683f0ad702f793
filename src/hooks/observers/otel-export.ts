import { createRequire } from "node:module";
import type { Attributes, TracerProvider } from "@opentelemetry/api";
import { messageOf, UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";

interface OtelPackages {
  api: typeof import("@opentelemetry/api");
  "sdk-trace-base": typeof import("@opentelemetry/sdk-trace-base");
  resources: typeof import("@opentelemetry/resources");
  "exporter-trace-otlp-http": typeof import("@opentelemetry/exporter-trace-otlp-http");
}

export interface OtelCollector {
  /** Unset for the exporter's own default, which the standard `OTEL_EXPORTER_OTLP_*` variables can change. */
  readonly url: string | undefined;
  readonly headers: Readonly<Record<string, string>> | undefined;
  readonly serviceName: string | undefined;
  /** Resource attributes in addition to `service.name`. */
  readonly resource?: Attributes;
  /** If unset, the standard variables decide on compression. */
  readonly gzip?: boolean;
  /** The advice in the error message when the collector answers 401 or 403. */
  readonly authAdvice?: string;
}

export const API_PACKAGE = "@opentelemetry/api@~1.9";
export const EXPORT_PACKAGES =
  `${API_PACKAGE} @opentelemetry/sdk-trace-base@2 @opentelemetry/resources@2 ` +
  "@opentelemetry/exporter-trace-otlp-http@0.223";

/** Short, because a run waits for the export when it ends, even if the collector is down. */
const EXPORT_TIMEOUT_MS = 3_000;
const MAX_QUEUED_SPANS = 15_000;

export function loadPeer<Name extends keyof OtelPackages>(name: Name, packages: string): OtelPackages[Name] {
  try {
    return createRequire(import.meta.url)(`@opentelemetry/${name}`);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw cause;
    throw new UsageError(`Tracing needs packages that are not installed; run: npm install ${packages}`, { cause });
  }
}

/** Creates a private tracer provider, leaving the application's global one alone. */
export function createExporter(collector: OtelCollector) {
  const { url, headers, serviceName, resource, gzip, authAdvice = "check the headers" } = collector;
  const { BasicTracerProvider, BatchSpanProcessor } = loadPeer("sdk-trace-base", EXPORT_PACKAGES);
  const { defaultResource, resourceFromAttributes } = loadPeer("resources", EXPORT_PACKAGES);
  const { OTLPTraceExporter } = loadPeer("exporter-trace-otlp-http", EXPORT_PACKAGES);
  // A cast, because the compression enum is in a package that is not a peer dependency.
  const compression = (gzip ? "gzip" : undefined) as never;
  const exporter = new OTLPTraceExporter({ url, headers, compression, timeoutMillis: EXPORT_TIMEOUT_MS });
  const name = serviceName ?? (process.env.OTEL_SERVICE_NAME || "jaz");
  const provider = new BasicTracerProvider({
    resource: defaultResource().merge(resourceFromAttributes({ ...resource, "service.name": name })),
    spanProcessors: [new BatchSpanProcessor(exporter, { maxQueueSize: MAX_QUEUED_SPANS })],
  });
  async function flush(): Promise<void> {
    try {
      await provider.forceFlush();
      // Only the exporter knows about a batch that was already in flight.
      await exporter.forceFlush();
    } catch (thrown) {
      const [cause] = [thrown].flat();
      // `code` is a system error code or an HTTP status. The response body, `data`, says more than the status.
      const { code, data } = cause as { code?: string | number; data?: string };
      const serverMessage = /"(?:message|error)":\s*"([^"\\]+)/.exec(data ?? "")?.[1];
      const reason = [messageOf(cause) || code, serverMessage && clip(serverMessage, 200)].filter(Boolean).join(": ");
      const advice = code === 401 || code === 403 ? authAdvice : "check the address, and that the collector is up";
      throw new Error(`the spans could not be exported (${reason}); ${advice}`, { cause });
    }
  }
  return { provider: provider as TracerProvider, flush };
}

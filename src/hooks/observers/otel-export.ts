import { createRequire } from "node:module";
import type { Attributes, TracerProvider } from "@opentelemetry/api";
import { messageOf, UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";

interface Peers {
  api: typeof import("@opentelemetry/api");
  "sdk-trace-base": typeof import("@opentelemetry/sdk-trace-base");
  resources: typeof import("@opentelemetry/resources");
  "exporter-trace-otlp-http": typeof import("@opentelemetry/exporter-trace-otlp-http");
}

export interface Collector {
  /** Unset for the exporter's own default, which the standard `OTEL_EXPORTER_OTLP_*` variables can change. */
  readonly url: string | undefined;
  readonly headers: Readonly<Record<string, string>> | undefined;
  readonly serviceName: string | undefined;
  /** More attributes of the process, beside its service's name. */
  readonly resource?: Attributes;
  /** Otherwise the standard variables decide. */
  readonly gzip?: boolean;
  /** What to do when it denies access. */
  readonly keyAdvice?: string;
}

export const API_PACKAGE = "@opentelemetry/api@~1.9";
export const EXPORT_PACKAGES =
  `${API_PACKAGE} @opentelemetry/sdk-trace-base@2 @opentelemetry/resources@2 ` +
  "@opentelemetry/exporter-trace-otlp-http@0.223";

/** A run waits for its spans at the end, so a collector that is down must not cost it long. */
const EXPORT_TIMEOUT_MS = 3_000;
const MAX_QUEUED_SPANS = 15_000;

export function loadPeer<Name extends keyof Peers>(name: Name, packages: string): Peers[Name] {
  try {
    return createRequire(import.meta.url)(`@opentelemetry/${name}`);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw cause;
    throw new UsageError(`Tracing needs packages that are not installed; run: npm install ${packages}`, { cause });
  }
}

/** A tracer provider of the hook's own, which leaves the application's global one alone. */
export function exportTo({ url, headers, serviceName, resource, gzip, keyAdvice = "check the headers" }: Collector) {
  const { BasicTracerProvider, BatchSpanProcessor } = loadPeer("sdk-trace-base", EXPORT_PACKAGES);
  const { defaultResource, resourceFromAttributes } = loadPeer("resources", EXPORT_PACKAGES);
  const { OTLPTraceExporter } = loadPeer("exporter-trace-otlp-http", EXPORT_PACKAGES);
  // The enum for it is in a package that is no peer.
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
      // A batch that was already on its way is known to the exporter alone.
      await exporter.forceFlush();
    } catch (thrown) {
      const [cause] = [thrown].flat();
      // The code is that of the system, or the HTTP status. A body says more than the status does.
      const { code, data } = cause as { code?: string | number; data?: string };
      const said = /"(?:message|error)":\s*"([^"\\]+)/.exec(data ?? "")?.[1];
      const reason = [messageOf(cause) || code, said && clip(said, 200)].filter(Boolean).join(": ");
      const advice = code === 401 || code === 403 ? keyAdvice : "check the address, and that the collector is up";
      throw new Error(`the spans could not be exported (${reason}); ${advice}`, { cause });
    }
  }
  return { provider: provider as TracerProvider, flush };
}

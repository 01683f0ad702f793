import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import { checkType } from "../checks.js";
import type { OtelCollector } from "./otel-export.js";

export interface OtelOptions {
  /** The application's tracer provider. Default: the global one, unless there is an `endpoint` or a `preset`. */
  tracerProvider?: { getTracer(name: string): unknown };
  /** The whole URL that takes traces over OTLP/HTTP, such as `http://localhost:4318/v1/traces`. */
  endpoint?: string;
  headers?: Readonly<Record<string, string>>;
  /** Default: `OTEL_SERVICE_NAME`, or else "jaz". */
  serviceName?: string;
  preset?: "jaeger" | "langfuse";
  /** For Langfuse. Defaults: `LANGFUSE_PUBLIC_KEY`, `LANGFUSE_SECRET_KEY` and `LANGFUSE_BASE_URL`. */
  publicKey?: string;
  secretKey?: string;
  baseUrl?: string;
  /** Whether to record prompts, code, outputs and values. Default: false. */
  content?: boolean;
  /** The most characters recorded of each prompt, piece of code, output or value. Default: 10,000. */
  maxChars?: number;
}

const LANGFUSE_KEYS = ["publicKey", "secretKey", "baseUrl"] as const;
const EXPORT_KEYS = ["endpoint", "headers", "serviceName", "preset"] as const;

export function checkOtelOptions(options: OtelOptions): void {
  checkKeys("otel", options, ["tracerProvider", ...EXPORT_KEYS, ...LANGFUSE_KEYS, "content", "maxChars"]);
  const { tracerProvider, preset, endpoint, headers = {} } = options;
  for (const name of ["endpoint", "serviceName", ...LANGFUSE_KEYS] as const)
    checkType(`otel's ${name}`, options[name], "string");
  checkType("otel's content", options.content, "boolean");
  checkNumber("otel's maxChars", options.maxChars, { min: 1, integer: true });
  if (![undefined, "jaeger", "langfuse"].includes(preset))
    throw new UsageError(`otel's preset must be "jaeger" or "langfuse".`);
  if (!isPlainObject(headers) || !Object.values(headers).every((value) => typeof value === "string")) {
    throw new UsageError("otel's headers must be an object of strings.");
  }
  if (tracerProvider !== undefined && typeof tracerProvider?.getTracer !== "function") {
    throw new UsageError("otel's tracerProvider must have a getTracer method.");
  }
  const firstSet = (names: readonly (keyof OtelOptions)[]) => names.find((name) => options[name] !== undefined);
  if (preset !== "langfuse" && firstSet(LANGFUSE_KEYS))
    throw new UsageError(`otel's ${firstSet(LANGFUSE_KEYS)} needs preset: "langfuse".`);
  if (tracerProvider && firstSet(EXPORT_KEYS)) {
    throw new UsageError(
      `otel takes either tracerProvider or ${firstSet(EXPORT_KEYS)}, because a provider has its own exporter.`,
    );
  }
  if (endpoint === undefined && !preset && firstSet(EXPORT_KEYS)) {
    throw new UsageError(`otel's ${firstSet(EXPORT_KEYS)} needs an endpoint or a preset.`);
  }
}

/** Langfuse's own SDKs obey this variable, so whoever sets it expects that nothing is sent. */
export const isSwitchedOff = ({ preset }: OtelOptions): boolean =>
  preset === "langfuse" && process.env.LANGFUSE_TRACING_ENABLED?.toLowerCase() === "false";

/** The collector to export to, or undefined if the application's tracer provider does the exporting. */
export function collectorOf(options: OtelOptions): OtelCollector | undefined {
  const { preset, endpoint, headers, serviceName } = options;
  if (endpoint !== undefined) checkUrl("endpoint", endpoint);
  if (preset !== "langfuse") return preset || endpoint ? { url: endpoint, headers, serviceName } : undefined;

  const { env } = process;
  const { publicKey = env.LANGFUSE_PUBLIC_KEY, secretKey = env.LANGFUSE_SECRET_KEY } = options;
  if (!publicKey || !secretKey) {
    throw new UsageError("Langfuse needs publicKey and secretKey, or LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.");
  }
  const baseUrl = options.baseUrl ?? (env.LANGFUSE_BASE_URL || env.LANGFUSE_HOST || "https://cloud.langfuse.com");
  checkUrl("baseUrl", baseUrl);
  const authorization = `Basic ${Buffer.from(`${publicKey}:${secretKey}`).toString("base64")}`;
  const url = endpoint ?? `${baseUrl.replace(/\/+$/, "")}/api/public/otel/v1/traces`;
  return {
    url,
    headers: { authorization, "x-langfuse-ingestion-version": "4", ...headers },
    serviceName,
    resource: {
      "langfuse.environment": env.LANGFUSE_TRACING_ENVIRONMENT || undefined,
      "langfuse.release": env.LANGFUSE_RELEASE || undefined,
    },
    gzip: true,
    authAdvice: "check the Langfuse keys, and that the base URL is that of their project's region",
  };
}

function checkUrl(name: string, url: string): void {
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return;
  throw new UsageError(`otel's ${name} must be a URL that begins with http:// or https://.`);
}

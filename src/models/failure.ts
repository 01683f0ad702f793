import type { CallCharge } from "../core/model.js";

/** The provider accepted the request, but the reply then failed with `cause`, or just stopped if there is none. */
export class BrokenReply extends Error {
  readonly headers: UnknownRecord;
  /** The usage that the provider reported despite the failure. */
  readonly charge: CallCharge | undefined;
  /** Whether the failure came before any output from the model. */
  readonly beforeOutput: boolean;

  constructor({ cause, headers = {}, charge, beforeOutput = false }: Partial<BrokenReply> = {}) {
    super("", { cause });
    this.headers = headers;
    this.charge = charge;
    this.beforeOutput = beforeOutput;
  }
}

/** A normalized form of anything that a provider throws, or sends as an error event in a stream. */
export interface ParsedFailure {
  /** The message in the provider's response, or else that of the thrown error. */
  readonly message: string;
  /** The message plus every error name, type and code, for matching against patterns. */
  readonly errorText: string;
  /** The HTTP status with which the request was refused. */
  readonly status?: number;
  /** `status`, or else a status code found in an error inside a successful response. */
  readonly code?: number;
  readonly retryAfterMs?: number;
  readonly requestId?: string;
  /** Set only if the response was an HTML page. It may be empty. */
  readonly pageTitle?: string;
  /** The status with which a proxy refused to open a connection. */
  readonly proxyStatus?: number;
  /** Whether the server had begun to reply. */
  readonly replyStarted: boolean;
  /** Whether the connection failed, or the reply stopped without an error message. */
  readonly disconnected: boolean;
  /** The error and its causes, outermost first. */
  readonly chain: readonly UnknownRecord[];
}

type UnknownRecord = Readonly<Record<string, unknown>>;

const MAX_CAUSES = 6;
/** Limits how much of a server's text is matched against regular expressions. */
const MAX_TEXT_CHARS = 4_000;
const REQUEST_ID_HEADERS = ["x-request-id", "request-id", "x-amzn-requestid", "apim-request-id", "x-generation-id"];
const STATUS_BY_TYPE = new Map<unknown, number>([
  ["rate_limit_error", 429],
  ["overloaded_error", 529],
]);
const NETWORK_CODE = /^(E[A-Z]+|EAI_AGAIN|UND_ERR_\w+|HPE_\w+)$/;
/** The last is Deno's, whose errors have no codes. */
const NETWORK_MESSAGE =
  /^(Cannot connect to API|fetch failed|terminated$|Response stream ended without|error reading a body)/;

const isNonEmpty = (value: unknown): value is string => typeof value === "string" && value !== "";
const isErrorStatus = (value: unknown): value is number => typeof value === "number" && value >= 400 && value < 600;
const toRecord = (value: unknown): UnknownRecord => (typeof value === "string" ? { message: value } : Object(value));

export const requestIdIn = (headers: UnknownRecord): string | undefined =>
  REQUEST_ID_HEADERS.map((name) => headers[name]).find(isNonEmpty);

export function parseFailure(thrown: unknown): ParsedFailure {
  const broken = thrown instanceof BrokenReply;
  const chain = causesOf(broken ? thrown.cause : thrown);
  const [error = {}] = chain;
  const headers = broken ? thrown.headers : toRecord(error.responseHeaders);
  const body = parseBody(error.responseBody) ?? error;
  const reason = reasonIn(body);
  const httpStatus = typeof error.statusCode === "number" ? error.statusCode : undefined;
  const pageTitle = htmlTitle(error.responseBody, headers);
  // An HTML page never comes from a model, so it counts as a refusal even if its status is a success.
  const pageStatus = pageTitle === undefined ? undefined : 200;
  const refused = httpStatus !== undefined && httpStatus >= 300;
  const status = broken ? (pageStatus ?? statusInStream(thrown, reason)) : refused ? httpStatus : pageStatus;
  const network = chain.some(({ code, message }) => NETWORK_CODE.test(`${code}`) || NETWORK_MESSAGE.test(`${message}`));
  const messages = [...[reason.message, reason.detail].map(flattenValidationErrors), error.message, error.code];
  const message = (pageTitle ?? messages.find(isNonEmpty) ?? "").slice(0, MAX_TEXT_CHARS);
  const details = JSON.stringify(reason.details ?? "").slice(0, MAX_TEXT_CHARS);
  const names = [error.name, reason.type, reason.code, reason.status, headers["x-amzn-errortype"]];
  const tunnel = /Proxy response \((\d+)\)/.exec(chain.map((link) => link.message).join());
  return {
    message,
    errorText: [message, ...[...names, ...chain.map(({ code }) => code)].filter(isNonEmpty), details].join(" "),
    status,
    code: status ?? [httpStatus, reason.code].find(isErrorStatus),
    retryAfterMs: retryAfterMsIn(headers, details),
    requestId: requestIdIn(headers),
    pageTitle,
    proxyStatus: tunnel ? Number(tunnel[1]) : undefined,
    replyStarted: broken || (httpStatus !== undefined && status === undefined),
    disconnected: status === undefined && (network || (broken && (chain.length === 0 || isTruncatedEvent(error)))),
    chain,
  };
}

/**
 * A stream's HTTP status is sent before the model starts, so a refusal can arrive as an event. Returns the status that
 * it would have had without streaming. Groq sends `invalid_request_error` even after output.
 */
function statusInStream({ beforeOutput, cause }: BrokenReply, reason: UnknownRecord): number | undefined {
  if (reason.type === "invalid_request_error") return 400;
  // An `Error` instance is not the provider's event: the client created it for a broken or unreadable stream.
  if (!beforeOutput || cause === undefined || cause instanceof Error) return undefined;
  return [reason.code, STATUS_BY_TYPE.get(reason.type)].find(isErrorStatus) ?? 500;
}

/** The error object in a response body. OpenRouter nests the upstream provider's error in `metadata.raw`. */
function reasonIn(body: UnknownRecord): UnknownRecord {
  const reason = toRecord(body.error ?? body);
  const { raw } = toRecord(reason.metadata);
  if (!raw) return reason;
  const inner = parseBody(raw) ?? toRecord(raw);
  const upstream = toRecord(inner.error ?? inner);
  return { ...reason, ...upstream, message: upstream.message ?? upstream.detail ?? reason.message };
}

/** Servers that validate with Pydantic, such as Mistral's and vLLM, send a list of errors in place of a message. */
function flattenValidationErrors(reason: unknown): unknown {
  const faults = toRecord(reason).detail ?? reason;
  if (!Array.isArray(faults)) return faults;
  return faults.map((fault) => `${[toRecord(fault).loc].flat().join(".")}: ${toRecord(fault).msg}`).join("; ");
}

function htmlTitle(body: unknown, headers: UnknownRecord): string | undefined {
  if (!isNonEmpty(body)) return !headers.location && `${headers["content-type"]}`.includes("html") ? "" : undefined;
  const text = body.slice(0, MAX_TEXT_CHARS);
  if (!/^\s*<(!doctype html|html|head|body|meta|script)/i.test(text)) return undefined;
  return /<title[^>]*>([^<]*)/i.exec(text)?.[1]?.trim() ?? "";
}

const isTruncatedEvent = (error: UnknownRecord) => error.name === "AI_JSONParseError";

function causesOf(error: unknown): UnknownRecord[] {
  const chain: UnknownRecord[] = [];
  for (let link = error; link && chain.length < MAX_CAUSES; link = toRecord(link).cause) chain.push(toRecord(link));
  return chain;
}

function parseBody(body: unknown): UnknownRecord | undefined {
  try {
    return toRecord([JSON.parse(body as string)].flat()[0]);
  } catch {
    return undefined;
  }
}

/** Google gives its delay in the details of the error, and others in a header. */
function retryAfterMsIn(headers: UnknownRecord, details: string): number | undefined {
  const after = `${headers["retry-after"]}`;
  const waits = [
    parseNumber(headers["retry-after-ms"]),
    parseNumber(after) * 1000,
    /[a-z]{3}.*\d\d:\d\d/i.test(after) ? Math.max(0, Date.parse(after) - Date.now()) : Number.NaN,
    parseNumber(/"retryDelay":"([\d.]+)s"/.exec(details)?.[1]) * 1000,
  ];
  return waits.find((wait) => Number.isFinite(wait) && wait >= 0);
}

const parseNumber = (value: unknown) => (isNonEmpty(value) ? Number(value) : Number.NaN);

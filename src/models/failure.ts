import type { CallCharge } from "../core/model.js";

/** The provider took the request, and then failed with `cause` or, without one, fell silent. */
export class BrokenReply extends Error {
  readonly headers: Fields;
  /** What the provider says that it used all the same. */
  readonly bill: CallCharge | undefined;
  /** Whether the model had written nothing yet. */
  readonly early: boolean;

  constructor({ cause, headers = {}, bill, early = false }: Partial<BrokenReply> = {}) {
    super("", { cause });
    this.headers = headers;
    this.bill = bill;
    this.early = early;
  }
}

/** What can be learnt from anything that a provider throws, or sends in the middle of a stream. */
export interface Failure {
  /** The provider's own words, or else those of the error. */
  readonly message: string;
  /** The message with every name, type and code that came with it. */
  readonly clues: string;
  /** The HTTP status with which the request was refused. */
  readonly status?: number;
  /** That status, or one that an error inside a successful response names. */
  readonly code?: number;
  readonly retryAfterMs?: number;
  readonly requestId?: string;
  /** If the answer was a web page, its title, which may be empty. */
  readonly page?: string;
  /** The status with which a proxy refused to open a connection. */
  readonly proxyStatus?: number;
  /** Whether the server had begun to reply. */
  readonly begun: boolean;
  /** Whether the connection failed, or the reply stopped without a word. */
  readonly disconnected: boolean;
  /** The error and its causes, outermost first. */
  readonly chain: readonly Fields[];
}

type Fields = Readonly<Record<string, unknown>>;

const MAX_CAUSES = 6;
/** Bounds the work of the patterns that a server's words are held against. */
const MAX_CLUE_CHARS = 4_000;
const REQUEST_ID_HEADERS = ["x-request-id", "request-id", "x-amzn-requestid", "apim-request-id", "x-generation-id"];
const STATUS_BY_TYPE = new Map<unknown, number>([
  ["rate_limit_error", 429],
  ["overloaded_error", 529],
]);
const NETWORK_CODE = /^(E[A-Z]+|EAI_AGAIN|UND_ERR_\w+|HPE_\w+)$/;
const NETWORK_MESSAGE = /^(Cannot connect to API|fetch failed|terminated$|Response stream ended without)/;

const isText = (value: unknown): value is string => typeof value === "string" && value !== "";
const isErrorStatus = (value: unknown): value is number => typeof value === "number" && value >= 400 && value < 600;
const fieldsOf = (value: unknown): Fields => (typeof value === "string" ? { message: value } : Object(value));

export const requestIdIn = (headers: Fields): string | undefined =>
  REQUEST_ID_HEADERS.map((name) => headers[name]).find(isText);

export function readFailure(thrown: unknown): Failure {
  const broken = thrown instanceof BrokenReply;
  const chain = causesOf(broken ? thrown.cause : thrown);
  const [error = {}] = chain;
  const headers = broken ? thrown.headers : fieldsOf(error.responseHeaders);
  const body = parseBody(error.responseBody) ?? error;
  const said = reasonIn(body);
  const http = typeof error.statusCode === "number" ? error.statusCode : undefined;
  const page = pageTitle(error.responseBody, headers);
  const refused = !broken && http !== undefined && http >= 300;
  // Whatever its status, a web page is not the work of a model.
  const status = refused ? http : page !== undefined ? 200 : broken ? statusInStream(thrown, said) : undefined;
  const network = chain.some(({ code, message }) => NETWORK_CODE.test(`${code}`) || NETWORK_MESSAGE.test(`${message}`));
  const words = [said.message, said.detail].map(sentenceOf).find(isText);
  const message = (page ?? [words, error.message, error.code].find(isText) ?? "").slice(0, MAX_CLUE_CHARS);
  const details = JSON.stringify(said.details ?? "").slice(0, MAX_CLUE_CHARS);
  const names = [error.name, said.type, said.code, said.status, headers["x-amzn-errortype"]];
  const tunnel = /Proxy response \((\d+)\)/.exec(chain.map((link) => link.message).join());
  return {
    message,
    clues: [message, ...names.filter(isText), ...chain.map(({ code }) => code).filter(isText), details].join(" "),
    status,
    code: status ?? [http, said.code].find(isErrorStatus),
    retryAfterMs: askedWait(headers, details),
    requestId: requestIdIn(headers),
    page,
    proxyStatus: tunnel ? Number(tunnel[1]) : undefined,
    begun: broken || (http !== undefined && status === undefined),
    disconnected: status === undefined && (network || (broken && (chain.length === 0 || isHalfAnEvent(error)))),
    chain,
  };
}

/**
 * A stream gets its status before the model starts, so a refusal can arrive as its first event. This is the status
 * that it has without streaming. Groq refuses a sample only once it is written.
 */
function statusInStream({ early, cause }: BrokenReply, said: Fields): number | undefined {
  if (said.type === "invalid_request_error") return 400;
  // An Error was made on our side, of a stream that broke or could not be read.
  if (!early || cause === undefined || cause instanceof Error) return undefined;
  return [said.code, STATUS_BY_TYPE.get(said.type)].find(isErrorStatus) ?? 500;
}

/** OpenRouter says only "Provider returned error", and has what the provider said in `metadata.raw`. */
function reasonIn(body: Fields): Fields {
  const said = fieldsOf(body.error ?? body);
  const { raw } = fieldsOf(said.metadata);
  if (!raw) return said;
  const inner = parseBody(raw) ?? fieldsOf(raw);
  const upstream = fieldsOf(inner.error ?? inner);
  return { ...said, ...upstream, message: upstream.message ?? upstream.detail ?? said.message };
}

/** Servers that validate with Pydantic, such as Mistral's and vLLM, give a list of faults in place of a sentence. */
function sentenceOf(said: unknown): unknown {
  const faults = fieldsOf(said).detail ?? said;
  if (!Array.isArray(faults)) return faults;
  return faults.map((fault) => `${[fieldsOf(fault).loc].flat().join(".")}: ${fieldsOf(fault).msg}`).join("; ");
}

function pageTitle(body: unknown, headers: Fields): string | undefined {
  if (!isText(body)) return !headers.location && `${headers["content-type"]}`.includes("html") ? "" : undefined;
  const text = body.slice(0, MAX_CLUE_CHARS);
  if (!/^\s*<(!doctype html|html|head|body|meta|script)/i.test(text)) return undefined;
  return /<title[^>]*>([^<]*)/i.exec(text)?.[1]?.trim() ?? "";
}

const isHalfAnEvent = (error: Fields) => error.name === "AI_JSONParseError";

function causesOf(error: unknown): Fields[] {
  const chain: Fields[] = [];
  for (let link = error; link && chain.length < MAX_CAUSES; link = fieldsOf(link).cause) chain.push(fieldsOf(link));
  return chain;
}

function parseBody(body: unknown): Fields | undefined {
  try {
    return fieldsOf([JSON.parse(body as string)].flat()[0]);
  } catch {
    return undefined;
  }
}

/** Google gives its delay in the details of the error, and others in a header. */
function askedWait(headers: Fields, details: string): number | undefined {
  const after = `${headers["retry-after"]}`;
  const waits = [
    amount(headers["retry-after-ms"]),
    amount(after) * 1000,
    /[a-z]{3}.*\d\d:\d\d/i.test(after) ? Math.max(0, Date.parse(after) - Date.now()) : Number.NaN,
    amount(/"retryDelay":"([\d.]+)s"/.exec(details)?.[1]) * 1000,
  ];
  return waits.find((wait) => Number.isFinite(wait) && wait >= 0);
}

const amount = (value: unknown) => (isText(value) ? Number(value) : Number.NaN);

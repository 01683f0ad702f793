import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { JazError } from "../../values/errors.js";
import { toModelError } from "../classify.js";
import { storedKeys } from "../credentials.js";
import { BrokenReply } from "../failure.js";
import { KEY_ADVICE, parseBaseUrl } from "../source.js";

export interface ServerAccess {
  /** The server's address, with or without `/v1`. */
  baseUrl?: string;
  /** Sent as a bearer token. */
  apiKey?: string;
  /** Added to each HTTP request. */
  headers?: Readonly<Record<string, string>>;
}

interface InferenceServerOptions extends ServerAccess {
  /** What to do when the key is refused. */
  readonly keyAdvice?: string;
}

interface InferenceRequest {
  /** With a body the request is a POST, and otherwise a GET. */
  readonly body?: object;
  readonly signal?: AbortSignal;
}

/** A client for vLLM or SGLang. It avoids `fetch`, which gives up on a paused or busy server after five minutes. */
export class InferenceServer {
  readonly #baseUrl: string;
  readonly #access: InferenceServerOptions;

  constructor(
    readonly id: string,
    defaultUrl: string,
    { baseUrl = defaultUrl, apiKey, headers, keyAdvice }: InferenceServerOptions,
  ) {
    this.#baseUrl = parseBaseUrl("The base URL", baseUrl).href.replace(/(\/v1)?\/*$/, "");
    this.#access = { apiKey, headers, keyAdvice };
  }

  /** Calls `read` with the response's JSON body, or with each event if the response is an event stream. */
  async readEach<Value>(path: string, call: InferenceRequest, read: (value: Value) => void): Promise<void> {
    let response: IncomingMessage | undefined;
    try {
      response = await this.#send(path, call);
      const { statusCode = 0, headers: responseHeaders } = response;
      if (statusCode >= 300) {
        const responseBody = await text(response);
        const reason = /^\s*[<{]/.test(responseBody) ? reasonIn(responseBody) : responseBody;
        throw Object.assign(new Error(reason), { statusCode, responseBody, responseHeaders });
      }
      for await (const value of jsonValuesIn(response)) {
        if (value?.error) throw new BrokenReply({ cause: value });
        read(value);
      }
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof JazError) throw error;
      const replyStarted = response?.statusCode === 200 && !(error instanceof BrokenReply);
      throw this.toError(replyStarted ? new BrokenReply({ cause: error }) : error);
    } finally {
      // The server stops sampling when the connection closes.
      if (!response?.complete) response?.destroy();
    }
  }

  async json<Value>(path: string, call: InferenceRequest): Promise<Partial<Value>> {
    let answer: Partial<Value> | undefined;
    await this.readEach<Value>(path, call, (value) => {
      answer = value;
    });
    return answer ?? {};
  }

  toError(thrown: unknown): Error {
    return toModelError(thrown, {
      id: this.id,
      baseUrl: this.#baseUrl,
      keyAdvice: this.#access.keyAdvice ?? KEY_ADVICE,
      secrets: Object.values(this.#headers()),
    });
  }

  #headers(): Record<string, string> {
    const key = this.#access.apiKey?.trim() || storedKeys().get(new URL(this.#baseUrl).origin);
    return { ...(key && { authorization: `Bearer ${key}` }), ...this.#access.headers };
  }

  async #send(path: string, { body, signal }: InferenceRequest): Promise<IncomingMessage> {
    const { request } = await (this.#baseUrl.startsWith("https:") ? import("node:https") : import("node:http"));
    const headers = { "content-type": "application/json", ...this.#headers() };
    // No keep-alive: the server may have closed a pooled connection, and a weight update is not safe to send twice.
    const options = { method: body ? "POST" : "GET", headers, agent: false, signal };
    return new Promise((resolve, reject) => {
      request(this.#baseUrl + path, options, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
  }
}

/** SGLang's adapter endpoints put their error text in `error_message`. */
const reasonIn = (body: string) => /"error_message":\s*"((?:[^"\\]|\\.)*)"/.exec(body)?.[1] ?? "";

async function* jsonValuesIn(response: IncomingMessage) {
  const type = response.headers["content-type"] ?? "";
  if (!type.includes("event-stream")) {
    const body = await text(response);
    if (type.includes("json")) yield JSON.parse(body);
    else if (body !== "" && !type.includes("text/plain")) throw new Error("Invalid JSON response");
    return;
  }
  let unfinished = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines: string[] = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) if (/^data: ?\{/.test(line)) yield JSON.parse(line.slice("data:".length));
  }
}

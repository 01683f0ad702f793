import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { chatResponse } from "jaz-ts/ai";
import { stored } from "../conversation/support.js";
import { listen } from "../support/loopback.js";

/** Serves a web handler on loopback. The request has no signal, so only a cancelled body tells that the client left. */
export function serve(handler) {
  return listen(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const body = method === "GET" ? undefined : Readable.toWeb(incoming);
    const response = await handler(
      new Request(`http://localhost${incoming.url}`, { method, headers, body, duplex: "half" }),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    await pipeline(Readable.fromWeb(response.body), outgoing).catch(() => {});
  });
}

/** The class behind `useChat`, with its state in a plain object instead of in React. */
export function sdkClient(sdk, api, { messages = [], ...options } = {}) {
  const state = {
    messages,
    status: "ready",
    snapshot: (value) => structuredClone(value),
    pushMessage: (message) => Object.assign(state, { messages: [...state.messages, structuredClone(message)] }),
    replaceMessage: (at, message) =>
      Object.assign(state, { messages: state.messages.with(at, structuredClone(message)) }),
  };
  const client = new sdk.AbstractChat({
    onFinish: () => client.responses++,
    state,
    transport: new sdk.DefaultChatTransport({ api }),
    sendAutomaticallyWhen: sdk.lastAssistantMessageIsCompleteWithApprovalResponses,
    ...options,
  });
  return Object.assign(client, { responses: 0 });
}

/** A route that opens the conversation anew for each request, as a restarted server would. */
export async function chatRoute(replies, inputs, { route: routeOptions, ...options } = {}) {
  const { open, model } = stored(replies, inputs, options);
  const route = { open, model, errors: [], sent: [] };
  const onError = (error) => void route.errors.push(error);
  route.api = await serve(async (request) => {
    const response = await chatResponse(open(), request, { close: true, onError, ...routeOptions });
    const at = route.sent.push("") - 1;
    const copying = new TransformStream({
      transform(bytes, controller) {
        route.sent[at] += Buffer.from(bytes);
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body.pipeThrough(copying), response);
  });
  return route;
}

/** Each part of the last message, as its type and its state or text. */
export const outline = (client) =>
  client.lastMessage.parts.map(({ type, state, text }) => `${type} ${text ?? state ?? ""}`.trim());

export const partsOf = (client, type) => client.lastMessage.parts.filter((part) => part.type === type);

/** A model that writes each reply in pieces. A function among them is awaited, and an error is thrown. */
export function typing(replies) {
  const requests = [];
  return {
    id: "scripted",
    requests,
    async complete(request) {
      let text = "";
      for (const piece of [replies[requests.push(request) - 1]].flat()) {
        if (piece instanceof Error) throw piece;
        if (typeof piece === "function") await piece(request);
        else {
          text += piece;
          request.onText?.(piece);
        }
      }
      return { text };
    },
  };
}

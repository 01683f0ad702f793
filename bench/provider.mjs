import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const evalCall = { id: "call", type: "function", function: { name: "eval", arguments: '{"code":"42"}' } };

/** The replies, by the first part of the path: a busy loop, or how each runtime's model says 42. */
const REPLIES = {
  busy: () => ({ content: "while (true) {}" }),
  ax: ([system]) => ({
    content: system.content.includes("javascriptCode")
      ? JSON.stringify({ javascriptCode: 'await respond("Give the value", { value: 42 })' })
      : "answerValue: 42",
  }),
  langchain: (messages) =>
    messages.at(-1).role === "tool" ? { content: "42" } : { content: "", tool_calls: [evalCall] },
};

/** A Chat Completions server on loopback with scripted replies. */
export async function startProvider() {
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    const reply = REPLIES[request.url.split("/")[1]]?.(messages) ?? { content: "return 42" };
    const choices = [{ index: 0, message: { role: "assistant", ...reply }, finish_reason: "stop" }];
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    response.writeHead(200, { "content-type": "application/json" });
    response.end(
      JSON.stringify({ id: "bench", object: "chat.completion", created: 0, model: "bench", choices, usage }),
    );
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { origin: `http://127.0.0.1:${server.address().port}`, server };
}

import { json } from "node:stream/consumers";
import { listen } from "./loopback.js";

const END = 0;
const idsOf = (text) => Array.from(text, (character) => character.codePointAt(0));
/** Each character is a token, and `$` stands for the token that ends a message. */
export const textOf = (ids) => ids.map((id) => (id === END ? "$" : String.fromCodePoint(id))).join("");
export const logprobOf = (id) => -(id + 1) / 256;

/**
 * A loopback server with the token fields of vLLM 0.36.0's `/v1/chat/completions`, and a reasoning parser for `<think>`.
 * `refuse(body)` may give the message of a 400. `edit(choice)` may change each choice before it is sent.
 */
export async function vllmChatServer(replies, { refuse = () => undefined, edit = () => {} } = {}) {
  const [requests, prompts] = [[], []];
  const origin = await listen(async (request, response) => {
    const body = await json(request);
    requests.push(body);
    const message = refuse(body);
    if (message) {
      response.writeHead(400, { "content-type": "application/json" });
      return response.end(JSON.stringify({ error: { message, type: "BadRequestError", param: null, code: 400 } }));
    }
    const history = body.messages.flatMap(({ role, content }) => [...idsOf(`${role}:${content}`), END]);
    const prompt = [...history, ...idsOf("assistant:")];
    const reply = replies[prompts.push(prompt) - 1];
    const events = (body.stream ? streamed : whole)(body, prompt, reply);
    for (const choice of events.flatMap(({ choices }) => choices)) edit(choice);
    response.writeHead(200, { "content-type": body.stream ? "text/event-stream" : "application/json" });
    const texts = events.map((event) => JSON.stringify({ id: "chatcmpl-1", created: 1, model: body.model, ...event }));
    response.end(body.stream ? [...texts, "[DONE]"].map((text) => `data: ${text}\n\n`).join("") : texts[0]);
  });
  return { baseUrl: `${origin}/v1`, requests, prompts };
}

function parse(body, prompt, reply) {
  const [, reasoning, content] = /^(?:<think>(.*)<\/think>)?(.*)$/s.exec(reply);
  const count = idsOf(reply).length + 1;
  return {
    reasoning,
    content,
    promptFields: { prompt_token_ids: body.return_token_ids ? prompt : null },
    usage: { prompt_tokens: prompt.length, completion_tokens: count, total_tokens: prompt.length + count },
    ending: {
      finish_reason: "stop",
      stop_reason: null,
      weight_versions: body.return_weight_versions ? [{ version: "7", start: 0, end: count }] : null,
    },
  };
}

function choiceFor(body, ids, fields) {
  const content = ids.map((id) => ({ token: textOf([id]), logprob: logprobOf(id), bytes: null, top_logprobs: [] }));
  const logprobs = body.logprobs ? { content } : null;
  return { index: 0, logprobs, finish_reason: null, token_ids: body.return_token_ids ? ids : null, ...fields };
}

function whole(body, prompt, reply) {
  const { reasoning = null, content, promptFields, usage, ending } = parse(body, prompt, reply);
  const choice = choiceFor(body, [...idsOf(reply), END], {
    message: { role: "assistant", content, reasoning },
    ...ending,
  });
  return [{ choices: [choice], usage, ...promptFields }];
}

function streamed(body, prompt, reply) {
  const { reasoning, content, promptFields, usage, ending } = parse(body, prompt, reply);
  // The parser holds back its markers, whose ids then come with an empty delta.
  const thinking = reasoning
    ? [
        ["<think>", {}],
        [reasoning, { reasoning }],
        ["</think>", {}],
      ]
    : [];
  const pieces = [...thinking, ...content.match(/.{1,3}/gs).map((text) => [text, { content: text }])];
  const role = { index: 0, delta: { role: "assistant", content: "" }, logprobs: null, finish_reason: null };
  return [
    { choices: [role], ...promptFields },
    ...pieces.map(([text, delta]) => ({ choices: [choiceFor(body, idsOf(text), { delta })] })),
    { choices: [choiceFor(body, [END], { delta: { content: "" }, ...ending })] },
    ...(body.stream_options?.include_usage ? [{ choices: [], usage }] : []),
  ];
}

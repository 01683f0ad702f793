import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import type { JazUIMessage } from "jaz-ts/ai";
import { useEffect, useState } from "react";
import { type PageState, USERS } from "../api.js";
import { Reply } from "./reply.js";

export async function loadState(user: string): Promise<PageState> {
  const response = await fetch(`/api/${user}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const hasAnswer = ({ parts }: JazUIMessage) => parts.some(({ type }) => type === "data-result");
const hasToolIn = ({ parts }: JazUIMessage, state: string) =>
  parts.some((part) => isToolUIPart(part) && part.state === state);

export function Chat({ user, initial }: { user: string; initial: PageState }) {
  const [{ model, questions, budget }, setState] = useState(initial);
  /** The messages that were last when Stop was pressed. */
  const [stopped, setStopped] = useState<string[]>([]);
  // The page keeps what it has while the server is down.
  const refresh = () => loadState(user).then(setState, () => {});

  const chat = useChat<JazUIMessage>({
    messages: initial.messages,
    transport: new DefaultChatTransport({
      api: `/api/${user}`,
      // The server has the history, so only the last message is posted.
      prepareSendMessagesRequest: ({ messages, trigger }) => ({ body: { message: messages.at(-1), trigger } }),
    }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onFinish({ isAbort, messages }) {
      if (isAbort) setStopped((ids) => [...ids, messages.at(-1)?.id ?? ""]);
      refresh();
    },
  });
  const { messages, status, error } = chat;
  const last = messages.at(-1);
  const isBusy = status === "submitted" || status === "streaming";
  const isWaiting = last && hasToolIn(last, "approval-requested");

  useEffect(() => {
    if (last) scrollTo(0, document.body.scrollHeight);
  }, [last]);

  function ask(text: string) {
    if (!isBusy && text.trim() !== "") chat.sendMessage({ text });
  }

  /** An answer to an approval that never arrived is posted again. Anything else is asked again. */
  const retry = () => (last && hasToolIn(last, "approval-responded") ? chat.sendMessage() : chat.regenerate());

  async function startAgain() {
    await fetch(`/api/${user}`, { method: "DELETE" });
    location.reload();
  }

  return (
    <>
      <header>
        <h1>Shop assistant</h1>
        <nav aria-label="User">
          {USERS.map((name) => (
            <a key={name} href={`?user=${name}`} aria-current={name === user ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <span className="budget">
          {budget.used} of {budget.calls} model calls
        </span>
        <button type="button" onClick={startAgain} disabled={isBusy}>
          New chat
        </button>
        <p className="source">
          {model
            ? `Answered by ${model}.`
            : "No model is set, so the replies are recorded from a language model. Their code really runs on this shop's database. Set JAZ_MODEL to ask your own questions."}
        </p>
      </header>

      <main aria-live="polite" aria-busy={isBusy}>
        {messages.map((message) =>
          message.role === "user" ? (
            <p key={message.id} className="question">
              {message.parts.map((part) => (part.type === "text" ? part.text : ""))}
            </p>
          ) : (
            <Reply
              key={message.id}
              message={message}
              isLive={message === last && isBusy}
              wasStopped={stopped.includes(message.id)}
              onAnswer={message === last ? chat.addToolApprovalResponse : undefined}
            />
          ),
        )}
        {isBusy && <p className="working">Working…</p>}
        {!isBusy && last?.role === "user" && (
          <p className="notice">{error ? `The question was not sent: ${error.message}` : "The reply was stopped."}</p>
        )}
        {!isBusy && last && !hasAnswer(last) && !isWaiting && (
          <button type="button" onClick={retry}>
            Try again
          </button>
        )}
      </main>

      <footer>
        {!isBusy && (!model || messages.length === 0) && (
          <div className="questions">
            {questions.map((question) => (
              <button key={question} type="button" onClick={() => ask(question)}>
                {question}
              </button>
            ))}
          </div>
        )}
        <form action={(data) => ask(String(data.get("text")))}>
          {model && <input name="text" aria-label="Question" placeholder="Ask about your shop" autoComplete="off" />}
          {model && (
            <button type="submit" className="primary" disabled={isBusy}>
              Send
            </button>
          )}
          {isBusy && (
            <button type="button" onClick={chat.stop}>
              Stop
            </button>
          )}
        </form>
      </footer>
    </>
  );
}

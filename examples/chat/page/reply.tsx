import {
  type ChatAddToolApproveResponseFunction,
  type DynamicToolUIPart,
  getToolName,
  isToolUIPart,
  type ToolUIPart,
} from "ai";
import type { JazUIMessage } from "jaz-ts/ai";
import { Result } from "./result.js";

interface ReplyProps {
  message: JazUIMessage;
  /** Whether it is still arriving. */
  isLive: boolean;
  wasStopped: boolean;
  /** Absent once a later message has cancelled the calls that waited. */
  onAnswer: ChatAddToolApproveResponseFunction | undefined;
}

type ToolPart = ToolUIPart | DynamicToolUIPart;

const MAX_SHOWN_CHARS = 2_000;

function json(value: unknown): string {
  const text = JSON.stringify(value) ?? "";
  return text.length > MAX_SHOWN_CHARS ? `${text.slice(0, MAX_SHOWN_CHARS)}…` : text;
}

function statusOf(part: ToolPart, isLive: boolean): string {
  if (part.state === "output-error") return part.errorText;
  if (part.state === "output-denied") return "refused";
  if (part.state === "output-available") return Object(part.output).ending === "paused" ? "paused" : "done";
  if (part.state === "approval-requested") return "not approved";
  if (part.state === "approval-responded") return part.approval.approved ? "approved" : "refused";
  if (!isLive) return "did not finish";
  return part.state === "input-streaming" ? "writing" : "running";
}

function Step({ part, isLive }: { part: ToolPart; isLive: boolean }) {
  const isCode = part.type === "tool-code";
  return (
    <details className="step" data-state={part.state} open={isCode && isLive}>
      <summary>
        <b>{isCode ? "Code" : getToolName(part)}</b> <span>{statusOf(part, isLive)}</span>
      </summary>
      <pre>{isCode ? Object(part.input).code : json(part.input)}</pre>
      {!isCode && part.state === "output-available" && <pre>{json(part.output)}</pre>}
    </details>
  );
}

function Approval({ part, onAnswer }: { part: ToolPart; onAnswer: ChatAddToolApproveResponseFunction }) {
  const answer = (approved: boolean) => () => onAnswer({ id: part.approval?.id ?? "", approved });
  return (
    <fieldset className="approval">
      <legend>
        Allow <b>{getToolName(part)}</b>?
      </legend>
      <pre>{JSON.stringify(part.input, undefined, 2)}</pre>
      {part.callProviderMetadata?.jaz?.isPartial && <Notice text="Not all of the argument can be shown." />}
      <button type="button" className="primary" onClick={answer(true)}>
        Approve
      </button>
      <button type="button" onClick={answer(false)}>
        Refuse
      </button>
    </fieldset>
  );
}

export function Reply({ message: { parts }, isLive, wasStopped, onAnswer }: ReplyProps) {
  const end = parts.at(-1);
  const hasEnded =
    end?.type === "data-result" ||
    end?.type === "data-outcome" ||
    end?.type === "text" ||
    parts.some((part) => isToolUIPart(part) && part.state === "approval-requested");

  function show(part: JazUIMessage["parts"][number], key: number) {
    if (isToolUIPart(part)) {
      const isAsking = part.state === "approval-requested" && onAnswer;
      return isAsking ? (
        <Approval key={key} part={part} onAnswer={onAnswer} />
      ) : (
        <Step key={key} part={part} isLive={isLive} />
      );
    }
    if (part.type === "data-result") return <Result key={key} data={part.data} />;
    if (part.type === "text") return <p key={key}>{part.text}</p>;
    if (part.type === "data-retry")
      return <Notice key={key} text="The model call failed, so it is being tried again." />;
    if (part.type === "data-omitted") return <Notice key={key} text={`${part.data.count} more steps are not shown.`} />;
    return part.type === "data-outcome" && <Notice key={key} text={part.data.text} />;
  }

  return (
    <article className="reply">
      {parts.map(show)}
      {!isLive && !hasEnded && (
        <Notice text={wasStopped ? "The reply was stopped." : "The connection was lost before the reply ended."} />
      )}
    </article>
  );
}

const Notice = ({ text }: { text: string }) => <p className="notice">{text}</p>;

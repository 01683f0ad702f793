import { generateText, jsonSchema, type LanguageModel, type ModelMessage, type ToolSet, tool } from "ai";
import { z } from "zod";
import { type Episode, goesOn, toolsAt } from "../suite.js";
import { type Attempt, CHARS_PER_TOKEN, type Limits } from "./runtime.js";

type Request = Parameters<typeof generateText>[0];
export type CallSettings = Pick<Request, "temperature" | "maxOutputTokens" | "providerOptions">;
type Call = CallSettings & { model: LanguageModel; abortSignal: AbortSignal };
type Ending = Omit<Attempt, "subInvokes">;

const ASK_FOR_ANSWER = "Give the result by calling the answer tool.";
const ASK_FOR_NOTES =
  "The turns so far are about to be replaced by your notes. Write down, with exact names and figures, all that you " +
  "may need later, and what is left to do. Keep what matters from earlier notes. Call no tool.";
/** As for `compaction()`. */
const SUMMARY_FRACTION = 0.8;
const CHARS_PER_WORD = 8;

function toolsOf(episode: Episode, index: number): ToolSet {
  const functions = Object.entries(episode.functions ?? {}).map(([name, { doc, parameters, input, call }]) => [
    name,
    tool({ description: doc, inputSchema: input, execute: (named) => call(parameters.map((one) => named[one])) }),
  ]);
  const tools = toolsAt(episode, index).map(([name, { description, input, run }]) => [
    name,
    tool({ description, inputSchema: jsonSchema<Record<string, unknown>>(input), execute: (named) => run(named) }),
  ]);
  return Object.fromEntries([...functions, ...tools]);
}

function promptOf({ task, data = {} }: Episode): string {
  const shown = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  return [task, ...Object.entries(data).map(([name, value]) => `${name}:\n${shown(value)}`)].join("\n\n");
}

interface Summarizing {
  readonly call: Call & { system?: string };
  readonly window: number;
  /** The length of the instructions and the tools. */
  readonly fixedChars: number;
  /** The user's message that is being answered. */
  readonly asked: ModelMessage;
}

/** Near the end of the window, puts the model's notes in place of all between the first message and the last turn. */
async function summarize(messages: ModelMessage[], { call, window, fixedChars, asked }: Summarizing) {
  const capacity = window * CHARS_PER_TOKEN;
  const last = messages.findLastIndex(({ role }) => role === "assistant");
  if (last < 2 || fixedChars + JSON.stringify(messages).length < SUMMARY_FRACTION * capacity) return;
  const content = `${ASK_FOR_NOTES} Use at most ${Math.min(600, Math.round(capacity / 5 / CHARS_PER_WORD))} words.`;
  const { text } = await generateText({ ...call, messages: [...messages.slice(0, last), { role: "user", content }] });
  const next: ModelMessage = messages.slice(1, last).includes(asked) ? asked : { role: "user", content: "Go on." };
  messages.splice(1, last - 1, { role: "assistant", content: text }, next);
}

/** Calls the model, and the tools that it names, until it has answered each message. */
export async function toolLoop(episode: Episode, call: Call, limits: Limits): Promise<Ending> {
  const messages: ModelMessage[] = [];
  const system = episode.messages && promptOf(episode);

  async function answer(content: string, index: number, returns?: z.ZodType): Promise<Ending> {
    const tools = toolsOf(episode, index);
    let ending: Ending | undefined;
    if (returns) {
      const execute = ({ value }: { value: unknown }) => (ending = { value });
      tools.answer = tool({ description: "Gives the result.", inputSchema: z.object({ value: returns }), execute });
    }
    const fixedChars = JSON.stringify([system, toolsAt(episode, index)]).length;
    const asked: ModelMessage = { role: "user", content: returns ? `${content}\n\n${ASK_FOR_ANSWER}` : content };
    messages.push(asked);
    for (let turn = 0; turn < limits.turns; turn++) {
      await summarize(messages, { call: { ...call, system }, window: limits.window ?? Infinity, fixedChars, asked });
      const step = await generateText({ ...call, system, messages, tools });
      messages.push(...step.response.messages);
      if (ending) return ending;
      if (step.finishReason === "content-filter") return { stop: "filtered" };
      if (step.toolCalls.length > 0) continue;
      if (!returns) return { value: step.text };
      messages.push({ role: "user", content: ASK_FOR_ANSWER });
    }
    return { stop: "out of turns" };
  }

  if (!episode.messages) return answer(promptOf(episode), 0, episode.returns);
  const answers: unknown[] = [];
  for (const [index, { text }] of episode.messages.entries()) {
    const ending = await answer(text, index);
    if (ending.stop) return ending;
    answers.push(ending.value);
    if (!(await goesOn(episode, index, limits))) break;
  }
  return { value: answers };
}

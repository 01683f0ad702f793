// What `toHtml` hands to the page's script. It is flat, so that no depth of invokes overflows a stack.
import type { ProgramUse } from "../../hooks/observers/program-use.js";
import type { TraceInvoke, TraceTurn, TraceUsage } from "../../journal/trace.js";

export interface PageData {
  title: string;
  /** The program that wrote a foreign trace. */
  source?: string;
  /** What the reader should know before trusting the totals, such as that some files were not read. */
  notices: string[];
  /** When the run began, in milliseconds since 1970. Every other time counts from here. */
  began?: number;
  usage: TraceUsage;
  /** Each parent comes before its children. */
  invokes: PageInvoke[];
  /** Each distinct text once, since siblings share most of their prompts. */
  texts: string[];
}

export type TimeSpan = [start: number, end: number];

/** A row of the tree. */
export interface PageInvoke {
  title: string;
  /** What distinguishes the invoke from siblings with a similar title. */
  detail?: string;
  /** The row is no invoke but a conversation. Its turns are messages, whose children are the invokes that answer them. */
  isConversation?: true;
  parent?: { invoke: number; turn: number };
  depth: number;
  outcome: TraceInvoke["outcome"] | "paused";
  /** Set if a saved program gave the first reply. */
  program?: ProgramUse;
  /** It is a program's trial, or below one. No caller got its result, so its errors are not the run's. */
  inTrial?: boolean;
  facts: string[];
  notice?: string;
  span?: TimeSpan;
  usage: TraceUsage;
  totalUsage: TraceUsage;
  parts: PagePart[];
  turns: PageTurn[];
}

export interface PageTurn {
  /** Default: "Turn" and its index. */
  title?: string;
  ending: TraceTurn["ending"] | PageInvoke["outcome"] | "syntaxError";
  failed: boolean;
  facts: string[];
  span?: TimeSpan;
  /** When the turn waited for a model, ran code, and waited for tools. */
  work: Record<"model" | "code" | "tool", TimeSpan[]>;
  /** The parts shown above the tool calls: model calls, reasoning, the reply and the code. */
  before: PagePart[];
  calls: Fold[];
  children: number[];
  after: PagePart[];
}

export type PagePart = TextBlock | Fold;

export type Grammar = "typescript" | "python";

export interface TextBlock {
  /** `said` is what the user of a conversation wrote. */
  kind: "code" | "value" | "output" | "prose" | "said" | "error" | "image";
  label: string;
  /** An index into `texts`. An image's text is a data URL. */
  text: number;
  grammar?: Grammar;
  /** The line of code at which the turn stopped. */
  errorLine?: number;
  /** So that a search counts nothing twice: whether the text is shown elsewhere, or may restate some earlier lines. */
  repeats?: "elsewhere" | "inPart";
  /** An error that is no fault, such as a cancellation or a pause. */
  isExpected?: boolean;
}

/** A collapsible group of blocks. */
export interface Fold {
  kind: "fold";
  label: string;
  summary?: string;
  note?: string;
  failed?: boolean;
  blocks: TextBlock[];
  /** Set if the fold is a request that was sent to a model. */
  modelCall?: ModelCallFigures;
  /**
   * Set if the fold shows the messages of a turn's call. A number is an index into `blocks`, which has only the new
   * messages. A range `[from, to)` is of the messages of the invoke's previous such fold.
   */
  messages?: (number | [from: number, to: number])[];
}

/** A figure that is absent is unknown. */
export interface ModelCallFigures {
  start?: number;
  ms?: number;
  inputTokens?: number;
  outputTokens?: number;
  costUsd?: number;
}

// What `toHtml` hands to the page's script. It is flat, so that no depth of invokes overflows a stack.
import type { ProgramUse } from "../../hooks/observers/program-use.js";
import type { TraceInvoke, TraceTurn, TraceUsage } from "../../journal/trace.js";

export interface PageData {
  title: string;
  /** The program that wrote a foreign trace. */
  source?: string;
  /** The files that a foreign trace names, but that were not read. */
  missing: string[];
  /** When the run began, in milliseconds since 1970. Every other time counts from here. */
  began?: number;
  usage: TraceUsage;
  /** Each parent comes before its children. */
  invokes: PageInvoke[];
  /** Each distinct text once, since siblings share most of their prompts. */
  texts: string[];
}

export type TimeSpan = [start: number, end: number];

export interface PageInvoke {
  title: string;
  /** The key or input that distinguishes the invoke from siblings with the same title. */
  detail?: string;
  parent?: { invoke: number; turn: number };
  depth: number;
  outcome: TraceInvoke["outcome"];
  /** Set if a saved program gave the first reply. */
  program?: ProgramUse;
  /** It is a program's trial, or below one. No caller got its result, so its errors are not the run's. */
  inTrial?: boolean;
  facts: string[];
  span?: TimeSpan;
  usage: TraceUsage;
  totalUsage: TraceUsage;
  parts: PagePart[];
  turns: PageTurn[];
}

export interface PageTurn {
  ending: TraceTurn["ending"];
  failed: boolean;
  facts: string[];
  span?: TimeSpan;
  /** When the turn waited for a model, ran code, and waited for tools. */
  work: Record<"model" | "code" | "tool", TimeSpan[]>;
  /** The parts shown above the tool calls: hook edits, reasoning, the reply and the code. */
  before: PagePart[];
  calls: Fold[];
  children: number[];
  after: PagePart[];
}

export type PagePart = TextBlock | Fold;

export type Grammar = "typescript" | "python";

export interface TextBlock {
  kind: "code" | "value" | "output" | "prose" | "error" | "image";
  label: string;
  /** An index into `texts`. An image's text is a data URL. */
  text: number;
  grammar?: Grammar;
  /** The line of code at which the turn stopped. */
  errorLine?: number;
  /** The block mostly repeats others. It is not counted as an error, and search prefers the other blocks. */
  echo?: boolean;
}

/** A collapsible group of blocks. */
export interface Fold {
  kind: "fold";
  label: string;
  summary?: string;
  note?: string;
  failed?: boolean;
  blocks: TextBlock[];
}

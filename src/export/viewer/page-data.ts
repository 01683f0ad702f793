// What `toHtml` hands to the page's script. It is flat, so that no depth of invokes overflows a stack.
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

export type Span = [start: number, end: number];

export interface PageInvoke {
  title: string;
  /** The input that tells it from siblings of the same title. */
  detail?: string;
  parent?: { invoke: number; turn: number };
  depth: number;
  outcome: TraceInvoke["outcome"];
  facts: string[];
  span?: Span;
  usage: TraceUsage;
  totalUsage: TraceUsage;
  parts: Part[];
  turns: PageTurn[];
}

export interface PageTurn {
  ending: TraceTurn["ending"];
  failed: boolean;
  facts: string[];
  span?: Span;
  /** When it waited for a model, ran code, and waited for tools. */
  work: Record<"model" | "code" | "tool", Span[]>;
  /** What led to the code, and the code. */
  before: Part[];
  calls: Fold[];
  children: number[];
  after: Part[];
}

export type Part = Block | Fold;

export type Grammar = "typescript" | "python";

export interface Block {
  kind: "code" | "value" | "output" | "prose" | "error" | "image";
  label: string;
  /** Its place in `texts`. An image's text is a data URL. */
  text: number;
  grammar?: Grammar;
  /** The line of code at which the turn stopped. */
  errorLine?: number;
  /** It mostly repeats other blocks, so it is no error of its own, and a match only where they have none. */
  echo?: boolean;
}

/** Blocks behind a line that opens them. */
export interface Fold {
  kind: "fold";
  label: string;
  summary?: string;
  note?: string;
  failed?: boolean;
  blocks: Block[];
}

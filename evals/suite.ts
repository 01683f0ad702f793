import type { z } from "zod";
import type { Limits } from "./runtimes/runtime.js";
import type { HostFunction, SETS } from "./task.js";

export type JsonSchema = Readonly<Record<string, unknown>>;

/** A function of one object. It runs in this process for every runtime, and only JSON goes in and out. */
export interface SuiteTool {
  readonly description: string;
  readonly input: JsonSchema;
  readonly output?: JsonSchema;
  run(argument: Record<string, unknown>): unknown;
}

export interface UserMessage {
  readonly text: string;
  /** The names of the tools that the agent does not have before this message. */
  readonly newTools?: readonly string[];
}

export interface Verdict {
  /** Why the attempt fails. It passes if there is none. */
  readonly fault?: string;
  /** For whoever reads the saved result. */
  readonly expected?: unknown;
}

/** One attempt's world: what the agent is given, and how it is scored. */
export interface Episode {
  /** It names no programming language. With `messages`, it is the standing instructions. */
  readonly task: string;
  readonly data?: Readonly<Record<string, unknown>>;
  readonly tools?: Readonly<Record<string, SuiteTool>>;
  /** Synchronous functions with positional parameters. */
  readonly functions?: Readonly<Record<string, HostFunction>>;
  /** Default: text. The answers of a conversation are always text. */
  readonly returns?: z.ZodType;
  /** Makes it a conversation, whose value is the list of answers. */
  readonly messages?: readonly UserMessage[];
  /** Called when the agent has answered a message. False says that the task can no longer pass. */
  answered?(index: number): boolean | Promise<boolean>;
  /** Only the world's state counts, so `check` decides even if the agent threw or ran into a limit. */
  readonly needsNoValue?: boolean;
  /** An attempt with fewer model calls fails, since it cannot have read all that it was told to. */
  readonly minTurns?: number;
  check(value: unknown, facts: { subInvokes: number }): boolean | Verdict | Promise<boolean | Verdict>;
  close?(): void | Promise<void>;
}

/** JSON that says all about a task, since saved results are keyed on it. */
export interface TaskSpec {
  readonly id: string;
  /** The report has a row for each kind, and `--tasks` draws from each in turn. */
  readonly kind?: string;
  /** Default: a fifth of the groups are `dev`. */
  readonly set?: (typeof SETS)[number];
  /** Tasks of one group, such as the questions on one table, are in one set. Default: the id. */
  readonly group?: string;
}

/** The default export of a suite's file. */
export interface Suite<Spec extends TaskSpec = TaskSpec> {
  readonly limits?: Partial<Limits>;
  /** `folder` is what `--data` names. */
  tasks(folder: string | undefined): readonly Spec[] | Promise<readonly Spec[]>;
  start(spec: Spec): Episode | Promise<Episode>;
}

export interface SuiteTask {
  readonly id: string;
  readonly kind: string;
  /** Whatever could change its score: the task, and the code of its checker. */
  fingerprint(): Promise<unknown>;
  start(): Episode | Promise<Episode>;
}

/** The tools that the agent has while it answers the message at `index`. */
export function toolsAt({ tools = {}, messages = [] }: Episode, index: number): [string, SuiteTool][] {
  const later = messages.slice(index + 1).flatMap(({ newTools = [] }) => newTools);
  return Object.entries(tools).filter(([name]) => !later.includes(name));
}

/** Tells the episode that a message is answered, and says whether to send the next. */
export const goesOn = async (episode: Episode, index: number, { failFast }: Limits): Promise<boolean> =>
  (await episode.answered?.(index)) !== false || !failFast;

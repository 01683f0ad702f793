import type { Message, ModelReply } from "./model.js";
import type { ContinueResult, Repl, ReplFeatures } from "./repl.js";

export interface Variable {
  readonly name: string;
  readonly value: unknown;
  /** Text written with `prompt`, which is never cut. */
  readonly whole: boolean;
}

/** How the opening messages show one variable. */
export interface VariablePreview {
  readonly name: string;
  /** As it stands in a message, with any markup. */
  readonly text: string;
  /** Without the markup. */
  readonly body: string;
  /** The functions in it, by their path, with what their author wrote of them. */
  readonly functions: ReadonlyMap<string, { readonly signature: string; readonly doc: string }>;
}

/** Everything that the opening messages may tell. */
export interface Brief extends ReplFeatures {
  readonly repl: Repl;
  readonly inputs: readonly Variable[];
  readonly scope: readonly Variable[];
  /** The TypeScript type that the result must have. */
  readonly returns: string | undefined;
  /** Says that a part of the messages is a preview, so that a journal goes by the value when the preview changes. */
  markPreview?(preview: VariablePreview): void;
}

/** The code in a reply, or what to tell the model because there is none. */
export type Reading = { readonly code: string } | { readonly problem: string };

/** What the model reads, and how its replies are read. It knows no language. */
export interface Protocol {
  /** So many replies in a row without code end the invoke with `NoProgressError`. */
  readonly maxEmptyReplies: number;
  open(brief: Brief): readonly Message[] | Promise<readonly Message[]>;
  /** Variables of its own that the opening messages refer to. */
  variables?(brief: Brief): Readonly<Record<string, unknown>>;
  read(reply: ModelReply, repl: Repl): Reading | Promise<Reading>;
  /** The next user message. `history` says whether the agent has `__history__`. */
  observe(result: ContinueResult, place: { readonly turn: number; readonly history: boolean }): string;
}

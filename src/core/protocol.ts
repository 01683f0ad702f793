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
  /** The preview as it appears in a message, with any markup. */
  readonly text: string;
  /** The preview without the markup. */
  readonly body: string;
  /** The signature and doc comment of each function in the variable, by the function's path. */
  readonly functions: ReadonlyMap<string, { readonly signature: string; readonly doc: string }>;
}

/** What a protocol is given to write the opening messages from. */
export interface Brief extends ReplFeatures {
  readonly repl: Repl;
  readonly inputs: readonly Variable[];
  readonly scope: readonly Variable[];
  /** The TypeScript type that the result must have. */
  readonly returns: string | undefined;
  /** For a later message of a conversation, whose `inputs` are the new and changed ones. Only the last message is used. */
  readonly isFollowUp?: boolean;
  /**
   * Marks part of the messages as a preview. If a later release previews it differently, a replay compares the value.
   */
  markPreview?(preview: VariablePreview): void;
  /** For a function in `variables`: marks text that it returns to agent code, so that a replay ignores rewording. */
  markOutput?(text: string): void;
}

/** The code in a reply, with any `note` to show after its output; or what to tell the model because there is none. */
export type Reading = { readonly code: string; readonly note?: string } | { readonly problem: string };

/**
 * The version of the rules by which replies are read and checked. A journal stores it with each reply. A change that
 * makes some reply run other code, or end its turn in another way, needs a new version that leaves the old ones as is.
 */
export const REPLY_RULES = 2;

/** What the model reads, and how its replies are read. It knows no language. */
export interface Protocol {
  /** After this many replies in a row without code, the invoke ends with `NoProgressError`. */
  readonly maxEmptyReplies: number;
  open(brief: Brief): readonly Message[] | Promise<readonly Message[]>;
  /** Variables that the protocol adds to the REPL, because its opening messages refer to them. */
  variables?(brief: Brief): Readonly<Record<string, unknown>>;
  read(reply: ModelReply, repl: Repl): Reading | Promise<Reading>;
  /** The next user message. `history` says whether the agent has `__history__`. */
  observe(result: ContinueResult, place: { readonly turn: number; readonly history: boolean }): string;
}

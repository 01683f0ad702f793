import type { Hook } from "../core/hook.js";
import { UsageError } from "../values/errors.js";
import type { Schema } from "../values/schema.js";
import type { OpenMessage } from "./format.js";
import type { MessageProgress } from "./journal.js";

/** What goes with one message and cannot be stored. */
export interface LiveOptions {
  readonly returns?: Schema | undefined;
  readonly inputs?: object | undefined;
  readonly hooks?: readonly Hook[] | undefined;
  readonly signal?: AbortSignal | undefined;
}

const countOf = (names: readonly string[], name: string) => names.filter((other) => other === name).length;

/**
 * Merges the options given to resume a message with those `kept` from when this process sent it. Throws if an input or
 * a hook that the message was sent with is in neither.
 */
export function optionsToResume(
  open: OpenMessage,
  given: LiveOptions,
  kept: LiveOptions,
  progress: MessageProgress | undefined,
): LiveOptions {
  const inputs = { ...kept.inputs, ...given.inputs };
  const isGiven = ({ name }: Hook) => given.hooks?.some((hook) => hook.name === name);
  const hooks = [...(kept.hooks ?? []).filter((hook) => !isGiven(hook)), ...(given.hooks ?? [])];
  const hookNames = hooks.map(({ name }) => name);
  const missing = {
    inputs: open.inputs.filter(
      (name) => !Object.hasOwn(inputs, name) && !progress?.checkpoint.variables?.names.includes(name),
    ),
    hooks: open.hooks.filter((name) => countOf(open.hooks, name) > countOf(hookNames, name)),
  };
  for (const [kind, names] of Object.entries(missing)) {
    if (names.length === 0) continue;
    throw new UsageError(
      `The message was sent with ${kind} (${names.join(", ")}) that could not be stored; pass those again.`,
    );
  }
  return { returns: given.returns ?? kept.returns ?? open.returns, inputs, hooks, signal: given.signal };
}

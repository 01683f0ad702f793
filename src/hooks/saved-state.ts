import { parse, stringify } from "devalue";
import type { Hook } from "../core/hook.js";
import type { HasInvokeId } from "./per-invoke.js";

const MAX_CHARS = 2 ** 20;

/** A value that is no plain data, or is too large, is left out. */
function savedField(value: unknown): string[] {
  try {
    return [stringify(value)].filter((text) => text.length <= MAX_CHARS);
  } catch {
    return [];
  }
}

/** The handlers that keep these fields of a hook's state for an invoke across a pause or a restart. */
export function savedFields<State extends object>(
  invokes: { of(run: HasInvokeId): State },
  fields: readonly (keyof State & string)[],
): Pick<Hook, "onSave" | "onRestore"> {
  return {
    onSave: (run) =>
      JSON.stringify(fields.flatMap((field) => savedField(invokes.of(run)[field]).map((text) => [field, text]))),
    onRestore(run) {
      const saved = JSON.parse(run.state) as [string, string][];
      Object.assign(invokes.of(run), Object.fromEntries(saved.map(([field, text]) => [field, parse(text)])));
    },
  };
}

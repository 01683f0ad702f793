import { isObject } from "../values/kinds.js";
import type { CheckResult, CompiledSchema } from "../values/schema/contract.js";
import type { Schema } from "../values/schema.js";
import { fingerprint } from "./identity.js";

/** An invoke's `returns`, which it shares with the delegates that it reaches by `return invoke(…)`. */
export interface ResultSchema extends CompiledSchema {
  /** The same check, which leaves the value as it is. Only the invoke that was given the schema gets its output. */
  readonly forDelegate?: ResultSchema;
  /** The schema as it was given, if another process can use it and it transforms nothing. */
  readonly portable?: Schema;
}

/** A value that has passed, with its fingerprint at that time. */
interface PassedValue {
  readonly value: unknown;
  readonly contents: string | undefined;
  readonly verdict: CheckResult;
}

function contentsOf(value: unknown): string | undefined {
  try {
    return fingerprint(value);
  } catch {
    // A getter threw.
    return undefined;
  }
}

export function resultSchema(compiled: CompiledSchema, given: Schema): ResultSchema {
  const mayTransform = isObject(given) && "~standard" in given;
  // The host's JSON Schema may have a pattern, which a worker refuses in the schema of a sub-invoke.
  const portable = mayTransform || typeof given === "object" ? undefined : given;
  let passed: PassedValue | undefined;

  /** A transform may change its input or have an effect, so it runs once for a value that is handed up unchanged. */
  async function check(value: unknown): Promise<CheckResult> {
    const known = passed && Object.is(passed.value, value) ? passed : undefined;
    return known?.contents && known.contents === contentsOf(value) ? known.verdict : compiled.check(value);
  }

  const forDelegate: ResultSchema = {
    type: compiled.type,
    portable,
    async check(value) {
      const verdict = await check(value);
      if ("problem" in verdict) return verdict;
      if (mayTransform && verdict !== passed?.verdict) passed = { value, contents: contentsOf(value), verdict };
      return { value };
    },
  };
  return { type: compiled.type, check, forDelegate };
}

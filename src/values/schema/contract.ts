export type CheckResult = { readonly value: unknown } | { readonly problem: string };

export interface CompiledSchema {
  /** The TypeScript type that the model is shown. */
  readonly type: string;
  check(value: unknown): Promise<CheckResult>;
  /** Whether the type allows `undefined` or `{}`. Absent if only running the user's code could tell. */
  readonly requiresNothing?: boolean;
}

/** What is known of a schema without checking a value. */
export type TypeShape = Omit<CompiledSchema, "check">;

export interface SchemaOptions {
  /** How errors name the schema, such as "returns". */
  name: string;
  /** Agent code wrote the schema, so using it must not be able to stall the host. */
  untrusted?: boolean;
  /** Also accept a value that is valid when a JSON Schema is read as OpenAPI 3.0, from which many tools come. */
  openApi?: boolean;
  /** Show the type that a Standard Schema gives, and not the one that it takes. */
  output?: boolean;
}

/** The largest value, counted in members, that a validation library is given. Some keep an object per mismatch. */
export const MAX_VALUES = 2_000_000;
/** For a larger value than this, a library is asked to stop at the first mismatch. */
export const FAIL_FAST_VALUES = 10_000;

const TRUSTED = { chars: 1_000_000, depth: 200, checkMs: 10_000 };
const UNTRUSTED = { chars: 20_000, depth: 32, checkMs: 2_000 };

/** How long and how deep a schema may be, and how long checking one value against a JSON Schema may take. */
export const limitsFor = ({ untrusted }: SchemaOptions) => (untrusted ? UNTRUSTED : TRUSTED);

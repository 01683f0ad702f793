export type CheckResult = { readonly value: unknown } | { readonly problem: string };

/** A schema made ready for use. */
export interface CompiledSchema {
  /** What the model reads: a TypeScript type. */
  readonly type: string;
  check(value: unknown): Promise<CheckResult>;
}

export interface SchemaOptions {
  /** How errors name the schema, such as "returns". */
  name: string;
  /** Agent code wrote it, so checking it must not be able to stall the host. */
  untrusted?: boolean;
}

const TRUSTED = { chars: 1_000_000, depth: 200, checkMs: 10_000 };
const UNTRUSTED = { chars: 20_000, depth: 32, checkMs: 2_000 };

/** How long and how deep a schema may be, and how long a JSON Schema may take over one value. */
export const limitsFor = ({ untrusted }: SchemaOptions) => (untrusted ? UNTRUSTED : TRUSTED);

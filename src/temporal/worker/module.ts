import { adoptTools } from "../../core/given-tools.js";
import { checkOptions, INHERITED, type Options } from "../../core/options.js";
import type { OnDivergence } from "../../journal/replay/cursor.js";
import { UsageError } from "../../values/errors.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { checkKeys } from "../../values/options.js";
import { type OwnMember, ownMembers } from "../../values/own-members.js";
import { REDACTABLE } from "../secrets.js";
import type { NameTable } from "../serialize.js";

/** The default export of the module that `jaz worker` loads: `invoke`'s options, and what cannot be serialized. */
export interface WorkerModule extends Omit<Options, "signal"> {
  /** Tools, models, schemas and other live values, which a client asks for with `named`. */
  values?: Readonly<Record<string, unknown>>;
  /** Credentials to keep out of Temporal, beyond those in the environment and the stored keys. */
  secrets?: readonly string[];
  /**
   * What to do where an invoke that is repeated differs from its journal. Default: `"throw"`. Once the invoke has
   * started a sub-invoke, `"live"` acts as `"ignore"`, so that no child is run twice.
   */
  onDivergence?: OnDivergence;
}

/** A validated `WorkerModule`. */
export interface WorkerConfig {
  readonly options: Options & { readonly scope: Readonly<Record<string, unknown>> };
  readonly named: readonly OwnMember[];
  readonly names: NameTable;
  readonly secrets: readonly string[];
  readonly onDivergence: OnDivergence;
}

const KEYS = [...INHERITED.filter((key) => key !== "signal"), "values", "secrets", "onDivergence"];
const OWN_BUDGET = "each worker would have a pool of its own; give the job a budget, which holds across them";
const OWN_JOURNAL = "every invoke has its journal in Temporal, and a client gets that with saveTrace";

export function readModule(given: unknown): WorkerConfig {
  if (!isPlainObject(given)) {
    throw new UsageError("A worker's module must export its options as the default, as in: export default { model };");
  }
  checkKeys("A worker's module", given, KEYS);
  const { values = {}, secrets = [], onDivergence = "throw", ...options } = given as WorkerModule;
  checkOptions("withOptions", options);
  if (!isPlainObject(values)) throw new UsageError("values must be an object of named values.");
  if (!Array.isArray(secrets) || !secrets.every((secret) => typeof secret === "string" && REDACTABLE.test(secret))) {
    throw new UsageError(
      'secrets must be a list of strings of at least 12 characters, without a space or any of " \\ <.',
    );
  }
  if (!["throw", "live", "ignore"].includes(onDivergence)) {
    throw new UsageError('onDivergence must be "throw", "live" or "ignore".');
  }
  for (const { name, budgetAccount, isJournal } of options.hooks ?? []) {
    const reason = budgetAccount ? OWN_BUDGET : isJournal && OWN_JOURNAL;
    if (reason) throw new UsageError(`Leave ${name} out of a worker's hooks: ${reason}.`);
  }
  const scope = adoptTools({ ...options.scope });
  const clash = Object.keys(values).find((name) => Object.hasOwn(scope, name));
  if (clash) throw new UsageError(`"${clash}" is both in values and in scope; keep one.`);
  const named = withMembers(Object.entries({ ...scope, ...adoptTools(values) }));
  return { options: { ...options, scope }, named, names: nameTableOf(named), secrets, onDivergence };
}

/** Also names members two levels down, since agent code may pass on one tool of a set, such as `shop.refund`. */
function withMembers(top: readonly OwnMember[]): OwnMember[] {
  const below = (level: readonly OwnMember[], nested: boolean) =>
    level.flatMap(([path, value]) =>
      ownMembers(value, nested).map(([key, member]): OwnMember => [`${path}.${key}`, member]),
    );
  const second = below(top, false);
  return [...top, ...second, ...below(second, true)];
}

function nameTableOf(named: readonly OwnMember[]): NameTable {
  const values = new Map(named.toReversed());
  const names = new Map(
    named.toReversed().flatMap(([name, value]) => (isObject(value) ? [[value, name] as const] : [])),
  );
  return {
    nameOf: (value) => (isObject(value) ? names.get(value) : undefined),
    lookUp(name) {
      if (values.has(name)) return values.get(name);
      const known = named.flatMap(([path]) => (path.includes(".") ? [] : [path])).join(", ") || "none";
      throw new UsageError(`The worker's module has no value named ${JSON.stringify(name)}; it has ${known}.`);
    },
  };
}

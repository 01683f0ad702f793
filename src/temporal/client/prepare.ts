// Validates and serializes a job's options and inputs on the client, before anything is sent to Temporal.
import { randomBytes, randomUUID } from "node:crypto";
import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import type { ModelChoice } from "../../core/model.js";
import type { Repl } from "../../core/repl.js";
import { checkVariables, namedInputs } from "../../core/variables.js";
import { type Spending, UNITS } from "../../hooks/budget/ledger.js";
import { backendModel } from "../../models/backends.js";
import { namedSource } from "../../models/source.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import { type CompiledSchema, compileSchema, type Schema } from "../../values/schema.js";
import { formatCount } from "../../values/text.js";
import { type InvokeArgs, serializeReturns, serializeVariables } from "../invoke-args.js";
import type { JobConfig } from "../messages.js";
import { CLIENT_NAMES, Named, NotSerializableError, serialize } from "../serialize.js";

export interface JobOptions<Returns extends Schema = Schema> {
  /** Names the job in Temporal, and for `attach`. Default: a random one. */
  id?: string;
  /** `"provider/name"`, which workers call with their own keys, or a `named` one. Default: that of their module. */
  model?: ModelChoice;
  /** As for `invoke`. A Standard Schema travels as JSON Schema, and is itself applied here when the result arrives. */
  returns?: Returns;
  /** Variables bound at every depth. */
  scope?: object;
  /** One hard ceiling for the whole job, across all workers, by the rules of `budgetPool`. */
  budget?: Partial<Spending>;
  /** The deepest level that may run. The root has depth 1. */
  maxDepth?: number;
  /** How long a worker may be silent before its invokes move and its reservations count as spent. Default: 30,000. */
  failoverMs?: number;
}

export interface MapOptions<Returns extends Schema = Schema> extends JobOptions<Returns> {
  /** How many items run at once. Default: 20. */
  concurrency?: number;
}

const KEYS = ["id", "model", "returns", "scope", "budget", "maxDepth", "failoverMs"];
const MODULE_ONLY_KEYS = [
  "hooks",
  "repl",
  "protocol",
  "retry",
  "maxReturnFailures",
  "byDepth",
  "local",
  "descriptions",
];
const MAX = { items: 100_000, concurrency: 1_000, idChars: 150, chars: 400 * 2 ** 20 };

export function checkId(id: unknown): void {
  if (typeof id === "string" && id.trim() !== "" && Buffer.byteLength(id) <= MAX.idChars && !/[\p{Cc}\p{Cs}]/u.test(id))
    return;
  throw new UsageError(`A job's id must be one line of text, of at most ${MAX.idChars} bytes.`);
}

export function jobConfigOf(owner: "start" | "map", options: MapOptions): JobConfig {
  const misplaced = isPlainObject(options) && MODULE_ONLY_KEYS.find((key) => key in options);
  if (misplaced) throw new UsageError(`options.${misplaced} cannot travel; set such options in the workers' module.`);
  checkKeys(owner, options, owner === "map" ? [...KEYS, "concurrency"] : KEYS);
  const { id = `jaz-${randomUUID()}`, budget, maxDepth, failoverMs = 30_000, concurrency, scope } = options;
  checkId(id);
  checkNumber("maxDepth", maxDepth, { min: 1, max: Number.MAX_SAFE_INTEGER, integer: true });
  checkNumber("failoverMs", failoverMs, { min: 5_000, max: 3_600_000 });
  checkNumber("concurrency", concurrency, { min: 1, max: MAX.concurrency, integer: true });
  if (scope !== undefined && !isPlainObject(scope)) throw new UsageError("scope must be an object of named values.");
  const prefix = `${id}/${randomBytes(4).toString("hex")}`;
  return { id, prefix, budget: budget === undefined ? undefined : limitsIn(budget), maxDepth, failoverMs };
}

function limitsIn(budget: Partial<Spending>): Partial<Spending> {
  checkKeys("budget", budget, UNITS);
  for (const unit of UNITS) checkNumber(`budget.${unit}`, budget[unit], { integer: unit !== "usd" });
  if (UNITS.every((unit) => budget[unit] === undefined)) throw new UsageError("budget needs usd, calls or tokens.");
  // JSON has no Infinity.
  return Object.fromEntries(Object.entries(budget).filter(([, limit]) => Number.isFinite(limit)));
}

const isStandard = (returns: unknown): returns is StandardJSONSchemaV1 => isObject(returns) && "~standard" in returns;

/** Compiles a Standard Schema for the client to apply to results, since workers get only its JSON Schema. */
export const clientSchema = async (returns: unknown): Promise<CompiledSchema | undefined> =>
  isStandard(returns) ? compileSchema(returns, { name: "returns" }) : undefined;

function toJsonSchema(returns: unknown): unknown {
  if (!isStandard(returns)) return returns;
  try {
    return { ...returns["~standard"].jsonSchema.input({ target: "draft-2020-12" }) };
  } catch (cause) {
    const fix = "Give a type in a string, or put the schema in the module's values and pass named(...).";
    throw new UsageError(`returns cannot travel as JSON Schema (${messageOf(cause)}). ${fix}`, { cause });
  }
}

interface JobInputs {
  readonly items: readonly unknown[];
  pathOf(item: number): string;
  readonly options: JobOptions;
  /** Maps each secret to a description of its source. */
  secrets(): Promise<ReadonlyMap<string, string>>;
}

/** Serializes the arguments of each invoke. Throws a `UsageError` for whatever cannot be sent to a worker. */
export async function serializeItems({ items, pathOf, options, secrets }: JobInputs): Promise<InvokeArgs<string>[]> {
  if (items.length > MAX.items)
    throw new UsageError(`A batch holds at most ${formatCount(MAX.items)} items; split it.`);
  const cache = new Map<unknown, string>();
  let chars = 0;
  const texts: [path: string, text: string][] = [];
  const record = (text: string, path: string) => {
    texts.push([path, text]);
    chars += text.length;
    if (chars > MAX.chars) throw new UsageError(`A job takes at most ${MAX.chars / 2 ** 20} MB of inputs; split it.`);
    return text;
  };
  const serializer = (value: unknown, path: string) => {
    const text = cache.get(value) ?? record(serialize(value, path, CLIENT_NAMES), path);
    // Zero is not cached, because a Map treats -0 as 0.
    if (value !== 0) cache.set(value, text);
    return text;
  };
  const { model, scope = {} } = options;
  if (model !== undefined && typeof model !== "string" && !(model instanceof Named)) {
    throw new UsageError(
      'options.model cannot travel. Give "provider/name", or named(...) for one in the module\'s values.',
    );
  }
  if (typeof model === "string") checkModelId(model);
  const returns = toJsonSchema(options.returns);
  try {
    const common = {
      model: model === undefined ? undefined : serializer(model, "options.model"),
      scope: serializeVariables(scope, "scope", serializer),
      ...serializeReturns(returns, serializer),
    };
    checkVariableNames("scope", [], common.scope);
    const argsList = Array.from(items, (item, at) => {
      const path = pathOf(at);
      const inputs = serializeVariables(inputsIn(item, path), path, serializer);
      checkVariableNames(path, inputs, common.scope);
      return { ...common, inputs };
    });
    refuseSecrets(texts, await secrets());
    if (returns !== undefined && !(returns instanceof Named)) await compileSchema(returns, { name: "returns" });
    return argsList;
  } catch (error) {
    if (!(error instanceof NotSerializableError)) throw error;
    const fix = "Give plain data, or put the value in the module's values and pass named(...).";
    throw new UsageError(`${error.message}, so it cannot travel to a worker. ${fix}`);
  }
}

function refuseSecrets(
  texts: readonly (readonly [path: string, text: string])[],
  secrets: ReadonlyMap<string, string>,
): void {
  for (const [secret, source] of secrets) {
    const [path] = texts.find(([, text]) => text.includes(secret)) ?? [];
    if (path)
      throw new UsageError(`${path} holds ${source}, and Temporal would keep that. Let a tool of the workers use it.`);
  }
}

function inputsIn(item: unknown, path: string): object {
  try {
    return namedInputs(item);
  } catch {
    throw new UsageError(`${path} must be an object of named inputs, such as { task: "Count the rows", rows }.`);
  }
}

/** A stand-in with no reserved words, since the client does not know the workers' REPL. */
const ANY_REPL = { reserved: new Set<string>() } as Pick<Repl, "reserved"> as Repl;
/** A dummy address that keeps this process's environment out of the check. Nothing connects to it. */
const ANY_SERVER = { baseUrl: "https://unused.invalid" };

function checkVariableNames(
  path: string,
  inputs: InvokeArgs<string>["inputs"],
  scope: InvokeArgs<string>["scope"],
): void {
  try {
    checkVariables(ANY_REPL, Object.fromEntries(inputs), Object.fromEntries(scope));
  } catch (cause) {
    throw new UsageError(`${path}: ${messageOf(cause)}`);
  }
}

/** Throws for an id that every worker would refuse. Both calls only parse it, and load nothing. */
function checkModelId(id: string): void {
  if (!backendModel(id, {})) namedSource(id, ANY_SERVER);
}

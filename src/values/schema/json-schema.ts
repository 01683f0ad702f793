import { createContext, Script } from "node:vm";
import { type SchemaDraft, validate } from "@cfworker/json-schema";
import { messageOf, UsageError } from "../errors.js";
import { type CompiledSchema, FAIL_FAST_VALUES, limitsFor, MAX_VALUES, type SchemaOptions } from "./contract.js";
import { jsonCopy } from "./json-copy.js";
import { auditSchema } from "./json-schema-audit.js";
import { loadDocument, type SchemaDocument } from "./json-schema-document.js";
import { toMismatches } from "./json-schema-errors.js";
import { requiresNoProperty } from "./json-schema-optional.js";
import { typeRenderer } from "./json-schema-render.js";
import { oneLine, SchemaMismatch, schemaFrom } from "./mismatch.js";
import { fromOpenApi, usesOpenApi } from "./openapi.js";

const VALUE_LIMITS = { values: MAX_VALUES, chars: Infinity, depth: 256 };

const vmContext = createContext({ work: undefined });
const callWork = new Script("work()");

/** Only `vm` can interrupt synchronous code. Formats, `uniqueItems` and recursive unions can all run for very long. */
function runWithTimeout<T>(timeout: number, work: () => T): T {
  vmContext.work = work;
  try {
    return callWork.runInContext(vmContext, { timeout });
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new SchemaMismatch(`checking it took over ${timeout / 1000} seconds; make it smaller or less deep`);
  } finally {
    vmContext.work = undefined;
  }
}

function draftOf({ root, uses }: SchemaDocument): SchemaDraft {
  const bounds = [...uses.keys()].flatMap((schema) => [typeof schema.exclusiveMinimum, typeof schema.exclusiveMaximum]);
  if (bounds.includes("boolean") || /draft-04/.test(String(root.$schema))) return "4";
  return /draft-0[67]/.test(String(root.$schema)) ? "7" : "2020-12";
}

function prepare(schema: object, options: SchemaOptions) {
  try {
    const document = loadDocument(schema, options);
    return { document, ...auditSchema(document, options), ...typeRenderer(document) };
  } catch (cause) {
    const reason = oneLine(messageOf(cause), 300).replace(/\.$/, "");
    throw new UsageError(`${options.name} is not a usable JSON Schema: ${reason}.`, { cause });
  }
}

function compileAsWritten(schema: object, options: SchemaOptions): CompiledSchema {
  const { document, recursive, rootType, typeOf } = prepare(schema, options);
  const draft = draftOf(document);
  const compiled = schemaFrom(rootType, (value) => {
    try {
      const { copy, values } = jsonCopy(value, VALUE_LIMITS);
      const failFast = recursive || values > FAIL_FAST_VALUES;
      return runWithTimeout(limitsFor(options).checkMs, () => {
        const { valid, errors } = validate(copy, document.root, draft, document.lookup, failFast);
        return valid ? undefined : toMismatches(document, typeOf, copy, errors);
      });
    } catch (error) {
      if (error instanceof URIError) throw new SchemaMismatch("one of its keys is not valid Unicode");
      if (!(error instanceof RangeError)) throw error;
      throw new SchemaMismatch("it is nested too deeply or has too many mismatches to list");
    }
  });
  return { ...compiled, requiresNothing: requiresNoProperty(document) };
}

export function compileJsonSchema(schema: object, options: SchemaOptions): CompiledSchema {
  const asWritten = compileAsWritten(schema, options);
  if (!options.openApi || !usesOpenApi(schema)) return asWritten;
  let asOpenApi: CompiledSchema;
  try {
    asOpenApi = compileAsWritten(fromOpenApi(schema, options), options);
  } catch {
    // The conversion moved a keyword that a `$ref` points into, or grew the schema past a limit.
    return asWritten;
  }
  return {
    // Recorded prompts contain this type, so the OpenAPI reading must not change it.
    type: asWritten.type,
    requiresNothing: asWritten.requiresNothing || asOpenApi.requiresNothing,
    async check(value) {
      const first = await asWritten.check(value);
      if ("value" in first) return first;
      const second = await asOpenApi.check(value);
      // The first problem may blame a null that OpenAPI allows.
      return "value" in second || first.problem.includes("found null") ? second : first;
    },
  };
}

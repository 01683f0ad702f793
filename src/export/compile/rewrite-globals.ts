import { isBuiltin } from "node:module";
import type { AnyNode, ImportDeclaration } from "acorn";
import type MagicString from "magic-string";
import { constantMessage } from "../../repl/cell/constants.js";
import { STANDARD_GLOBALS } from "../../repl/cell/javascript.js";
import { allowsModule } from "../../repl/modules/list.js";
import { allowsImport } from "../../repl/policy/imports.js";
import { isReplVariable, type VariableUse } from "./cell.js";
import type { DeclarationForm } from "./declarations.js";
import { refusal } from "./error.js";
import type { InvokeProgram } from "./program.js";
import type { RecordedReplSettings } from "./recorded-settings.js";
import { type TurnStep, undefinedName } from "./steps.js";
import { encloses, isCall, nodesIn, pathOf } from "./syntax.js";
import { backticked, type NameAllocator, quoted } from "./text.js";

const TIMERS = ["Timeout", "Interval", "Immediate"].flatMap((kind) => [`set${kind}`, `clear${kind}`]);
const SAME_IN_NODE: ReadonlySet<string> = new Set([...STANDARD_GLOBALS, ...TIMERS, "Float16Array"]);
/** These came with version 2 of the language. */
const LATER_GLOBALS = /^(Buffer|Blob|AbortController|AbortSignal)$/;
const REPL_GLOBALS = /^(invoke|console|print|fs|__history__|__result__|_)$/;
/** Models often use these functions, which Node 20 lacks. */
const POLYFILLS = new Map([
  ["Object.groupBy", "groupInObject"],
  ["Map.groupBy", "groupInMap"],
]);

export const isBuiltIn = (name: string): boolean => SAME_IN_NODE.has(name) || /^(invoke|console|print|fs)$/.test(name);

export interface RewriteContext {
  readonly program: InvokeProgram;
  readonly step: TurnStep;
  readonly code: MagicString;
  readonly names: NameAllocator;
}

function policyFor({ program, step }: Omit<RewriteContext, "code">) {
  const { policy } = program.settings;
  if (policy) return policy;
  throw refusal(step.where, "uses files or imports, and its prompt does not say which were allowed");
}

/** The workflow's identifier for a REPL global, or undefined if the REPL had no such global. */
export function builtInText(name: string, at: Omit<RewriteContext, "code">): string | undefined {
  if (SAME_IN_NODE.has(name)) return name;
  if ((at.step.turn.chance?.languageVersion ?? 1) > 1) {
    if (LATER_GLOBALS.test(name)) return name;
    if (name === "Temporal") throw refusal(at.step.where, "uses `Temporal`, which Node may lack");
  }
  if (!REPL_GLOBALS.test(name) || (name === "fs" && !policyFor(at).files)) return undefined;
  const local = name.startsWith("_") || (at.program.readsHistory && /console|print/.test(name));
  return local ? name : at.names.of(name);
}

function rewriteUse(use: VariableUse, statement: AnyNode, at: RewriteContext): void {
  const { program, step, code, names } = at;
  const { cell, where } = step;
  const { node, name } = use;
  const parent = cell.parentOf(node) as AnyNode;
  const provided = program.effects.variables.isReplGlobal(use);
  const evaluates = name === "eval" || (name === "Function" && isCall(parent) && parent.callee === node);
  if (provided && (evaluates || name === "globalThis")) {
    throw refusal(where, `uses ${backticked([name])} in a way that would reach past the sandbox`);
  }
  const qualified = node.type === "MemberExpression";
  if (qualified && cell.locals.some((local) => local.name === name && encloses(local.block, node))) {
    throw refusal(where, `uses ${backticked([`globalThis.${name}`])} where a local variable has the same name`);
  }
  const probed = cell.isProbe(use);
  const failedHere = statement === step.endedIn && !use.declares && undefinedName(step.error) === name;
  const early = !provided && program.premature.has(use) && !isBuiltIn(name);
  let text = (failedHere || early) && !probed ? undefined : provided ? builtInText(name, at) : name;
  if (text === undefined) {
    const ran =
      step.kind === "done" ||
      node.start < (step.endedIn?.start ?? 0) ||
      (step.kind !== "failed" && statement === step.endedIn);
    if (ran && !probed && cell.runsExactlyOnce(node))
      throw refusal(where, `uses ${backticked([name])}, which no recorded code defines`);
    // Node has `fetch`, `process` and more, which must stay as undefined as they were.
    text = probed ? "undefined" : `${names.of("notDefined")}.${name}`;
  }
  const failedAsConstant = statement === step.endedIn && step.error?.message.startsWith(constantMessage(name));
  // The workflow declares it with `let`, so the assignment needs another way to fail as it did.
  if (failedAsConstant && use.writes && (use.declares ?? "assign") === "assign" && isReplVariable(use))
    text = `Object.freeze({ ${name} }).${name}`;
  const polyfill = provided && POLYFILLS.get(pathOf(parent) ?? "");
  const holder = parent.type === "AssignmentPattern" && parent.left === node ? cell.parentOf(parent) : parent;
  const shorthand = holder?.type === "Property" && holder.shorthand;
  if (polyfill) code.update(parent.start, parent.end, names.of(polyfill));
  else if (qualified || text !== name) code.update(node.start, node.end, shorthand ? `${name}: ${text}` : text);
}

/** What an import gave agent code: the sandbox's copy of a library, the host's module, the REPL's own `fs`, or an error. */
export function importOutcome(policy: NonNullable<RecordedReplSettings["policy"]>, specifier: string) {
  if (allowsModule(policy.modules ?? [], specifier)) return "library";
  if (allowsImport(policy.imports, specifier)) return "module";
  return policy.files && isBuiltin(specifier) && /^(node:)?fs(\/promises)?$/.test(specifier) ? "files" : "refused";
}

/** An expression for the module's promise or, if `files` is set, for the `fs` object itself. */
function importText(specifier: string, at: RewriteContext): { text: string; files: boolean } {
  const outcome = importOutcome(policyFor(at), specifier);
  if (outcome === "files")
    return { text: at.names.of("fileApi") + (specifier.endsWith("/promises") ? ".promises" : ""), files: true };
  const callee =
    outcome === "module" ? "import" : at.names.of(outcome === "library" ? "importLibrary" : "refuseImport");
  return { text: `${callee}(${quoted(specifier)})`, files: false };
}

/** Turns a static import into a dynamic one, so that it runs in its turn as it did in the REPL. */
export function rewriteImport(node: ImportDeclaration, form: DeclarationForm | undefined, at: RewriteContext): void {
  const { text, files } = importText(String(node.source.value), at);
  const module = files ? text : `await ${text}`;
  const targets: string[] = [];
  const fields: string[] = [];
  for (const specifier of node.specifiers) {
    const { name } = specifier.local;
    const from = specifier.type === "ImportSpecifier" ? at.step.cell.textOf(specifier.imported) : "default";
    if (specifier.type === "ImportNamespaceSpecifier" || (files && from === "default")) targets.push(name);
    else fields.push(from === name ? name : `${from}: ${name}`);
  }
  if (fields.length > 0) targets.push(`{ ${fields.join(", ")} }`);
  const bind = (target: string) => {
    if (form !== "assignment") return `${form} ${target} = ${module};`;
    return target.startsWith("{") ? `(${target} = ${module});` : `${target} = ${module};`;
  };
  at.code.update(node.start, node.end, targets.map(bind).join("\n") || `${module};`);
}

/** Gives each name in a statement the meaning that it had in the REPL. */
export function rewriteGlobals(statement: AnyNode, at: RewriteContext): void {
  const { cell, where } = at.step;
  if (statement.type === "ImportDeclaration") return;
  for (const node of nodesIn(statement)) {
    const use = cell.uses.get(node);
    if (isReplVariable(use)) rewriteUse(use, statement, at);
    if (node.type !== "ImportExpression") continue;
    if (node.source.type !== "Literal") throw refusal(where, "imports a module whose name is computed");
    const { text, files } = importText(String(node.source.value), at);
    const awaited = cell.parentOf(node)?.type === "AwaitExpression";
    at.code.update(node.start, node.end, files && !awaited ? `Promise.resolve(${text})` : text);
  }
}

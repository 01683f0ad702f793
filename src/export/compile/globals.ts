import { isBuiltin } from "node:module";
import type { AnyNode, ImportDeclaration } from "acorn";
import type MagicString from "magic-string";
import { STANDARD_GLOBALS } from "../../repl/cell/javascript.js";
import { allowsImport } from "../../repl/policy/imports.js";
import { isOfRepl, type Use } from "./cell.js";
import type { Form } from "./declarations.js";
import { refusal } from "./error.js";
import type { Program } from "./program.js";
import type { Setting } from "./setting.js";
import { type Step, undefinedName } from "./steps.js";
import { encloses, isCall, pathOf, within } from "./syntax.js";
import { type Namer, quoted, ticked } from "./text.js";

const TIMERS = ["Timeout", "Interval", "Immediate"].flatMap((kind) => [`set${kind}`, `clear${kind}`]);
const SAME_IN_NODE: ReadonlySet<string> = new Set([...STANDARD_GLOBALS, ...TIMERS, "Float16Array"]);
const OF_THE_REPL = /^(invoke|console|print|fs|__history__|__result__|_)$/;
/** Node 20 lacks them, and models are fond of them. */
const STAND_INS = new Map([
  ["Object.groupBy", "groupInObject"],
  ["Map.groupBy", "groupInMap"],
]);

export const isBuiltIn = (name: string): boolean => SAME_IN_NODE.has(name) || /^(invoke|console|print|fs)$/.test(name);

export interface Rewriting {
  readonly program: Program;
  readonly step: Step;
  readonly code: MagicString;
  readonly names: Namer;
}

function policyFor({ program, step }: Omit<Rewriting, "code">) {
  const { policy } = program.setting;
  if (policy) return policy;
  throw refusal(step.where, "uses files or imports, and its prompt does not say which were allowed");
}

/** What stands for one of the REPL's own variables in the workflow, unless the REPL had none of that name. */
export function builtInText(name: string, at: Omit<Rewriting, "code">): string | undefined {
  if (SAME_IN_NODE.has(name)) return name;
  if (!OF_THE_REPL.test(name) || (name === "fs" && !policyFor(at).files)) return undefined;
  const local = name.startsWith("_") || (at.program.readsHistory && /console|print/.test(name));
  return local ? name : at.names.of(name);
}

function rewriteUse(use: Use, statement: AnyNode, at: Rewriting): void {
  const { program, step, code, names } = at;
  const { cell, where } = step;
  const { node, name } = use;
  const parent = cell.parentOf(node) as AnyNode;
  const provided = program.effects.variables.isProvided(use);
  const evaluates = name === "eval" || (name === "Function" && isCall(parent) && parent.callee === node);
  if (provided && (evaluates || name === "globalThis")) {
    throw refusal(where, `uses ${ticked([name])} in a way that would reach past the sandbox`);
  }
  const qualified = node.type === "MemberExpression";
  if (qualified && cell.locals.some((local) => local.name === name && encloses(local.block, node))) {
    throw refusal(where, `uses ${ticked([`globalThis.${name}`])} where a local variable has the same name`);
  }
  const probed = cell.isProbe(use);
  const failedHere = statement === step.stop && !use.declares && undefinedName(step.error) === name;
  const early = !provided && program.premature.has(use) && !isBuiltIn(name);
  let text = (failedHere || early) && !probed ? undefined : provided ? builtInText(name, at) : name;
  if (text === undefined) {
    const ran =
      step.kind === "done" ||
      node.start < (step.stop?.start ?? 0) ||
      (step.kind !== "failed" && statement === step.stop);
    if (ran && !probed && cell.isCertain(node))
      throw refusal(where, `uses ${ticked([name])}, which no recorded code defines`);
    // Node has `fetch`, `process` and more, which must stay as undefined as they were.
    text = probed ? "undefined" : `${names.of("notDefined")}.${name}`;
  }
  const standIn = provided && STAND_INS.get(pathOf(parent) ?? "");
  const holder = parent.type === "AssignmentPattern" && parent.left === node ? cell.parentOf(parent) : parent;
  const shorthand = holder?.type === "Property" && holder.shorthand;
  if (standIn) code.update(parent.start, parent.end, names.of(standIn));
  else if (qualified || text !== name) code.update(node.start, node.end, shorthand ? `${name}: ${text}` : text);
}

/** What importing gave agent code: the module, the REPL's own `fs`, or an error. */
export function importOutcome(policy: NonNullable<Setting["policy"]>, specifier: string) {
  if (allowsImport(policy.imports, specifier)) return "module";
  return policy.files && isBuiltin(specifier) && /^(node:)?fs(\/promises)?$/.test(specifier) ? "files" : "refused";
}

/** An expression for the promise of a module, or for `fs` the object itself. */
function importText(specifier: string, at: Rewriting): { text: string; files: boolean } {
  const outcome = importOutcome(policyFor(at), specifier);
  if (outcome === "files")
    return { text: at.names.of("fileApi") + (specifier.endsWith("/promises") ? ".promises" : ""), files: true };
  const callee = outcome === "module" ? "import" : at.names.of("refuseImport");
  return { text: `${callee}(${quoted(specifier)})`, files: false };
}

/** A static import runs where it stands, as it did in its turn. */
export function rewriteImport(node: ImportDeclaration, form: Form | undefined, at: Rewriting): void {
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
export function rewriteGlobals(statement: AnyNode, at: Rewriting): void {
  const { cell, where } = at.step;
  if (statement.type === "ImportDeclaration") return;
  for (const node of within(statement)) {
    const use = cell.uses.get(node);
    if (isOfRepl(use)) rewriteUse(use, statement, at);
    if (node.type !== "ImportExpression") continue;
    if (node.source.type !== "Literal") throw refusal(where, "imports a module whose name is computed");
    const { text, files } = importText(String(node.source.value), at);
    const awaited = cell.parentOf(node)?.type === "AwaitExpression";
    at.code.update(node.start, node.end, files && !awaited ? `Promise.resolve(${text})` : text);
  }
}

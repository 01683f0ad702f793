import type { AnyNode } from "acorn";
import type { TraceInvoke } from "../../journal/trace.js";
import type { TurnStep } from "./steps.js";
import { isCall, nodesIn, pathOf, propertyOf, unwrap } from "./syntax.js";
import { oneLine } from "./text.js";
import { STORING_METHODS, type VariableAnalysis } from "./variables.js";

const MAX_DEPTH = 8;
const TURNS_REMEMBERED = 5;
const FORMATTERS = /^(invoke|print|console\.\w+|Intl\.\w+)$/;

/** The primitive values in an expression that consists only of literals. Otherwise undefined. */
export function leavesOf(node: AnyNode): unknown[] | undefined {
  if (node.type === "Literal") return node.regex ? undefined : [node.value];
  if (node.type === "TemplateLiteral") return node.expressions.length > 0 ? undefined : [node.quasis[0]?.value.cooked];
  if (node.type === "UnaryExpression") return leavesOf(node.argument);
  if (node.type === "Property") return leavesOf(node.value);
  const members = node.type === "ArrayExpression" ? node.elements : node.type === "ObjectExpression" && node.properties;
  const leaves = members ? members.map((member) => (member ? leavesOf(member) : [])) : [undefined];
  return leaves.includes(undefined) ? undefined : leaves.flat();
}

/** Zero, null and "" are usual initial values, and so no sign of a hard-coded answer. */
const isInformative = (leaf: unknown) => leaf === false || Boolean(leaf);
const isProse = (leaf: unknown) => typeof leaf === "string" && /\p{L}{2}/u.test(leaf);
const holdsProse = (node: AnyNode | undefined) => node !== undefined && (leavesOf(node)?.some(isProse) ?? false);

/** Finds the values that a model hard-coded instead of computing them. */
export class LiteralFinder {
  constructor(
    private readonly variables: VariableAnalysis,
    /** The variables whose objects some code changes. */
    private readonly changed: ReadonlySet<string | undefined>,
  ) {}

  textOf(node: AnyNode): string {
    return oneLine(this.variables.cellOf(node).textOf(node), 70);
  }

  /** Follows a variable to its initial value, if no code reassigns or mutates it. */
  resolve(expression: AnyNode, depth = 0): AnyNode {
    const node = unwrap(expression);
    const use = this.variables.useOf(node);
    const writes = use && !this.changed.has(use.name) ? this.variables.writesOf(use) : [];
    const value = writes.every(({ declares, partial }) => declares && !partial) ? writes.at(-1)?.value : undefined;
    return value && depth < MAX_DEPTH ? this.resolve(value, depth + 1) : node;
  }

  /** The parts of a result that are literals. */
  partsOf(expression: AnyNode, seen = new Set<AnyNode>()): string[] {
    const node = this.resolve(expression);
    if (seen.has(node)) return [];
    const inner = (part: AnyNode | null) => (part ? this.partsOf(part, seen.add(node)) : []);
    const leaves = leavesOf(node);
    if (leaves) return leaves.some(isInformative) ? [this.textOf(node)] : [];
    if (node.type === "ArrayExpression") return node.elements.flatMap(inner);
    if (node.type === "ObjectExpression") return node.properties.flatMap(inner);
    if (node.type === "SpreadElement") return inner(node.argument);
    if (node.type === "Property") return inner(node.value).map((part) => `${this.textOf(node.key)}: ${part}`);
    if (node.type === "ConditionalExpression") return [node.consequent, node.alternate].flatMap(inner);
    const pieces =
      node.type === "BinaryExpression" && node.operator === "+" ? nodesIn(node, (one) => one.type !== node.type) : [];
    const quasis = node.type === "TemplateLiteral" ? node.quasis.map(({ value }) => value.cooked) : [];
    return pieces.some(holdsProse) || quasis.some(isProse) ? [this.textOf(node)] : [];
  }

  /** The literal tables in a statement, and the prose that it stores. Arguments to the host are not answers. */
  dataIn(statement: AnyNode): string[] {
    const isData = (node: AnyNode) => {
      if (/^(Array|Object)Expression$/.test(node.type)) return (leavesOf(node)?.filter(isInformative).length ?? 0) > 1;
      if (node.type === "Property") return holdsProse(node.value);
      if (node.type === "AssignmentExpression") return holdsProse(node.right);
      return isCall(node) && STORING_METHODS.has(propertyOf(node.callee) ?? "") && holdsProse(node.arguments.at(-1));
    };
    const passesArguments = (node: AnyNode) =>
      isCall(node) &&
      (FORMATTERS.test(pathOf(node.callee) ?? "") ||
        propertyOf(node.callee)?.startsWith("toLocale") ||
        this.variables.isHostFunction(node.callee));
    const found = nodesIn(statement, (node) => Boolean(isData(node) || passesArguments(node)));
    return found.filter(isData).map((node) => this.textOf(node));
  }
}

/** The literals that first appear in code just after the model saw them in output, and so may be copied from it. */
export function literalsFromOutput(steps: readonly TurnStep[], { turns, opening }: TraceInvoke): string[] {
  const found: string[] = [];
  const used = new Set<unknown>();
  const prompt = opening.map(({ content }) => content).join("\n");
  for (const { turn, statements, cell } of steps) {
    const recent = turns.slice(Math.max(0, turn.index - TURNS_REMEMBERED), turn.index);
    const read = recent.map(({ output, observation }) => (output ? (observation ?? "") : "")).join("\n");
    const kept = new Set(statements);
    for (const statement of cell.statements) {
      for (const node of nodesIn(statement)) {
        if (node.type !== "Literal" || used.has(node.value)) continue;
        const { value } = node;
        used.add(value);
        const distinctive =
          typeof value === "number" ? String(value).length > 1 : typeof value === "string" && value.length > 2;
        if (!distinctive || !kept.has(statement) || !read.includes(String(value))) continue;
        const start = String(value).slice(0, 200);
        // A word that is followed by a colon is a field's name, not a value.
        const word = new RegExp(`(?<![\\w.])${start.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?![\\w:]|\\.\\d)`);
        if (word.test(read) && !(typeof value === "string" && word.test(prompt)))
          found.push(oneLine(cell.textOf(node), 40));
      }
    }
  }
  return found;
}

import type { AnyNode } from "acorn";
import type { TraceInvoke } from "../../journal/trace.js";
import type { Step } from "./steps.js";
import { bare, isCall, pathOf, propertyOf, within } from "./syntax.js";
import { shown } from "./text.js";
import { STORING_METHODS, type Variables } from "./variables.js";

const MAX_DEPTH = 8;
const TURNS_REMEMBERED = 5;
const FORMATTERS = /^(invoke|print|console\.\w+|Intl\.\w+)$/;

/** The primitives in an expression that is made of nothing else. */
export function leavesOf(node: AnyNode): unknown[] | undefined {
  if (node.type === "Literal") return node.regex ? undefined : [node.value];
  if (node.type === "TemplateLiteral") return node.expressions.length > 0 ? undefined : [node.quasis[0]?.value.cooked];
  if (node.type === "UnaryExpression") return leavesOf(node.argument);
  if (node.type === "Property") return leavesOf(node.value);
  const members = node.type === "ArrayExpression" ? node.elements : node.type === "ObjectExpression" && node.properties;
  const leaves = members ? members.map((member) => (member ? leavesOf(member) : [])) : [undefined];
  return leaves.includes(undefined) ? undefined : leaves.flat();
}

/** Zero, null and empty things are what a computation starts from. */
const tells = (leaf: unknown) => leaf === false || Boolean(leaf);
const isWords = (leaf: unknown) => typeof leaf === "string" && /\p{L}{2}/u.test(leaf);
const holdsWords = (node: AnyNode | undefined) => node !== undefined && (leavesOf(node)?.some(isWords) ?? false);

/** Finds what a model wrote down where it could have computed it. */
export class Literals {
  constructor(
    private readonly variables: Variables,
    /** The variables whose objects some code changes. */
    private readonly changed: ReadonlySet<string | undefined>,
  ) {}

  textOf(node: AnyNode): string {
    return shown(this.variables.cellOf(node).textOf(node), 70);
  }

  /** Looks through variables that are declared with their value and then left alone. */
  resolved(expression: AnyNode, depth = 0): AnyNode {
    const node = bare(expression);
    const use = this.variables.useOf(node);
    const writes = use && !this.changed.has(use.name) ? this.variables.writesOf(use) : [];
    const value = writes.every(({ declares, part }) => declares && !part) ? writes.at(-1)?.value : undefined;
    return value && depth < MAX_DEPTH ? this.resolved(value, depth + 1) : node;
  }

  /** The parts of a result that are literals. */
  partsOf(expression: AnyNode, seen = new Set<AnyNode>()): string[] {
    const node = this.resolved(expression);
    if (seen.has(node)) return [];
    const inner = (part: AnyNode | null) => (part ? this.partsOf(part, seen.add(node)) : []);
    const leaves = leavesOf(node);
    if (leaves) return leaves.some(tells) ? [this.textOf(node)] : [];
    if (node.type === "ArrayExpression") return node.elements.flatMap(inner);
    if (node.type === "ObjectExpression") return node.properties.flatMap(inner);
    if (node.type === "SpreadElement") return inner(node.argument);
    if (node.type === "Property") return inner(node.value).map((part) => `${this.textOf(node.key)}: ${part}`);
    if (node.type === "ConditionalExpression") return [node.consequent, node.alternate].flatMap(inner);
    const pieces =
      node.type === "BinaryExpression" && node.operator === "+" ? within(node, (one) => one.type !== node.type) : [];
    const quasis = node.type === "TemplateLiteral" ? node.quasis.map(({ value }) => value.cooked) : [];
    return pieces.some(holdsWords) || quasis.some(isWords) ? [this.textOf(node)] : [];
  }

  /** The tables in a statement, and the words that it stores. What it tells a function is a question, not an answer. */
  dataIn(statement: AnyNode): string[] {
    const isData = (node: AnyNode) => {
      if (/^(Array|Object)Expression$/.test(node.type)) return (leavesOf(node)?.filter(tells).length ?? 0) > 1;
      if (node.type === "Property") return holdsWords(node.value);
      if (node.type === "AssignmentExpression") return holdsWords(node.right);
      return isCall(node) && STORING_METHODS.has(propertyOf(node.callee) ?? "") && holdsWords(node.arguments.at(-1));
    };
    const asks = (node: AnyNode) =>
      isCall(node) &&
      (FORMATTERS.test(pathOf(node.callee) ?? "") ||
        propertyOf(node.callee)?.startsWith("toLocale") ||
        this.variables.isHostFunction(node.callee));
    const found = within(statement, (node) => Boolean(isData(node) || asks(node)));
    return found.filter(isData).map((node) => this.textOf(node));
  }
}

/** The literals in a turn's code that the model had just been shown, and had not used before. */
export function literalsSeenBefore(steps: readonly Step[], { turns, opening }: TraceInvoke): string[] {
  const found: string[] = [];
  const used = new Set<unknown>();
  const asked = opening.map(({ content }) => content).join("\n");
  for (const { turn, statements, cell } of steps) {
    const recent = turns.slice(Math.max(0, turn.index - TURNS_REMEMBERED), turn.index);
    const read = recent.map(({ output, observation }) => (output ? (observation ?? "") : "")).join("\n");
    const kept = new Set(statements);
    for (const statement of cell.statements) {
      for (const node of within(statement)) {
        if (node.type !== "Literal" || used.has(node.value)) continue;
        const { value } = node;
        used.add(value);
        const telling =
          typeof value === "number" ? String(value).length > 1 : typeof value === "string" && value.length > 2;
        if (!telling || !kept.has(statement) || !read.includes(String(value))) continue;
        const start = String(value).slice(0, 200);
        // Followed by a colon, it is the name of a field.
        const word = new RegExp(`(?<![\\w.])${start.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?![\\w:]|\\.\\d)`);
        if (word.test(read) && !(typeof value === "string" && word.test(asked)))
          found.push(shown(cell.textOf(node), 40));
      }
    }
  }
  return found;
}

import type { AnyNode, Node } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";
import { STANDARD_GLOBALS } from "../../repl/cell/javascript.js";
import { isOfRepl } from "./cell.js";
import { bare, type Call, isCall, pathOf, propertyOf, unexported, within, words } from "./syntax.js";
import { CHANGING_METHODS, type Variables } from "./variables.js";

/**
 * `write` gives a variable of the REPL a value, `change` alters an object, `call` runs code that is not the agent's,
 * and `wait` awaits.
 */
export interface Effect {
  readonly kind: "write" | "change" | "call" | "wait";
  readonly node: AnyNode;
  /** The variable of the REPL that is written, or that holds what is changed. */
  readonly name?: string;
  /** What is changed or called. */
  readonly target?: AnyNode;
  /** Whether more than the agent's own data may be touched. */
  readonly outside: boolean;
}

const VISITORS = "map flatMap filter find findLast findIndex findLastIndex some every forEach reduce reduceRight";
const VISITING = `${VISITORS} then catch finally`;
const ARRAY_VISITORS = words(VISITORS);
const VISITING_METHODS = words(VISITING);
const READING_METHODS =
  words(`${VISITING} slice concat flat join includes indexOf lastIndexOf at keys values entries has
  get with toSorted toReversed toSpliced split trim trimStart trimEnd padStart padEnd repeat replace replaceAll match
  matchAll search startsWith endsWith substring substr charAt charCodeAt codePointAt normalize localeCompare toLowerCase
  toUpperCase toString toFixed toPrecision toISOString toJSON valueOf hasOwnProperty test format`);
const CHANGING_FUNCTIONS = /^(Object\.(assign|define|freeze|seal|setProto)|Reflect\.(set|define|delete))/;
const BUILT_INS: ReadonlySet<string> = new Set([...STANDARD_GLOBALS, "console", "print"]);

/** Tells, from its text, what a piece of an invoke's code may do beyond computing a value. */
export class Effects {
  readonly #known = new Map<Node, readonly Effect[]>();

  constructor(readonly variables: Variables) {}

  /** With those of each function of the agent's that it mentions. */
  of(code: AnyNode): readonly Effect[] {
    const root = unexported(code);
    const known = this.#known.get(root);
    if (known) return known;
    const effects: Effect[] = [];
    // Declaring a function runs none of it.
    if (root.type === "FunctionDeclaration" && root.id) return this.#ofNode(root.id);
    const queue = new Set<AnyNode>([root]);
    for (const start of queue) {
      for (const node of within(start, (inner) => inner !== start && this.variables.isNamedFunction(inner))) {
        if (start !== root && "id" in start && node === start.id) continue;
        effects.push(...this.#ofNode(node));
        const use = this.variables.useOf(node);
        if (use && !use.writes) for (const body of this.variables.functionsIn(use)) queue.add(body);
      }
    }
    this.#known.set(root, effects);
    return effects;
  }

  isPure(node: AnyNode): boolean {
    return this.of(node).length === 0;
  }

  /** Whether a call is one such as `map` or `sort`, which is done with its callback when it returns. */
  runsAtOnce({ callee }: Call): boolean {
    const method = propertyOf(bare(callee)) ?? "";
    return /^(sort|toSorted|replace|replaceAll|from|groupBy)$/.test(method) || ARRAY_VISITORS.has(method);
  }

  ofAll(nodes: readonly AnyNode[]): Effect[] {
    return nodes.flatMap((node) => this.of(node));
  }

  #ofNode(node: AnyNode): Effect[] {
    const use = this.variables.useOf(node);
    if (use?.writes) return isOfRepl(use) ? [{ kind: "write", node, name: use.name, outside: false }] : [];
    if (use) return this.variables.isIterator(use) ? this.#change(node, node) : [];
    if (isCall(node)) return this.#ofCall(node);
    if (node.type === "ImportExpression" || node.type === "ImportDeclaration") return [this.#call(node, node)];
    if (node.type === "TaggedTemplateExpression") return this.#isKnown(node.tag) ? [] : [this.#call(node, node.tag)];
    if (node.type === "AwaitExpression" || ("await" in node && node.await)) {
      return [{ kind: "wait", node, outside: false }];
    }
    if (this.variables.getters.has(propertyOf(node) ?? "")) return [this.#call(node, node)];
    return targetsOf(node).flatMap((target) => (this.variables.useOf(target) ? [] : this.#change(node, target)));
  }

  #ofCall(node: Call): Effect[] {
    const callee = bare(node.callee);
    const [first] = node.arguments;
    const method = propertyOf(callee) ?? "";
    const handed = node.arguments.find((argument) => this.variables.isHostFunction(argument));
    if (handed && (this.#isKnown(callee) || READING_METHODS.has(method))) return [this.#call(node, handed)];
    if (this.#isKnown(callee)) {
      return first && CHANGING_FUNCTIONS.test(pathOf(callee) ?? "") ? this.#change(node, first) : [];
    }
    const custom = this.variables.isHostMethod(callee) || this.variables.methods.has(method);
    if (callee.type !== "MemberExpression" || custom) return [this.#call(node, callee)];
    if (CHANGING_METHODS.has(method) || /^set(UTC)?(Full|Mon|Date|Hours|Min|Sec|Mill|Time)/.test(method)) {
      return this.#change(node, callee.object);
    }
    if (!READING_METHODS.has(method) && !/^(toLocale|get(UTC)?(Full|Mon|Da|Hours|Min|Sec|Mill|Time))/.test(method)) {
      return [this.#call(node, callee)];
    }
    return first && VISITING_METHODS.has(method) && pathOf(first) && !this.#isKnown(first)
      ? [this.#call(node, first)]
      : [];
  }

  /** Whether it is a standard function, or one whose text is at hand. */
  #isKnown(callee: AnyNode): boolean {
    const { variables } = this;
    const use = variables.rootUseOf(callee);
    if (!use) return isFunction(callee) || callee.type === "Super";
    if (variables.isProvided(use)) return BUILT_INS.has(use.name);
    return use.node === callee && variables.holdsOnlyFunctions(use);
  }

  #call(node: AnyNode, callee: AnyNode): Effect {
    return { kind: "call", node, target: callee, outside: true };
  }

  #change(node: AnyNode, target: AnyNode): Effect[] {
    const use = this.variables.rootUseOf(target);
    const outside = !this.variables.isOwn(target);
    // Nothing outside a block or a function sees the objects that it keeps to itself.
    if (!outside && !isOfRepl(use)) return [];
    return [{ kind: "change", node, name: isOfRepl(use) ? use.name : undefined, target, outside }];
  }
}

/** The objects whose properties a node sets or deletes. */
function targetsOf(node: AnyNode): AnyNode[] {
  const changes = node.type === "UpdateExpression" || (node.type === "UnaryExpression" && node.operator === "delete");
  const assigns =
    node.type === "AssignmentExpression" || node.type === "ForOfStatement" || node.type === "ForInStatement";
  const left = assigns ? node.left : changes ? node.argument : undefined;
  if (!left || left.type === "VariableDeclaration") return [];
  const isMember = ({ type }: AnyNode) => type === "MemberExpression";
  return within(bare(left), isMember).filter(isMember);
}

import type { AnyNode, Node } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";
import { STANDARD_GLOBALS } from "../../repl/cell/javascript.js";
import { isReplVariable } from "./cell.js";
import { type CallNode, isCall, nodesIn, pathOf, propertyOf, unwrap, withoutExport, wordSet } from "./syntax.js";
import { CHANGING_METHODS, type VariableAnalysis } from "./variables.js";

/** `write` assigns a REPL variable, `change` mutates an object, `call` runs unknown code, and `wait` awaits. */
export interface CodeEffect {
  readonly kind: "write" | "change" | "call" | "wait";
  readonly node: AnyNode;
  /** The REPL variable that is written, or that holds the mutated object. */
  readonly name?: string;
  /** What is changed or called. */
  readonly target?: AnyNode;
  /** Whether the effect may reach beyond data that agent code created. */
  readonly external: boolean;
}

const VISITORS = "map flatMap filter find findLast findIndex findLastIndex some every forEach reduce reduceRight";
const VISITING = `${VISITORS} then catch finally`;
const ARRAY_VISITORS = wordSet(VISITORS);
const VISITING_METHODS = wordSet(VISITING);
const READING_METHODS =
  wordSet(`${VISITING} slice concat flat join includes indexOf lastIndexOf at keys values entries has
  get with toSorted toReversed toSpliced split trim trimStart trimEnd padStart padEnd repeat replace replaceAll match
  matchAll search startsWith endsWith substring substr charAt charCodeAt codePointAt normalize localeCompare toLowerCase
  toUpperCase toString toFixed toPrecision toISOString toJSON valueOf hasOwnProperty test format`);
const CHANGING_FUNCTIONS = /^(Object\.(assign|define|freeze|seal|setProto)|Reflect\.(set|define|delete))/;
const BUILT_INS: ReadonlySet<string> = new Set([...STANDARD_GLOBALS, "console", "print"]);

/** Static analysis of the side effects that a piece of an invoke's code may have. */
export class EffectAnalysis {
  readonly #cache = new Map<Node, readonly CodeEffect[]>();

  constructor(readonly variables: VariableAnalysis) {}

  /** The effects of `code`, including those of every agent-defined function that it refers to. */
  of(code: AnyNode): readonly CodeEffect[] {
    const root = withoutExport(code);
    const known = this.#cache.get(root);
    if (known) return known;
    const effects: CodeEffect[] = [];
    // Declaring a function runs none of it.
    if (root.type === "FunctionDeclaration" && root.id) return this.#ofNode(root.id);
    const queue = new Set<AnyNode>([root]);
    for (const start of queue) {
      for (const node of nodesIn(start, (inner) => inner !== start && this.variables.isNamedFunction(inner))) {
        if (start !== root && "id" in start && node === start.id) continue;
        effects.push(...this.#ofNode(node));
        const use = this.variables.useOf(node);
        if (use && !use.writes) for (const body of this.variables.functionsIn(use)) queue.add(body);
      }
    }
    this.#cache.set(root, effects);
    return effects;
  }

  isPure(node: AnyNode): boolean {
    return this.of(node).length === 0;
  }

  /** Whether a call, such as `map` or `sort`, has finished with its callback by the time it returns. */
  runsCallbackAtOnce({ callee }: CallNode): boolean {
    const method = propertyOf(unwrap(callee)) ?? "";
    return /^(sort|toSorted|replace|replaceAll|from|groupBy)$/.test(method) || ARRAY_VISITORS.has(method);
  }

  ofAll(nodes: readonly AnyNode[]): CodeEffect[] {
    return nodes.flatMap((node) => this.of(node));
  }

  #ofNode(node: AnyNode): CodeEffect[] {
    const use = this.variables.useOf(node);
    if (use?.writes) return isReplVariable(use) ? [{ kind: "write", node, name: use.name, external: false }] : [];
    if (use) return this.variables.isIterator(use) ? this.#change(node, node) : [];
    if (isCall(node)) return this.#ofCall(node);
    if (node.type === "ImportExpression" || node.type === "ImportDeclaration") return [this.#call(node, node)];
    if (node.type === "TaggedTemplateExpression") return this.#isKnown(node.tag) ? [] : [this.#call(node, node.tag)];
    if (node.type === "AwaitExpression" || ("await" in node && node.await)) {
      return [{ kind: "wait", node, external: false }];
    }
    if (this.variables.getters.has(propertyOf(node) ?? "")) return [this.#call(node, node)];
    return targetsOf(node).flatMap((target) => (this.variables.useOf(target) ? [] : this.#change(node, target)));
  }

  #ofCall(node: CallNode): CodeEffect[] {
    const callee = unwrap(node.callee);
    const [first] = node.arguments;
    const method = propertyOf(callee) ?? "";
    const hostCallback = node.arguments.find((argument) => this.variables.isHostFunction(argument));
    if (hostCallback && (this.#isKnown(callee) || READING_METHODS.has(method))) return [this.#call(node, hostCallback)];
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

  /** Whether a callee is a built-in, or a function whose source is in the agent's code. */
  #isKnown(callee: AnyNode): boolean {
    const { variables } = this;
    const use = variables.rootUseOf(callee);
    if (!use) return isFunction(callee) || callee.type === "Super";
    if (variables.isReplGlobal(use)) return BUILT_INS.has(use.name);
    return use.node === callee && variables.holdsOnlyFunctions(use);
  }

  #call(node: AnyNode, callee: AnyNode): CodeEffect {
    return { kind: "call", node, target: callee, external: true };
  }

  #change(node: AnyNode, target: AnyNode): CodeEffect[] {
    const use = this.variables.rootUseOf(target);
    const external = !this.variables.isAgentTarget(target);
    // Mutating an object that is local to a block or a function is invisible outside it.
    if (!external && !isReplVariable(use)) return [];
    return [{ kind: "change", node, name: isReplVariable(use) ? use.name : undefined, target, external }];
  }
}

/** The member expressions that a node assigns, updates or deletes. */
function targetsOf(node: AnyNode): AnyNode[] {
  const changes = node.type === "UpdateExpression" || (node.type === "UnaryExpression" && node.operator === "delete");
  const assigns =
    node.type === "AssignmentExpression" || node.type === "ForOfStatement" || node.type === "ForInStatement";
  const left = assigns ? node.left : changes ? node.argument : undefined;
  if (!left || left.type === "VariableDeclaration") return [];
  const isMember = ({ type }: AnyNode) => type === "MemberExpression";
  return nodesIn(unwrap(left), isMember).filter(isMember);
}

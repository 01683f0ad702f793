import type { AnyNode, Node } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";
import { isReplVariable, type TurnCell, type VariableUse } from "./cell.js";
import { isCall, memberDefinedBy, nodesIn, nodesInAll, pathOf, propertyOf, rootOf, unwrap, wordSet } from "./syntax.js";
import { groupBy } from "./text.js";

export const STORING_METHODS = wordSet("push unshift splice fill set add");
export const CHANGING_METHODS = wordSet(`${[...STORING_METHODS].join(" ")} pop shift sort reverse delete clear exec`);
const CREATING_METHODS = wordSet("map flatMap filter slice concat flat split toSorted toReversed toSpliced with match");
const CREATORS = /^(Array(\.from|\.of)?|Object\.(keys|values|entries|fromEntries|groupBy|create)|Map(\.groupBy)?|Set)$/;
const DEEP_CREATORS = /^(JSON\.parse|structuredClone|Date|RegExp|\w+Array)$/;

/** The names by which an invoke's code reaches the host's values. */
export interface HostNames {
  readonly inputs: ReadonlySet<string>;
  /** The inputs that may be functions. */
  readonly functions: ReadonlySet<string>;
  /** The inputs with methods of their own, so that their `get` or `map` is not the built-in one. */
  readonly withMethods: ReadonlySet<string>;
  /** The names under which tools were called. */
  readonly tools: ReadonlySet<string>;
}

/** Static analysis of the variables in all of an invoke's turns, and of where their values come from. */
export class VariableAnalysis {
  /** The names of the methods and getters that agent code defines. */
  readonly methods = new Set<string>();
  readonly getters = new Set<string>();
  readonly #uses = new Map<Node, VariableUse>();
  readonly #cells = new Map<Node, TurnCell>();
  readonly #byVariable: ReadonlyMap<unknown, readonly VariableUse[]>;
  readonly #writes: ReadonlyMap<unknown, readonly VariableUse[]>;
  /** By variable: the writes of a function, and (`#stateful`) the writes of a call's result or a RegExp. */
  readonly #functions: ReadonlyMap<unknown, readonly VariableUse[]>;
  readonly #stateful: ReadonlyMap<unknown, readonly VariableUse[]>;
  readonly #declared: ReadonlySet<unknown>;
  readonly #agentDataOnly = new Map<unknown, boolean>();

  constructor(
    parts: readonly { readonly cell: TurnCell; readonly statements: readonly AnyNode[] }[],
    readonly host: HostNames,
  ) {
    for (const { cell, statements } of parts) {
      for (const node of nodesInAll(statements)) {
        const use = cell.uses.get(node);
        if (use) this.#uses.set(node, use);
        this.#cells.set(node, cell);
        const [name, kind] = memberDefinedBy(node) ?? [];
        if (name !== undefined) (kind === "get" ? this.getters : this.methods).add(name);
      }
    }
    const uses = [...this.#uses.values()];
    const byVariable = (some: VariableUse[]) => groupBy(some, (use) => use.variable);
    this.#byVariable = byVariable(uses);
    this.#writes = byVariable(uses.filter((use) => use.writes));
    this.#functions = byVariable(uses.filter(({ value }) => value && this.isNamedFunction(value)));
    this.#stateful = byVariable(uses.filter(({ value }) => value && (isCall(value) || "regex" in value)));
    this.#declared = new Set(uses.filter((use) => use.declares).map((use) => use.variable));
  }

  /** Every use of a top-level REPL variable, in order. */
  get all(): VariableUse[] {
    return [...this.#uses.values()].filter(isReplVariable);
  }

  useOf(node: Node): VariableUse | undefined {
    return this.#uses.get(node);
  }

  /** The use of the variable that an expression starts from: the `a` of `a.b[c]`. */
  rootUseOf(node: AnyNode): VariableUse | undefined {
    const root = rootOf(node);
    return root && this.useOf(root);
  }

  cellOf(node: Node): TurnCell {
    return this.#cells.get(node) as TurnCell;
  }

  parentOf(node: Node): AnyNode | undefined {
    return this.#cells.get(node)?.parentOf(node);
  }

  usesOf(variable: unknown): readonly VariableUse[] {
    return this.#byVariable.get(variable) ?? [];
  }

  writesOf({ variable }: VariableUse): readonly VariableUse[] {
    return this.#writes.get(variable) ?? [];
  }

  isInput(use: VariableUse | undefined): boolean {
    return isReplVariable(use) && this.host.inputs.has(use.name);
  }

  /** Whether a variable is neither an input nor declared by the agent, so that only the REPL could define it. */
  isReplGlobal(use: VariableUse | undefined): boolean {
    return isReplVariable(use) && !this.host.inputs.has(use.name) && !this.#declared.has(use.name);
  }

  /** Whether a node is the REPL's global `name`, or a member of it. */
  isFromGlobal(node: AnyNode, name: string): boolean {
    const use = this.rootUseOf(node);
    return use?.name === name && this.isReplGlobal(use);
  }

  isTool(callee: AnyNode): boolean {
    return this.host.tools.has(pathOf(callee) ?? "");
  }

  isHostFunction(node: AnyNode): boolean {
    const use = this.useOf(node);
    return this.isTool(node) || (isReplVariable(use) && (use.name === "invoke" || this.host.functions.has(use.name)));
  }

  isHostMethod(callee: AnyNode): boolean {
    const owner = callee.type === "MemberExpression" ? unwrap(callee.object) : undefined;
    if (owner?.type === "CallExpression")
      return this.isHostMethod(owner.callee) && STORING_METHODS.has(propertyOf(callee) ?? "");
    const use = owner && this.useOf(owner);
    return this.isTool(callee) || (isReplVariable(use) && this.host.withMethods.has(use.name));
  }

  /** Whether a node is a function or class that is bound to a variable, rather than used inline. */
  isNamedFunction(node: AnyNode): boolean {
    return /^(Function|Class)Declaration$/.test(node.type) || (isFunction(node) && this.#isInitialValue(node));
  }

  functionsIn(use: VariableUse): AnyNode[] {
    return (this.#functions.get(use.variable) ?? []).map(({ value }) => value as AnyNode);
  }

  holdsOnlyFunctions(use: VariableUse): boolean {
    return !this.isInput(use) && this.functionsIn(use).length === this.writesOf(use).length;
  }

  /** Whether a use advances hidden state: that of an iterator, or the `lastIndex` of a RegExp. */
  isIterator(use: VariableUse): boolean {
    return (this.#stateful.get(use.variable) ?? []).some(({ value, partial }) => {
      const hasLastIndex = value?.type === "Literal" && /[gy]/.test(value.regex?.flags ?? "");
      if (hasLastIndex) return propertyOf(this.parentOf(use.node) as AnyNode) === "test";
      if (partial || value?.type !== "CallExpression" || this.isFromGlobal(value.callee, "Object")) return false;
      const called = this.useOf(value.callee);
      const generates = called && this.functionsIn(called).some((body) => "generator" in body && body.generator);
      return generates || /^(matchAll|keys|values|entries)$/.test(propertyOf(value.callee) ?? "");
    });
  }

  /** Whether the object that a change to `target` alters was certainly created by agent code. */
  isAgentTarget(target: AnyNode): boolean {
    const holder = target.type === "MemberExpression" && this.#isAssignedMember(target) ? target.object : target;
    if (this.isAgentValue(holder)) return true;
    const use = this.rootUseOf(holder);
    return use !== undefined && this.#holdsOnlyAgentData(use);
  }

  /** Whether an expression certainly evaluates to an array or object that agent code created. */
  isAgentValue(expression: AnyNode, seen = new Set<unknown>()): boolean {
    const node = unwrap(expression);
    const use = this.useOf(node);
    if (use) {
      if (seen.has(use.variable)) return true;
      const values = this.#valuesOf(use);
      return values?.every((value) => this.isAgentValue(value, seen.add(use.variable))) ?? false;
    }
    if (!isCall(node))
      return /^(Array|Object)Expression$/.test(node.type) || (node.type === "Literal" && "regex" in node);
    const callee = unwrap(node.callee);
    const [method = "", path = ""] = [propertyOf(callee), pathOf(callee)];
    if (callee.type === "MemberExpression" && /^(sort|reverse|fill)$/.test(method)) {
      return this.isAgentValue(callee.object, seen);
    }
    if (method === "reduce") return node.arguments[1] !== undefined && this.isAgentValue(node.arguments[1], seen);
    return (
      (CREATING_METHODS.has(method) && !this.isHostMethod(callee)) || CREATORS.test(path) || DEEP_CREATORS.test(path)
    );
  }

  /** Whether an expression certainly evaluates to an input, a part of one, or a host function's result. */
  isHostValue(expression: AnyNode, seen = new Set<unknown>()): boolean {
    const node = unwrap(expression);
    if (node.type === "MemberExpression") return this.isHostValue(node.object, seen);
    const callee = node.type === "CallExpression" ? node.callee : undefined;
    if (callee && (this.isHostFunction(callee) || this.isHostMethod(callee))) return true;
    if (callee && /^(find|findLast|at)$/.test(propertyOf(callee) ?? "")) return this.isHostValue(callee, seen);
    const use = this.rootUseOf(node);
    if (!use || seen.has(use.variable)) return false;
    const writes = this.writesOf(use);
    if (writes.length === 0) return this.isInput(use);
    return writes.every((write) => {
      const source = write.value ?? this.#callbackSource(write)?.list;
      return source !== undefined && this.isHostValue(source, seen.add(use.variable));
    });
  }

  #isInitialValue(node: AnyNode): boolean {
    const parent = this.parentOf(node);
    return parent?.type === "VariableDeclarator" && parent.id.type === "Identifier";
  }

  #isAssignedMember(member: AnyNode): boolean {
    const parent = this.parentOf(member);
    return parent?.type !== "MemberExpression" && !(parent && isCall(parent));
  }

  /** For a callback's first parameter: the list being iterated, or the initial value of `reduce`. */
  #callbackSource({ node }: VariableUse): { list?: AnyNode; start?: AnyNode } | undefined {
    const callback = this.parentOf(node) as AnyNode;
    const call = "params" in callback && callback.params[0] === node ? this.parentOf(callback) : undefined;
    if (call?.type !== "CallExpression" || call.callee.type !== "MemberExpression") return undefined;
    return propertyOf(call.callee) === "reduce" ? { start: call.arguments[1] } : { list: call.callee.object };
  }

  /** Every expression whose value a variable may hold, if they are all known. */
  #valuesOf(use: VariableUse): AnyNode[] | undefined {
    const values = this.writesOf(use).map((write) =>
      write.partial ? undefined : (write.value ?? this.#callbackSource(write)?.start),
    );
    return this.isInput(use) || values.length === 0 || values.includes(undefined) ? undefined : (values as AnyNode[]);
  }

  /** Whether a variable is initialised only from literals, and no object from the host is ever stored in it. */
  #holdsOnlyAgentData(use: VariableUse): boolean {
    const known = this.#agentDataOnly.get(use.variable);
    if (known !== undefined) return known;
    const startsFresh = (value: AnyNode) =>
      isCall(value) && !CREATORS.test(pathOf(value.callee) ?? "")
        ? DEEP_CREATORS.test(pathOf(value.callee) ?? "")
        : nodesIn(value).every((node) => !this.useOf(node) || this.isReplGlobal(this.useOf(node)));
    const storesOtherObject = ({ node }: VariableUse) => {
      const member = this.parentOf(node) as AnyNode;
      const above = member.type === "MemberExpression" && member.object === node ? this.parentOf(member) : undefined;
      const stores = above && isCall(above) && STORING_METHODS.has(propertyOf(member) ?? "");
      const stored = stores ? above.arguments.at(-1) : above?.type === "AssignmentExpression" && above.right;
      return Boolean(stored && this.useOf(stored) && !this.isAgentValue(stored));
    };
    const own =
      (this.#valuesOf(use)?.every(startsFresh) ?? false) && !this.usesOf(use.variable).some(storesOtherObject);
    this.#agentDataOnly.set(use.variable, own);
    return own;
  }
}

import type { AnyNode, Node } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";
import { type Cell, isOfRepl, type Use } from "./cell.js";
import { bare, isCall, memberDefinedBy, nodesInAll, pathOf, propertyOf, rootOf, within, words } from "./syntax.js";
import { groupBy } from "./text.js";

export const STORING_METHODS = words("push unshift splice fill set add");
export const CHANGING_METHODS = words(`${[...STORING_METHODS].join(" ")} pop shift sort reverse delete clear exec`);
const MAKING_METHODS = words("map flatMap filter slice concat flat split toSorted toReversed toSpliced with match");
const MAKERS = /^(Array(\.from|\.of)?|Object\.(keys|values|entries|fromEntries|groupBy|create)|Map(\.groupBy)?|Set)$/;
const DEEP_MAKERS = /^(JSON\.parse|structuredClone|Date|RegExp|\w+Array)$/;

/** What an invoke was handed. */
export interface Given {
  readonly inputs: ReadonlySet<string>;
  /** The inputs that may be functions. */
  readonly functions: ReadonlySet<string>;
  /** The inputs that have methods of their own, whatever those are called. */
  readonly services: ReadonlySet<string>;
  /** The names under which tools were called. */
  readonly tools: ReadonlySet<string>;
}

/** What the text of an invoke's turns tells of its variables and their values. */
export class Variables {
  /** The names of those that the agent wrote. */
  readonly methods = new Set<string>();
  readonly getters = new Set<string>();
  readonly #uses = new Map<Node, Use>();
  readonly #cells = new Map<Node, Cell>();
  readonly #byVariable: ReadonlyMap<unknown, readonly Use[]>;
  readonly #writes: ReadonlyMap<unknown, readonly Use[]>;
  /** The writes that give a function, and those that give what a call or a pattern makes. */
  readonly #functions: ReadonlyMap<unknown, readonly Use[]>;
  readonly #stateful: ReadonlyMap<unknown, readonly Use[]>;
  readonly #declared: ReadonlySet<unknown>;
  readonly #ownThroughout = new Map<unknown, boolean>();

  constructor(
    parts: readonly { readonly cell: Cell; readonly statements: readonly AnyNode[] }[],
    readonly given: Given,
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
    const byVariable = (some: Use[]) => groupBy(some, (use) => use.variable);
    this.#byVariable = byVariable(uses);
    this.#writes = byVariable(uses.filter((use) => use.writes));
    this.#functions = byVariable(uses.filter(({ value }) => value && this.isNamedFunction(value)));
    this.#stateful = byVariable(uses.filter(({ value }) => value && (isCall(value) || "regex" in value)));
    this.#declared = new Set(uses.filter((use) => use.declares).map((use) => use.variable));
  }

  /** Every mention of a variable of the REPL, in order. */
  get all(): Use[] {
    return [...this.#uses.values()].filter(isOfRepl);
  }

  useOf(node: Node): Use | undefined {
    return this.#uses.get(node);
  }

  /** The use of the variable that an expression starts from: the `a` of `a.b[c]`. */
  rootUseOf(node: AnyNode): Use | undefined {
    const root = rootOf(node);
    return root && this.useOf(root);
  }

  cellOf(node: Node): Cell {
    return this.#cells.get(node) as Cell;
  }

  parentOf(node: Node): AnyNode | undefined {
    return this.#cells.get(node)?.parentOf(node);
  }

  mentionsOf(variable: unknown): readonly Use[] {
    return this.#byVariable.get(variable) ?? [];
  }

  writesOf({ variable }: Use): readonly Use[] {
    return this.#writes.get(variable) ?? [];
  }

  isInput(use: Use | undefined): boolean {
    return isOfRepl(use) && this.given.inputs.has(use.name);
  }

  /** Whether it is neither an input nor declared by the agent, so that only the REPL could have defined it. */
  isProvided(use: Use | undefined): boolean {
    return isOfRepl(use) && !this.given.inputs.has(use.name) && !this.#declared.has(use.name);
  }

  /** Whether a node is the REPL's own `name`, or a member of it. */
  isFrom(node: AnyNode, name: string): boolean {
    const use = this.rootUseOf(node);
    return use?.name === name && this.isProvided(use);
  }

  isTool(callee: AnyNode): boolean {
    return this.given.tools.has(pathOf(callee) ?? "");
  }

  isHostFunction(node: AnyNode): boolean {
    const use = this.useOf(node);
    return this.isTool(node) || (isOfRepl(use) && (use.name === "invoke" || this.given.functions.has(use.name)));
  }

  isHostMethod(callee: AnyNode): boolean {
    const owner = callee.type === "MemberExpression" ? bare(callee.object) : undefined;
    if (owner?.type === "CallExpression")
      return this.isHostMethod(owner.callee) && STORING_METHODS.has(propertyOf(callee) ?? "");
    const use = owner && this.useOf(owner);
    return this.isTool(callee) || (isOfRepl(use) && this.given.services.has(use.name));
  }

  /** Whether it is a function or a class that is put in a variable, rather than used where it stands. */
  isNamedFunction(node: AnyNode): boolean {
    return /^(Function|Class)Declaration$/.test(node.type) || (isFunction(node) && this.#isInitialValue(node));
  }

  functionsIn(use: Use): AnyNode[] {
    return (this.#functions.get(use.variable) ?? []).map(({ value }) => value as AnyNode);
  }

  holdsOnlyFunctions(use: Use): boolean {
    return !this.isInput(use) && this.functionsIn(use).length === this.writesOf(use).length;
  }

  /** Reading one moves it on. */
  isIterator(use: Use): boolean {
    return (this.#stateful.get(use.variable) ?? []).some(({ value, part }) => {
      const keepsPlace = value?.type === "Literal" && /[gy]/.test(value.regex?.flags ?? "");
      if (keepsPlace) return propertyOf(this.parentOf(use.node) as AnyNode) === "test";
      if (part || value?.type !== "CallExpression" || this.isFrom(value.callee, "Object")) return false;
      const called = this.useOf(value.callee);
      const generates = called && this.functionsIn(called).some((body) => "generator" in body && body.generator);
      return generates || /^(matchAll|keys|values|entries)$/.test(propertyOf(value.callee) ?? "");
    });
  }

  /** Whether the agent surely made the object that a change to `target` alters. */
  isOwn(target: AnyNode): boolean {
    const holder = target.type === "MemberExpression" && this.#isSet(target) ? target.object : target;
    if (this.isMade(holder)) return true;
    const use = this.rootUseOf(holder);
    return use !== undefined && this.#isOwnThroughout(use);
  }

  /** Whether an expression surely gives an array or an object that the agent made. */
  isMade(expression: AnyNode, seen = new Set<unknown>()): boolean {
    const node = bare(expression);
    const use = this.useOf(node);
    if (use) {
      if (seen.has(use.variable)) return true;
      const values = this.#valuesOf(use);
      return values?.every((value) => this.isMade(value, seen.add(use.variable))) ?? false;
    }
    if (!isCall(node))
      return /^(Array|Object)Expression$/.test(node.type) || (node.type === "Literal" && "regex" in node);
    const callee = bare(node.callee);
    const [method = "", path = ""] = [propertyOf(callee), pathOf(callee)];
    if (callee.type === "MemberExpression" && /^(sort|reverse|fill)$/.test(method)) {
      return this.isMade(callee.object, seen);
    }
    if (method === "reduce") return node.arguments[1] !== undefined && this.isMade(node.arguments[1], seen);
    return (MAKING_METHODS.has(method) && !this.isHostMethod(callee)) || MAKERS.test(path) || DEEP_MAKERS.test(path);
  }

  /** Whether an expression surely gives an input, something that is in one, or what a host function gave. */
  isGiven(expression: AnyNode, seen = new Set<unknown>()): boolean {
    const node = bare(expression);
    if (node.type === "MemberExpression") return this.isGiven(node.object, seen);
    const callee = node.type === "CallExpression" ? node.callee : undefined;
    if (callee && (this.isHostFunction(callee) || this.isHostMethod(callee))) return true;
    if (callee && /^(find|findLast|at)$/.test(propertyOf(callee) ?? "")) return this.isGiven(callee, seen);
    const use = this.rootUseOf(node);
    if (!use || seen.has(use.variable)) return false;
    const writes = this.writesOf(use);
    if (writes.length === 0) return this.isInput(use);
    return writes.every((write) => {
      const source = write.value ?? this.#visited(write)?.list;
      return source !== undefined && this.isGiven(source, seen.add(use.variable));
    });
  }

  #isInitialValue(node: AnyNode): boolean {
    const parent = this.parentOf(node);
    return parent?.type === "VariableDeclarator" && parent.id.type === "Identifier";
  }

  #isSet(member: AnyNode): boolean {
    const parent = this.parentOf(member);
    return parent?.type !== "MemberExpression" && !(parent && isCall(parent));
  }

  /** For the first parameter of a callback: the list that it visits, or what `reduce` starts from. */
  #visited({ node }: Use): { list?: AnyNode; start?: AnyNode } | undefined {
    const callback = this.parentOf(node) as AnyNode;
    const call = "params" in callback && callback.params[0] === node ? this.parentOf(callback) : undefined;
    if (call?.type !== "CallExpression" || call.callee.type !== "MemberExpression") return undefined;
    return propertyOf(call.callee) === "reduce" ? { start: call.arguments[1] } : { list: call.callee.object };
  }

  /** Every expression whose value a variable may hold, if they are all known. */
  #valuesOf(use: Use): AnyNode[] | undefined {
    const values = this.writesOf(use).map((write) =>
      write.part ? undefined : (write.value ?? this.#visited(write)?.start),
    );
    return this.isInput(use) || values.length === 0 || values.includes(undefined) ? undefined : (values as AnyNode[]);
  }

  /** Whether a variable starts from nothing but literals, and is never given another's object to hold. */
  #isOwnThroughout(use: Use): boolean {
    const known = this.#ownThroughout.get(use.variable);
    if (known !== undefined) return known;
    const startsBlank = (value: AnyNode) =>
      isCall(value) && !MAKERS.test(pathOf(value.callee) ?? "")
        ? DEEP_MAKERS.test(pathOf(value.callee) ?? "")
        : within(value).every((node) => !this.useOf(node) || this.isProvided(this.useOf(node)));
    const isGivenAnother = ({ node }: Use) => {
      const member = this.parentOf(node) as AnyNode;
      const above = member.type === "MemberExpression" && member.object === node ? this.parentOf(member) : undefined;
      const stores = above && isCall(above) && STORING_METHODS.has(propertyOf(member) ?? "");
      const stored = stores ? above.arguments.at(-1) : above?.type === "AssignmentExpression" && above.right;
      return Boolean(stored && this.useOf(stored) && !this.isMade(stored));
    };
    const own =
      (this.#valuesOf(use)?.every(startsBlank) ?? false) && !this.mentionsOf(use.variable).some(isGivenAnother);
    this.#ownThroughout.set(use.variable, own);
    return own;
  }
}

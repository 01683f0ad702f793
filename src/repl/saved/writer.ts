// Turns JavaScript values into nodes. It runs no getter. This file also runs inside the sandbox.
import { base64, encodeLeaf, errorType, isJsonPrimitive } from "../channel/wire.js";
import {
  constructorOf,
  inheritedText,
  instanceName,
  isObjectPrototype,
  ownValue,
  primitiveNode,
  textNode,
} from "./built-ins.js";
import { type SavedNode, type SavedValue, TOO_LARGE, UnsavedError } from "./graph.js";

interface WriterRules {
  /** The node for an object that is saved by a reference of some kind, and not by its contents. */
  referenceTo(object: object, member: (value: unknown) => SavedValue): SavedNode | undefined;
  /** The compiled code of a function that the agent wrote. Absent where only data is saved. */
  agentCodeOf?(fn: object): string | undefined;
  /** Whether instances of a library's class with this prototype consist of their properties alone. */
  isLibraryPrototype?(prototype: object): boolean;
  /** Whether an object must not be looked into to guess its size. */
  isOpaque(object: object): boolean;
  /** Whether a property of an error is left out. */
  omitsErrorField?(error: Error, key: PropertyKey): boolean;
}

const { getPrototypeOf, getOwnPropertyDescriptor, ownKeys } = Reflect;
const isOrdinary = (found: PropertyDescriptor) => found.writable && found.enumerable && found.configurable;

/** The comment at the end of an agent's compiled function: its cell, its line, and its place on that line. */
export const markIn = (code: string | undefined) => /\/\*@\d+:\d+:\d+\*\/[)}]$/.exec(code?.slice(-64) ?? "")?.[0];
const cellOf = (code: string | undefined) => markIn(code)?.split(":")[0];
const isClassCode = (code: string | undefined) => /^class\b/.test(code ?? "");
/** About what a node, and a value in one, take as JSON. */
const NODE_CHARS = 16;
const MEMBER_CHARS = 6;
const MIN_SAMPLED_LENGTH = 2_000;
const SAMPLES = 16;

export class GraphWriter {
  /** The value behind each node, and undefined for a node that is a part of another. */
  readonly sources: unknown[] = [];
  readonly #indexes = new Map<unknown, number>();
  #chars = 0;
  #maxChars = 0;
  /** The index of each node whose value has yet to be read. */
  #unread: number[] = [];

  constructor(
    readonly nodes: (SavedNode | null)[],
    private readonly rules: WriterRules,
  ) {}

  /** Adds all of the values or, if it throws, none. */
  add(values: readonly unknown[], maxChars: number): { saved: SavedValue[]; chars: number } {
    const start = this.nodes.length;
    [this.#chars, this.#maxChars, this.#unread] = [0, maxChars, []];
    try {
      const saved = values.map(this.#member);
      // A queue, since data can be nested deeper than the stack allows.
      for (const index of this.#unread) this.nodes[index] = this.#nodeOf(this.sources[index]);
      return { saved, chars: this.#chars };
    } catch (error) {
      for (const index of this.#unread) this.#indexes.delete(this.sources[index]);
      this.nodes.length = this.sources.length = start;
      throw error;
    }
  }

  #count(chars: number): void {
    this.#chars += chars;
    if (this.#chars > this.#maxChars) throw new UnsavedError(TOO_LARGE);
  }

  readonly #member = (value: unknown): SavedValue => {
    this.#count(typeof value === "string" ? value.length + 3 : MEMBER_CHARS);
    if (isJsonPrimitive(value)) return value;
    let index = this.#indexes.get(value);
    if (index === undefined) {
      this.#count(NODE_CHARS);
      index = this.nodes.push(null) - 1;
      this.sources[index] = value;
      this.#indexes.set(value, index);
      this.#unread.push(index);
    }
    return [index];
  };

  #part(node: SavedNode): SavedValue {
    return [this.nodes.push(node) - 1];
  }

  #nodeOf(value: unknown): SavedNode {
    if (Object(value) !== value) return primitiveNode(value);
    const object = value as object;
    const reference = this.rules.referenceTo(object, this.#member);
    if (reference) return reference;
    if (typeof object === "function") return this.#function(object);
    const owner = constructorOf(object);
    if (owner) return this.#prototype(object, owner);
    const prototype = getPrototypeOf(object);
    if (prototype === Object.prototype) return this.#record(object);
    if (Array.isArray(object)) return this.#array(object);
    const extended = (node: SavedNode, base: object, skips: (key: PropertyKey) => boolean = () => false) =>
      this.#withProperties(object, node, this.#inherited(prototype, base), skips);
    if (object instanceof Map) {
      const members: SavedValue[] = [];
      Map.prototype.forEach.call(object, (held, key) => members.push(this.#member(key), this.#member(held)));
      return extended(["map", members], Map.prototype);
    }
    if (object instanceof Set) {
      return extended(["set", Array.from(Set.prototype.values.call(object), this.#member)], Set.prototype);
    }
    if (object instanceof Date)
      return extended(["date", [], String(Date.prototype.getTime.call(object))], Date.prototype);
    if (object instanceof RegExp) {
      const isAtStart = (key: PropertyKey) => key === "lastIndex" && object.lastIndex === 0;
      return extended(["regexp", [], object.source, object.flags], RegExp.prototype, isAtStart);
    }
    if (object instanceof Error) return this.#error(object);
    if (object instanceof ArrayBuffer || ArrayBuffer.isView(object)) return this.#bytes(object);
    return (prototype && textNode(object, prototype)) ?? extended(["object", []], Object.prototype);
  }

  /** Most objects are rows, which need no attributes beside their values. */
  #record(object: object): SavedNode {
    const keys = ownKeys(object);
    const fields: unknown[] = [];
    for (const key of keys) {
      const found = getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
      if (!isOrdinary(found)) return this.#withProperties(object, ["object", []], undefined, () => false);
      fields.push(key, found.value);
    }
    return this.#withProperties(object, ["object", fields.map(this.#member)], undefined, undefined);
  }

  /** Samples a long list of rows, so that one which cannot fit is refused without being read. */
  #minElementChars(list: unknown[]): number {
    if (list.length < MIN_SAMPLED_LENGTH) return 1;
    const sample = new Set(
      Array.from({ length: SAMPLES }, (_, at) => ownValue(list, Math.floor((at * list.length) / SAMPLES))),
    );
    const charsOf = (row: unknown) => {
      if (typeof row !== "object" || row === null || this.#indexes.has(row)) return MEMBER_CHARS;
      const keys = this.rules.isOpaque(row) || getPrototypeOf(row) !== Object.prototype ? [] : Object.keys(row);
      return keys.reduce((sum, key) => sum + key.length + 3 + MEMBER_CHARS, NODE_CHARS + MEMBER_CHARS);
    };
    return sample.size < SAMPLES ? 1 : Math.min(...Array.from(sample, charsOf));
  }

  #array(list: unknown[]): SavedNode {
    if (list.length * this.#minElementChars(list) > this.#maxChars - this.#chars) throw new UnsavedError(TOO_LARGE);
    const members: SavedValue[] = [];
    let hole: SavedValue | undefined;
    for (let at = 0; at < list.length; at++) {
      const found = getOwnPropertyDescriptor(list, at);
      if (found && !("value" in found)) throw new UnsavedError("it holds an array with a getter");
      if (found) members[at] = this.#member(found.value);
      else {
        this.#count(MEMBER_CHARS);
        hole ??= this.#part(["hole", []]);
        members[at] = hole;
      }
    }
    const prototype = getPrototypeOf(list);
    const inherited = Array.isArray(prototype) ? undefined : this.#inherited(prototype, Array.prototype);
    const isElement = (key: PropertyKey) => typeof key === "string" && /^(0|[1-9]\d*|length)$/.test(key);
    const hasNames = hole !== undefined || ownKeys(list).length > list.length + 1;
    return this.#withProperties(list, ["array", members], inherited, hasNames ? isElement : undefined);
  }

  /** An error of a class that is not the agent's keeps its name. Its cause may hold a request, and so a key. */
  #error(error: Error): SavedNode {
    const type = errorType(error);
    const prototype = getPrototypeOf(error) as object;
    const owner = constructorOf(prototype);
    const isStandard = ownValue(owner ?? {}, "name") === type;
    const isOwn = !isStandard && owner !== undefined && this.rules.agentCodeOf?.(owner) !== undefined;
    if (isOwn) this.#checkChain(prototype, (at) => Object.hasOwn(at, "message") && Object.hasOwn(at, "name"));
    const skips = (key: PropertyKey) =>
      key === "stack" ||
      (key === "cause" && !isStandard && !isOwn) ||
      this.rules.omitsErrorField?.(error, key) === true;
    const node: SavedNode = [
      "error",
      [],
      type,
      isOwn ? type : inheritedText(error, "name"),
      inheritedText(error, "message"),
    ];
    return this.#withProperties(error, node, isOwn ? this.#member(prototype) : undefined, skips);
  }

  #bytes(bytes: ArrayBuffer | ArrayBufferView): SavedNode {
    if (bytes.byteLength > this.#maxChars) throw new UnsavedError(TOO_LARGE);
    if (bytes instanceof ArrayBuffer) {
      this.#count((bytes.byteLength * 4) / 3);
      return ["bytes", [], "ArrayBuffer", base64.encode(new Uint8Array(bytes))];
    }
    const [, type, text] = encodeLeaf(bytes) as [string, string, string];
    // The rest of a `Buffer`'s pool, or of a host's buffer, is nothing that the agent was given.
    if (type !== "Buffer" && this.rules.agentCodeOf) {
      const length = (bytes as Uint8Array).length ?? bytes.byteLength;
      return ["view", [this.#member(bytes.buffer)], type, bytes.byteOffset, length];
    }
    this.#count(text.length);
    return ["bytes", [], type, text];
  }

  /** The host puts the source in the mark's place. */
  #function(fn: object): SavedNode {
    const code = this.rules.agentCodeOf?.(fn);
    const mark = markIn(code);
    if (!mark) throw new UnsavedError("it holds a function that is bound, or was neither written here nor an input");
    const base = getPrototypeOf(fn);
    const prototype = ownValue(fn, "prototype") as object | undefined;
    const hasOwnPrototype = Object(prototype) === prototype && constructorOf(prototype as object) === fn;
    const isGenerator = inheritedText(fn, Symbol.toStringTag).includes("Generator");
    const members = [
      isClassCode(code) && base !== Function.prototype ? base : null,
      hasOwnPrototype ? prototype : null,
    ];
    const node: SavedNode = ["function", members.map(this.#member), mark, String(ownValue(fn, "name") ?? "")];
    const skips = (key: PropertyKey, found: PropertyDescriptor) =>
      key === "prototype"
        ? hasOwnPrototype || isGenerator
        : (/^(name|length|toString)$/.test(String(key)) && !found.enumerable) || this.#isInClassBody(found, code);
    return this.#withProperties(fn, node, undefined, skips);
  }

  /** Saves what was added to a prototype after its class or function was defined. */
  #prototype(prototype: object, owner: object): SavedNode {
    const code = this.rules.agentCodeOf?.(owner);
    if (!code) throw new UnsavedError(`it holds the prototype of ${instanceName(prototype)}`);
    const parent = getPrototypeOf(prototype);
    const inherited = isClassCode(code) ? undefined : this.#inherited(parent, Object.prototype);
    const skips = (key: PropertyKey, found: PropertyDescriptor) =>
      key === "constructor" || this.#isInClassBody(found, code);
    return this.#withProperties(prototype, ["prototype", [this.#member(owner)]], inherited, skips);
  }

  #isInClassBody({ enumerable, value, get, set }: PropertyDescriptor, classCode: string | undefined): boolean {
    const method: unknown = value ?? get ?? set;
    if (enumerable || typeof method !== "function" || !isClassCode(classCode)) return false;
    const code = this.rules.agentCodeOf?.(method);
    return cellOf(code) === cellOf(classCode) && (classCode as string).includes(code as string);
  }

  /** The prototype to save, or undefined if it is the usual one. */
  #inherited(prototype: object | null, usual: object): SavedValue | undefined {
    if (prototype === usual || (prototype && usual === Object.prototype && isObjectPrototype(prototype)))
      return undefined;
    if (prototype) this.#checkChain(prototype, (at) => at === usual);
    return this.#member(prototype);
  }

  /** Throws unless an object with this prototype consists of its properties alone. */
  #checkChain(prototype: object, isEnd: (at: object) => boolean): void {
    for (let at: object | null = prototype; at && !isEnd(at); at = getPrototypeOf(at)) {
      this.#count(1);
      const owner = constructorOf(at);
      const code = owner && this.rules.agentCodeOf?.(owner);
      if (code && /\.#[\w$]/.test(code)) {
        throw new UnsavedError(`it holds an instance of ${instanceName(prototype)}, which has #private members`);
      }
      const isPlain = !Object.hasOwn(at, "constructor") && !Object.hasOwn(at, Symbol.toStringTag);
      if (code || this.rules.isLibraryPrototype?.(at) || (isPlain && this.rules.agentCodeOf)) continue;
      throw new UnsavedError(`it holds an instance of ${instanceName(prototype)}`);
    }
  }

  /** Wraps a node if the object has more to it: a prototype, or properties that `skips` lets through. */
  #withProperties(
    object: object,
    node: SavedNode,
    prototype: SavedValue | undefined,
    skips: ((key: PropertyKey, found: PropertyDescriptor) => boolean) | undefined,
  ): SavedNode {
    const members: SavedValue[] = [];
    const attributes: string[] = [];
    for (const key of skips ? ownKeys(object) : []) {
      const found = getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
      if (skips?.(key, found)) continue;
      const isAccessor = !("value" in found);
      if (isAccessor && !this.rules.agentCodeOf)
        throw new UnsavedError("it holds an object of the host's with a getter");
      members.push(this.#member(key), this.#member(isAccessor ? found.get : found.value));
      if (isAccessor) members.push(this.#member(found.set));
      const flags = [isAccessor && "a", found.writable && "w", found.enumerable && "e", found.configurable && "c"];
      attributes.push(flags.filter(Boolean).join(""));
    }
    const isClosed = !Object.isExtensible(object);
    if (prototype === undefined && members.length === 0 && !isClosed) return node;
    const state = !isClosed
      ? "open"
      : Object.isFrozen(object)
        ? "frozen"
        : Object.isSealed(object)
          ? "sealed"
          : "closed";
    return [
      "extended",
      [this.#part(node), prototype === undefined ? false : prototype, ...members],
      state,
      ...attributes,
    ];
  }
}

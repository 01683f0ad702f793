// The locale methods for an engine without `Intl`. The host does the work.

import { defineBuiltIns } from "./built-in-methods.js";
import { askHost, compareText } from "./channel.js";
import { structuredClone } from "./clone.js";

const { apply } = Reflect;

const inHost = (name: string, self: unknown, args: readonly unknown[]) =>
  askHost("locale", name, self, ...args.map((arg) => structuredClone(arg)));

/** `primitiveOf` throws for a receiver of the wrong type, as the standard method would. */
function bridge(prototype: object, primitiveOf: (self: unknown) => unknown, ...names: string[]): void {
  for (const name of names) {
    defineBuiltIns(prototype, {
      [name](...args: unknown[]) {
        return inHost(name, primitiveOf(this), args);
      },
    });
  }
}

const through = (method: () => unknown) => (self: unknown) => apply(method, self, []);

function textOf(self: unknown): string {
  if (self === undefined || self === null) throw new TypeError("A method of strings was called on null or undefined.");
  return `${self}`;
}

/** The engine's own method does not pass its arguments on to the elements. */
function joinLocally(list: ArrayLike<unknown>, length: number, locales: unknown, options: unknown): string {
  let text = "";
  for (let at = 0; at < length; at++) {
    const item = list[at] as { toLocaleString(...args: unknown[]): string } | undefined;
    text += `${at > 0 ? "," : ""}${item === undefined || item === null ? "" : item.toLocaleString(locales, options)}`;
  }
  return text;
}

export function bridgeLocales(): void {
  const { getTime } = Date.prototype;
  bridge(Number.prototype, through(Number.prototype.valueOf), "toLocaleString");
  bridge(BigInt.prototype, through(BigInt.prototype.valueOf), "toLocaleString");
  const dateOf = (self: unknown) => new Date(apply(getTime, self, []));
  bridge(Date.prototype, dateOf, "toLocaleString", "toLocaleDateString", "toLocaleTimeString");
  bridge(String.prototype, textOf, "toLocaleUpperCase", "toLocaleLowerCase");
  defineBuiltIns(String.prototype, {
    localeCompare(that: unknown, ...rest: unknown[]) {
      const self = textOf(this);
      if (rest.length === 0) return compareText(self, `${that}`);
      // An array is left to the host, which refuses one whose text would be huge.
      return inHost("localeCompare", self, [Array.isArray(that) ? that : `${that}`, ...rest]);
    },
  });
  defineBuiltIns(Array.prototype, {
    toLocaleString(this: unknown[], ...args: unknown[]) {
      return joinLocally(this, Math.trunc(+this.length), args[0], args[1]);
    },
  });
  const typedArray = Object.getPrototypeOf(Uint8Array.prototype);
  const { keys } = typedArray;
  const lengthOf = Object.getOwnPropertyDescriptor(typedArray, "length")?.get as () => number;
  defineBuiltIns(typedArray, {
    toLocaleString(this: Uint8Array, ...args: unknown[]) {
      // This throws for anything but a usable typed array.
      apply(keys, this, []);
      return joinLocally(this, apply(lengthOf, this, []), args[0], args[1]);
    },
  });
}

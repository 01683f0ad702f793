// Kinds of object that a comparison of runs must tell apart. Nothing here runs a getter.
import { types } from "node:util";
import { GETTER, ownValue } from "../../values/inspect-short.js";
import { findProperty, isObject } from "../../values/kinds.js";
import { isCollection, isContainer } from "../../values/plain-data.js";

export const fieldsOf = (object: object): [key: string, value: unknown][] =>
  Object.keys(object).map((key) => [key, ownValue(object, key)]);

/** The values of a collection or of an object's fields. */
export const valuesOf = (object: object): Iterable<unknown> =>
  isCollection(object) ? object.values() : fieldsOf(object).map(([, value]) => value);

/** Whether it is a container that can be compared by value. One with methods or getters is compared by identity. */
export const isCopyable = (value: unknown): value is object =>
  isContainer(value) &&
  (isCollection(value) || fieldsOf(value).every(([, field]) => typeof field !== "function" && field !== GETTER));

export const methodNamed = (value: unknown, key: PropertyKey): unknown =>
  isObject(value) && !types.isProxy(value) ? findProperty(value, key)?.value : undefined;

export const isIterator = (value: unknown): boolean => typeof methodNamed(value, "next") === "function";

/** An iterator or a stream, which can be read only once. */
export const isReadOnce = (value: unknown): boolean =>
  isIterator(value) || typeof methodNamed(value, Symbol.asyncIterator) === "function";

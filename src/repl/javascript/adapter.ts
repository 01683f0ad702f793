import { types } from "node:util";
import { PolicyError } from "../../values/errors.js";
import { isArrayKey } from "../../values/kinds.js";
import { isError } from "../../values/realm.js";
import { clip } from "../../values/text.js";
import { encodeLeaf, type Wire } from "../channel/wire.js";
import { builtInWire } from "../membrane/decoder.js";
import type { AccessErrors, GuestLanguage } from "../membrane/language.js";
import { encodeErrorFields, encodeReference, type PrefetchLevel } from "./encoding.js";
import { crossesAsReplica, encodeReplica } from "./leaves.js";
import { createCounterpart, type JavaScriptGuest } from "./proxies.js";

const READ_ONLY = { set: "cannot be set: it or its object is read-only", delete: "cannot be deleted" };

const ERRORS: AccessErrors = {
  unknownId: () => new TypeError("This object is no longer available."),
  opaqueRead: (kind) => new PolicyError(`This object counts as a ${kind}, which can be passed on but not read.`),
  protectedWrite: (kind) => new PolicyError(`A ${kind} that you were given cannot be changed.`),
  readOnly: (key, action) => new TypeError(`The property "${clip(key, 80)}" ${READ_ONLY[action]}.`),
};

/**
 * Adapts the membrane to the JavaScript runtime in `guest/`. docs/architecture.md says what that needs of an engine.
 */
export const javaScriptLanguage = (guest: JavaScriptGuest): GuestLanguage<PrefetchLevel> => ({
  isTrusted: false,
  errors: ERRORS,
  isExempt: (object, key) => Array.isArray(object) && isArrayKey(key),

  defaultPrefetch: "shallow",
  encodePrimitive: encodeLeaf as (value: unknown) => Wire,
  encodeCopy(value, _, origin) {
    if (crossesAsReplica(value)) return encodeReplica(guest.membrane, value as object, origin);
    return builtInWire(value) ?? encodeLeaf(value);
  },
  encodeReference: (value, id, prefetch) => encodeReference(guest.membrane, value, id, prefetch),
  isError: (object) => isError(object) || types.isNativeError(object),
  errorFields: (error) => encodeErrorFields(guest.membrane, error),

  createProxy: (details) => createCounterpart(guest, details),
  releaseImport: (id) => guest.releaseImport(id),
  importsErrors: false,
});

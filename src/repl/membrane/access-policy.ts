import { types } from "node:util";
import { detailReader } from "../../core/failure-details.js";
import type { ReadonlyData } from "../../core/repl.js";
import { handleKind } from "../../values/handles.js";
import { isObject } from "../../values/kinds.js";
import { readonlyError } from "../../values/readonly-view.js";
import { encodeKey } from "../channel/wire.js";
import { type AllowList, notAllowedError } from "../policy/allow-list.js";
import type { ExportOrigin, GuestLanguage } from "./language.js";
import { ABSENT, exposesHost, isFunctionInternal } from "./reflection.js";

/** For a value that agent code may pass on but not look into, such as a model, a hook or a symbol: its kind. */
export const opaqueKind = (value: unknown): string | undefined => (isObject(value) ? handleKind(value) : typeof value);

/** Decides what agent code may do with host objects: hidden properties, opaque handles and unreachable objects. */
export class AccessPolicy {
  constructor(
    private readonly language: GuestLanguage<unknown>,
    /** The user's `properties` option. Undefined allows every name. */
    readonly properties: AllowList | undefined,
    readonly readonlyData: ReadonlyData | undefined,
  ) {}

  /** Whether `properties` keeps agent code from a key. It does not cover the runtime's own objects. */
  hides(object: object, key: PropertyKey, origin?: ExportOrigin): boolean {
    if (!this.properties || typeof key !== "string" || origin === "service" || origin === "history") return false;
    return (
      !this.properties.allows(key) && !this.language.isExempt(object, key) && detailReader(object, key) !== "agent"
    );
  }

  checkNotHidden(object: object, key: PropertyKey, origin?: ExportOrigin): void {
    if (this.hides(object, key, origin))
      throw notAllowedError("Using the property", String(key), this.properties as AllowList);
  }

  /** Whether agent code may learn that the object has this key. */
  isVisible(object: object, key: PropertyKey, origin?: ExportOrigin): boolean {
    if (encodeKey(key) === undefined || isFunctionInternal(object, key)) return false;
    return !this.hides(object, key, origin) && !opaqueKind(object);
  }

  isReadonly(object: object, origin?: ExportOrigin): boolean {
    return origin === "readonly" || (origin !== "service" && this.readonlyData?.has(object) === true);
  }

  checkNotReadonly(object: object, origin?: ExportOrigin): void {
    if (this.isReadonly(object, origin)) throw readonlyError(this.language.errors.copyExample);
  }

  /** Nobody may change a handle. Untrusted code may not change functions or modules, which other code shares. */
  checkWritable(object: object, key: PropertyKey, origin?: ExportOrigin): void {
    const sharedKind = typeof object === "function" ? "function" : origin === "module" ? "module" : undefined;
    const kind = (!this.language.isTrusted && sharedKind) || opaqueKind(object);
    if (kind) throw this.language.errors.protectedWrite(kind, String(key));
    this.checkNotReadonly(object, origin);
  }

  /** Whether the object must never be exported, even if a host function returns it. */
  isUnreachable(object: object): boolean {
    return !this.language.isTrusted && !types.isProxy(object) && exposesHost(object);
  }

  /** A field that may be sent before agent code asks for it: enumerable, not hidden, and no getter. Or `ABSENT`. */
  prefetchField(record: object, key: string, origin?: ExportOrigin): unknown {
    const found = Object.getOwnPropertyDescriptor(record, key);
    return found?.enumerable && "value" in found && !this.hides(record, key, origin) ? found.value : ABSENT;
  }
}

// The host's side of the boundary to agent code, for every guest language and engine. Host objects cross by reference,
// through the export table. Guest data crosses as a copy, which becomes a replica if it is stored, and other guest
// values cross through the import table.

import { types } from "node:util";
import type { ReadonlyData } from "../../core/repl.js";
import { JazError } from "../../values/errors.js";
import { isObject } from "../../values/kinds.js";
import { dataOf, isView } from "../../values/readonly-view.js";
import type { ReplicaUpdates } from "../channel/messages.js";
import { errorType, type Wire } from "../channel/wire.js";
import type { AllowList } from "../policy/allow-list.js";
import { AccessPolicy } from "./access-policy.js";
import { ExportTable } from "./export-table.js";
import { ImportTable } from "./import-table.js";
import type { ExportOrigin, GuestLanguage } from "./language.js";
import { PassedCopies } from "./passed-copies.js";
import type { PinnedLists } from "./pinned-lists.js";
import { ABSENT, isList } from "./reflection.js";
import { Replicas } from "./replicas.js";

/** Exported in place of an unreachable object. */
const UNAVAILABLE = Object.freeze(Object.create(null));

export class Membrane<Prefetch = unknown> {
  readonly exports: ExportTable;
  readonly imports: ImportTable;
  readonly policy: AccessPolicy;
  readonly replicas: Replicas;
  readonly passedCopies: PassedCopies;

  constructor(
    readonly language: GuestLanguage<Prefetch>,
    properties: AllowList | undefined,
    readonlyData: ReadonlyData | undefined,
    private readonly pinnedLists: PinnedLists | undefined,
  ) {
    this.exports = new ExportTable(language);
    this.imports = new ImportTable(language);
    this.policy = new AccessPolicy(language, properties, readonlyData);
    this.replicas = new Replicas(this);
    this.passedCopies = new PassedCopies(this);
  }

  /** Encodes a host value for the guest, and exports it unless it crosses as a copy. */
  encode(value: unknown, origin?: ExportOrigin, prefetch: Prefetch = this.language.defaultPrefetch): Wire {
    const { language, exports } = this;
    if (!isObject(value) && typeof value !== "symbol") return language.encodePrimitive(value);
    if (value === ABSENT) return ["absent"];
    if (isView(value)) return this.encode(this.dataBehind(value as object), "readonly", prefetch);
    const importId = this.imports.idOf(value);
    if (importId !== undefined) return ["own", importId];
    const replicaId = this.replicas.idOf(value as object);
    if (replicaId !== undefined) return ["replica", replicaId];
    const isProxy = types.isProxy(value);
    const copy = isProxy ? undefined : language.encodeCopy(value, prefetch, origin);
    if (copy !== undefined) return copy;
    if (typeof value === "symbol") return language.encodeReference(value, exports.idOf(value), prefetch);
    if (this.policy.isUnreachable(value)) return ["ref", exports.idOf(UNAVAILABLE), "object", "Unavailable"];
    if (types.isPromise(value)) {
      // The agent may be stopped before it can listen, and untrusted code must not end the process that way.
      if (!language.isTrusted) Promise.prototype.then.call(value, undefined, () => {});
      return ["promise", exports.idOf(value, origin)];
    }
    if (!isProxy && language.isError(value)) return this.encodeError(value, language.errorFields?.(value));
    return language.encodeReference(value, exports.idOf(value, origin), prefetch);
  }

  /** The values of a message to the guest, followed by the updates to its replicas if it has ever had any. */
  encodeMessage(encodeValues: () => Wire[]): [wires: Wire[], updates?: ReplicaUpdates] {
    this.passedCopies.endSettledCalls();
    const wires = encodeValues();
    this.replicas.scan();
    const updates = this.replicas.takeUpdates(true);
    return updates ? [wires, updates] : [wires];
  }

  /** The elements of a list as the running code is to see them. */
  elementsOf(list: readonly unknown[]): readonly unknown[] {
    return this.pinnedLists?.copyOf(list) ?? list;
  }

  /** The guest gets this list in several requests, so its elements must not change between them. */
  noteReadInParts(list: readonly unknown[]): void {
    if (isList(list) && this.exports.originOfValue(list) !== "readonly") this.pinnedLists?.add(list);
  }

  /** The data of a read-only view. It is exported in the view's place, so that the host gets its own objects back. */
  dataBehind(view: object): object {
    const data = dataOf(view);
    this.policy.readonlyData?.add(data);
    return data;
  }

  /** The stack is left out, since it names host paths. */
  encodeError(error: Error, fields: Wire = []): Wire {
    const id = this.exports.idOf(error);
    // The runtime's own errors go on to the caller, who must be able to believe them.
    const isLive = this.replicas.enabled && !this.language.importsErrors && !(error instanceof JazError);
    if (isLive) this.replicas.addError(id);
    return ["error", id, errorType(error), String(error.name), String(error.message), fields, isLive];
  }
}

import type { Wire } from "../../channel/wire.js";

/** For each `Blob` and `AbortSignal` of the agent's: what the host needs in order to make a real one. */
export const hostForms = new WeakMap<object, () => Wire[]>();

/** The rest of an object's "own" wire. See `real-objects.ts` for the host's side. */
export const hostFormOf = (value: unknown): Wire[] => hostForms.get(value as object)?.() ?? [];

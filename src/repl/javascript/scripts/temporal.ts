// `Temporal`, from `temporal-polyfill`. It reads the time from `Date.now`, and time zones from `Intl`.
import { Temporal, toTemporalInstant } from "temporal-polyfill/full/implementation";

export const install = (): Record<string, unknown> => ({ Temporal, toTemporalInstant });

// What the functions that build a page's data have in common.
import type { BlockBuilder } from "./blocks.js";
import { duration } from "./format.js";
import type { TimeSpan } from "./page-data.js";

export interface TimedEvent {
  start?: number | undefined;
  end?: number | undefined;
}

export interface PageContext {
  blocks: BlockBuilder;
  /** Whether another program wrote the trace. */
  isForeign: boolean;
  /** Converts to the page's time. An event with no recorded end lasts until its invoke ends. */
  spanOf(timed: TimedEvent): TimeSpan | undefined;
}

export const compact = <T>(...items: (T | undefined | false)[]): T[] =>
  items.filter((item) => item !== undefined && item !== false) as T[];

export const msOf = ({ start, end }: TimedEvent): number | undefined =>
  start === undefined || end === undefined ? undefined : end - start;

export function took(timed: TimedEvent): string | undefined {
  const ms = msOf(timed);
  return ms === undefined ? undefined : duration(ms);
}

import type { Hook } from "../../core/hook.js";

interface NumberedEvent {
  readonly invokeId: string;
  readonly turn?: number;
  readonly signal?: AbortSignal;
}

/** An invoke that starts from a checkpoint counts its turns from 0. This gives a hook the numbers of its record. */
export function withRecordedTurns(hook: Hook, earlierTurnsOf: (invokeId: string) => number | undefined): Hook {
  const renumbering = (handler: (event: NumberedEvent) => unknown) => (event: NumberedEvent) => {
    const earlier = earlierTurnsOf(event.invokeId);
    return handler(
      earlier && event.turn !== undefined ? { ...event, signal: event.signal, turn: earlier + event.turn } : event,
    );
  };
  const fields = Object.entries(hook).map(([name, field]) => [
    name,
    typeof field === "function" ? renumbering(field) : field,
  ]);
  return Object.fromEntries(fields);
}

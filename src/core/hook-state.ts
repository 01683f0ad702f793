// What hooks know of an invoke, such as how often they have refused it, as part of its checkpoints.
import type { Checkpoint } from "./checkpoint.js";
import { hookFailed } from "./dispatch.js";
import type { Frame } from "./frame.js";

type SavedHookState = NonNullable<Checkpoint["hooks"]>;

export function saveHookState({ hooks, id: invokeId }: Frame): SavedHookState {
  return hooks.flatMap((installed) => {
    try {
      const state = installed.hook.onSave?.({ invokeId });
      if (state !== undefined && typeof state !== "string") throw new Error("it must give a string");
      return state === undefined ? [] : [[installed.hook.name, state] as const];
    } catch (error) {
      hookFailed(installed, "onSave", error);
      return [];
    }
  });
}

export function restoreHookState({ hooks, id: invokeId }: Frame, saved: SavedHookState): void {
  const left = [...saved];
  for (const installed of hooks.filter(({ hook }) => hook.onRestore)) {
    const at = left.findIndex(([name]) => name === installed.hook.name);
    try {
      if (at >= 0) installed.hook.onRestore?.({ invokeId, state: left.splice(at, 1)[0]?.[1] as string });
    } catch (error) {
      hookFailed(installed, "onRestore", error);
    }
  }
}

import { randomUUID } from "node:crypto";
import type { Effects, HookEvent } from "../../core/hook.js";

type Test = (event: HookEvent<"execComplete">) => boolean;

const PREFIX = "isLastTurn";

/**
 * What a limit returns from `invokeEnter`, so that other hooks can ask whether it would allow another turn. It is a
 * function because a turn's own children may use up a budget. Each limit has its own key, so none hides another.
 */
export const lastTurnTest = (test: Test): Effects<"invokeEnter"> => ({ write: { [`${PREFIX}${randomUUID()}`]: test } });

export const isLastTurn: Test = (event) =>
  Object.entries(event.blackboard).some(
    ([key, test]) => key.startsWith(PREFIX) && typeof test === "function" && test(event),
  );

import type {
  ContinueResult,
  EventType,
  Hook,
  HookEvent,
  Infer,
  Message,
  ModelChoice,
  ModelReply,
  Reading,
} from "jaz-ts";
import type { TraceTurn, TraceValue } from "jaz-ts/trace";
import { expectTypeOf } from "vitest";

declare function handlers(given: Omit<Hook, "name">): void;
const abort = new Error("stop");
const write = { seen: true };
const value = { kind: "return", value: 1 } as const;
const goOn = { kind: "continue", output: "" } as const;
const reply = { text: "return 1" };

handlers({
  invokeEnter: ({ inputs }) => ({ inputs: { ...inputs, a: 1 }, recursion: false, history: false, abort, write }),
  invokeSend: () => ({ supply: { kind: "throw", error: abort } }),
  invokeComplete: async () => ({ replace: value }),
  invokeExit: () => ({ write }),
  queryEnter: ({ transcript }) => ({ transcript, view: (messages) => messages.slice(1) }),
  querySend: ({ turn }) => (turn > 3 ? { supply: reply, maxOutputTokens: 10 } : undefined),
  queryComplete: () => ({ replace: reply }),
  queryRetry: () => ({ abort }),
  execEnter: ({ code }) => ({ code, setVariables: { a: 1 }, dropVariables: ["b"] }),
  execSend: () => ({ supply: goOn }),
  execComplete: () => ({ replace: { kind: "continue", output: "again" } }),
  callEnter: () => ({ argument: 1 }),
  callSend: async () => {},
  callComplete: () => ({ replace: value }),
  callExit() {},
});

// @ts-expect-error Enter cannot supply.
handlers({ queryEnter: () => ({ supply: reply }) });
// @ts-expect-error Nor beside an effect that it may return.
handlers({ execEnter: async () => ({ write, supply: value }) });
// @ts-expect-error Send cannot change what was committed.
handlers({ execSend: () => ({ code: "1" }) });
// @ts-expect-error Send cannot replace.
handlers({ callSend: () => ({ replace: value }) });
// @ts-expect-error Complete cannot supply.
handlers({ invokeComplete: () => ({ supply: value }) });
// @ts-expect-error Only a turn can continue.
handlers({ callSend: () => ({ supply: goOn }) });
// @ts-expect-error A query's result is a reply.
handlers({ querySend: () => ({ supply: value }) });
// @ts-expect-error Recursion can only be taken away.
handlers({ invokeEnter: () => ({ recursion: true }) });
// @ts-expect-error Exit cannot abort.
handlers({ execExit: () => ({ abort }) });
// @ts-expect-error Exit cannot replace.
handlers({ invokeExit: async () => ({ replace: value }) });
// @ts-expect-error `abort` is an error.
handlers({ execSend: () => ({ abort: "stop" }) });
// @ts-expect-error `false` refuses nothing.
handlers({ callSend: () => false });
// @ts-expect-error `onEvent` only watches.
handlers({ onEvent: () => ({ abort }) });

declare const event: HookEvent;
// @ts-expect-error Events are read-only.
event.depth = 1;
// @ts-expect-error So is the blackboard.
event.blackboard.seen = true;
if (event.type === "querySend") expectTypeOf(event.messages).toEqualTypeOf<readonly Message[]>();
if (event.type === "queryExit" && event.outcome === "completed") expectTypeOf(event.result).toEqualTypeOf<ModelReply>();
if (event.type === "callExit" && event.outcome !== "completed") expectTypeOf(event.error).toEqualTypeOf<Error>();

handlers({
  phase: "review",
  queryGate: { kind: "slot", acquire: async ({ side }) => (side ? { abort } : { release() {} }) },
  budgetAccount: { countEarlierCall: (call) => expectTypeOf(call.reply).toEqualTypeOf<ModelReply | undefined>() },
  invokeEnter: () => ({ isLastTurn: ({ output }) => output === "" }),
  onSubInvoke: async ({ model }) => ((model satisfies ModelChoice | undefined) ? { supply: value } : undefined),
});
// @ts-expect-error There is no such phase.
handlers({ phase: "late" });
// @ts-expect-error A gate must grant or refuse.
handlers({ queryGate: { kind: "slot", acquire() {} } });

expectTypeOf<HookEvent["type"]>().toEqualTypeOf<EventType>();
expectTypeOf<Infer<NumberConstructor>>().toEqualTypeOf<number>();
expectTypeOf<TraceTurn["value"]>().toEqualTypeOf<TraceValue | undefined>();
expectTypeOf(goOn).toExtend<ContinueResult>();
expectTypeOf({ code: "1" }).toExtend<Reading>();

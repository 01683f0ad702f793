import type { Effects, FileEffects, Hook, HookEvent, PromptEvent } from "../../core/hook.js";
import { toError } from "../../values/errors.js";
import { patchOf, storeMessage } from "../patch.js";
import { TurnChangedError } from "../pause/restored-turn.js";
import { withRecordedTurns } from "../pause/turn-numbers.js";
import { startTurnReplay } from "../replay/cursor.js";
import { onFile } from "../replay/file-calls.js";
import { holdCall, replayQuery, suppliedResult, takeRecordedCall } from "../replay/recorded-results.js";
import { currentWordingView, observationAsRecorded } from "../replay/recorded-wording.js";
import { storeValue } from "../stored-values.js";
import { type InvokeEntry, InvokeRegistry, type JournalHookOptions } from "./invoke-registry.js";
import { TurnNondeterminism } from "./nondeterminism.js";
import { argumentAsShown, pauseHandlers, saveBeforeTurn } from "./pausing.js";
import type { JournalSession } from "./session.js";

type MaybeAsync<E> = E | undefined | Promise<E | undefined>;

/**
 * The hook behind `record`, `replay` and `resume`. It passes each event to the replayer first, and has the recorder
 * write whatever the record did not supply.
 */
export function journalHook(name: string, session: JournalSession, options: JournalHookOptions): Hook {
  const registry = new InvokeRegistry(session, options);

  /** Wraps a handler so that a divergence or a failed write aborts the run. It stays synchronous if the handler is. */
  function guarded<Event extends HookEvent | PromptEvent, E>(
    handle: (entry: InvokeEntry, event: Event) => MaybeAsync<E>,
  ) {
    return (event: Event): MaybeAsync<E | { abort: Error }> => {
      const entry = registry.entryOf(event);
      if (!entry) return undefined;
      const abort = (error: unknown) => ({ abort: toError(error) });
      const check = (effects: E | undefined) => {
        const failure = entry.writer?.failure ?? entry.running.tree.memoryError;
        return failure ? abort(failure) : effects;
      };
      try {
        const result = handle(entry, event);
        return result instanceof Promise ? result.then(check, abort) : check(result);
      } catch (error) {
        return abort(error);
      }
    };
  }

  const stored = (entry: InvokeEntry | undefined) => (options.awaitsWrites ? entry?.writer?.flush() : undefined);

  const hook: Hook = {
    name,
    // Runs before other hooks, so that it records raw replies and results and supplies them before any edit.
    phase: "record",
    isJournal: true,
    wholeTree: true,
    setup: ({ invokeId }) => registry.setup(invokeId),
    teardown: (run) => registry.teardown(run),
    invokeEnter: (event) => registry.enter(event),
    invokeSend: guarded(({ running }, event: HookEvent<"invokeSend">) => {
      // Later hooks may have changed the inputs that were proposed.
      return void Object.assign(running, { inputs: event.inputs, scope: event.scope });
    }),
    onPrompt: guarded((entry, event: PromptEvent) =>
      event.parts
        ? registry.reserveRecord(entry, event, event.parts)
        : entry.replayer && observationAsRecorded(entry.replayer.cursor(entry.running), event),
    ),
    queryEnter: guarded<HookEvent<"queryEnter">, Effects<"queryEnter">>((entry, event) => {
      const { running, replayer, recorder } = entry;
      if (event.side) return undefined;
      const asRecorded = () => ({
        inputWindow: replayer?.inputWindowIn(running, event.turn),
        view: currentWordingView(running, event.turn),
      });
      if (event.attempt > 0) return asRecorded();
      Object.assign(running, { turn: event.turn, transcript: event.transcript });
      if (!running.transcriptOpening) {
        running.accounts = running.entered.budgets;
        return registry.open(entry, event).then(async (callIdSeed) => {
          running.currentOpening = undefined;
          if (options.pauses) await saveBeforeTurn(entry, event, options.base);
          return { callIdSeed, view: currentWordingView(running, 0) };
        });
      }
      replayer?.checkObservation(running);
      recorder?.writeObservation();
      running.execComplete = running.execExit = running.endedAsRecorded = undefined;
      return (
        (options.pauses ? saveBeforeTurn(entry, event, options.base)?.then(asRecorded) : undefined) ?? asRecorded()
      );
    }),
    querySend: guarded((entry, event: HookEvent<"querySend">) => querySend(entry, event, options)),
    queryExit(event) {
      const entry = registry.entryOf(event);
      // A failed attempt stays live, because a long wait and a retry may follow.
      if (event.result) entry?.running.tree.stallDetector.liveCalls.delete(entry.running);
      entry?.recorder?.replied(event);
      return stored(entry);
    },
    execEnter: guarded(({ running, replayer }, event: HookEvent<"execEnter">) => {
      const chance = TurnNondeterminism.of(event);
      const replay = replayer && startTurnReplay(replayer.cursor(running), event.turn);
      chance.replay ??= replay;
      chance.stallDetectors.add(running.tree.stallDetector);
      return { wrapChance: (inner) => chance.around(inner) } satisfies Effects<"execEnter">;
    }),
    execSend: guarded(({ running, replayer, recorder }, event: HookEvent<"execSend">) => {
      recorder?.exec(event);
      return { abort: replayer?.recordedFailureIn(running, event.turn) };
    }),
    onFile(event) {
      const entry = registry.entryOf(event);
      if (!entry) return undefined;
      const { running, replayer, writer } = entry;
      return abortOnError(() => onFile({ running, writer, cursor: replayer?.cursor(running) }, event));
    },
    execComplete: guarded(({ running, replayer }, event: HookEvent<"execComplete">) => {
      running.execComplete = event;
      replayer?.checkStop(running, event);
      const { restoredTurn } = running.tree;
      if (!restoredTurn) return undefined;
      if (replayer?.cursor(running).turn(event.turn)?.hasUnreplayed) restoredTurn.change();
      const hides = running.entered.capabilities?.hidesProperties;
      if (!restoredTurn.hasChanged) return undefined;
      // A child could do nothing more, so it ends, and the root's model is told.
      return running.parent ? { abort: restoredTurn.change() } : restoredTurn.outcome(event, hides);
    }),
    execExit(event) {
      const entry = registry.entryOf(event);
      TurnNondeterminism.end(event.invokeId);
      entry?.recorder?.finish(event);
      if (entry) Object.assign(entry.running, { lastEndedTurn: event.turn, execExit: event });
    },
    callSend: guarded(callSend),
    callComplete: guarded((entry, event: HookEvent<"callComplete">) => {
      entry.recorder?.result(event, options.base !== undefined);
      return stored(entry)?.then(() => undefined);
    }),
    callExit(event) {
      const entry = registry.entryOf(event);
      entry?.running.tree.stallDetector.liveCalls.delete(event.invokeId + event.callId);
      entry?.recorder?.callEnded(event);
    },
    invokeComplete: guarded(({ running, replayer, recorder }, event: HookEvent<"invokeComplete">) => {
      replayer?.complete(running, event);
      return void recorder?.complete(event);
    }),
    invokeExit: (event) => registry.exit(event),
  };
  if (!options.pauses) return hook;
  return withRecordedTurns({ ...hook, ...pauseHandlers(registry) }, (invokeId) => registry.earlierTurnsOf(invokeId));
}

/** Turns an error thrown by a file handler or its `onResult`, such as a divergence, into an abort of the run. */
function abortOnError(handle: () => FileEffects | undefined): FileEffects | undefined {
  try {
    const { onResult, ...effects } = handle() ?? {};
    return {
      ...effects,
      onResult: onResult && ((result) => ({ abort: abortOnError(() => onResult(result) ?? {})?.abort })),
    };
  } catch (error) {
    return { abort: toError(error) };
  }
}

async function querySend(
  { running, replayer, recorder }: InvokeEntry,
  event: HookEvent<"querySend">,
  { awaitsWrites }: JournalHookOptions,
) {
  const { restoredTurn } = running.tree;
  if (running.parent && restoredTurn?.hasChanged) throw restoredTurn.change();
  if (!event.side) running.editedTranscript = event.transcript;
  const side = event.side ? event.transcript.map(storeMessage) : undefined;
  const identity = {
    side,
    edit: side ? undefined : patchOf(event.transcript, running.transcript),
    wording: event.wording,
  };
  const replayed = replayer && (await replayQuery(replayer.cursor(running), event, identity));
  if (replayed || event.signal.aborted) return replayed;
  running.tree.stallDetector.liveCalls.add(running);
  return recorder?.query(event, identity, awaitsWrites);
}

function callSend(
  { running, replayer, recorder }: InvokeEntry,
  event: HookEvent<"callSend">,
): MaybeAsync<Effects<"callSend">> {
  // A hook may call a tool before the invoke has a record. Such a call is not recorded, and is repeated on a resume.
  if (!running.transcriptOpening) return undefined;
  const argument = storeValue(event.argument);
  const cursor = replayer?.cursor(running);
  const call = cursor && takeRecordedCall(cursor, event, argument);
  const proceed = (): Effects<"callSend"> | undefined => {
    if (event.signal.aborted) return undefined;
    const supply = cursor && call && suppliedResult(cursor, event, call);
    if (supply && call?.outcome !== "unfinished") return { supply };
    running.tree.stallDetector.liveCalls.add(event.invokeId + event.callId);
    const shown = call?.started ? undefined : argumentAsShown(running, event);
    if (!shown || shown.supply) return { ...recorder?.call(event, argument, call), supply: supply ?? shown?.supply };
    const restored = { ...event, signal: event.signal, argument: shown.argument };
    return { ...recorder?.call(restored, storeValue(shown.argument), call), argument: shown.argument };
  };
  const refuseIfChanged = (error: Error): Effects<"callSend"> => {
    if (error instanceof TurnChangedError) return { supply: { kind: "throw", error } };
    throw error;
  };
  return (cursor && holdCall(cursor, event, { call, argument }))?.then(proceed, refuseIfChanged) ?? proceed();
}

import type { Effects, FileEffects, Hook, HookEvent, PromptEvent } from "../../core/hook.js";
import { accountsOn } from "../../hooks/budget/account.js";
import { toError } from "../../values/errors.js";
import { patchOf, storeMessage } from "../patch.js";
import { storeValue } from "../stored-values.js";
import { TurnChance } from "./chance.js";
import { onFile } from "./files.js";
import { leadIn } from "./lead.js";
import { inTodaysWords, observationAsRecorded } from "./recorded-wording.js";
import { Roster, type RosterOptions, type Seat } from "./roster.js";
import { findCall, holdCall, resultOf, serveQuery } from "./serve.js";
import type { JournalSession } from "./session.js";

type Answer<E> = E | undefined | Promise<E | undefined>;

/** The hook behind `record`, `replay` and `resume`: it follows what its session reads, and writes what is new. */
export function journalHook(name: string, session: JournalSession, options: RosterOptions): Hook {
  const roster = new Roster(session, options);

  /** A failed write or a divergence ends the run with that error. It waits only if the handler does. */
  function acting<Event extends HookEvent | PromptEvent, E>(handle: (seat: Seat, event: Event) => Answer<E>) {
    return (event: Event): Answer<E | { abort: Error }> => {
      const seat = roster.seatOf(event);
      if (!seat) return undefined;
      const stop = (error: unknown) => ({ abort: toError(error) });
      const check = (effects: E | undefined) => {
        const failure = seat.writer?.failure ?? seat.running.tree.tooLarge;
        return failure ? stop(failure) : effects;
      };
      try {
        const answer = handle(seat, event);
        return answer instanceof Promise ? answer.then(check, stop) : check(answer);
      } catch (error) {
        return stop(error);
      }
    };
  }

  return {
    name,
    first: true,
    wholeTree: true,
    setup: ({ invokeId }) => roster.setup(invokeId),
    teardown: (run) => roster.teardown(run),
    invokeEnter: (event) => roster.enter(event),
    invokeSend: acting(({ running }, event: HookEvent<"invokeSend">) => {
      // Later hooks may have changed the inputs that were proposed.
      Object.assign(running, { inputs: event.inputs, scope: event.scope });
      return undefined;
    }),
    onPrompt: acting((seat, event: PromptEvent) =>
      event.parts
        ? roster.prompted(seat, event, event.parts)
        : seat.player && observationAsRecorded(seat.player.follower(seat.running), event),
    ),
    queryEnter: acting<HookEvent<"queryEnter">, Effects<"queryEnter">>((seat, event) => {
      const { running, player, recorder } = seat;
      if (event.side) return undefined;
      const asRecorded = () => ({
        inputWindow: player?.inputWindowIn(running, event.turn),
        view: inTodaysWords(running, event.turn),
      });
      if (event.attempt > 0) return asRecorded();
      Object.assign(running, { turn: event.turn, transcript: event.transcript });
      if (event.turn === 0) {
        running.accounts = accountsOn(event);
        return roster.open(seat, event).then((callIdSeed) => {
          running.prompted = undefined;
          return { callIdSeed, view: inTodaysWords(running, 0) };
        });
      }
      player?.observe(running);
      recorder?.observe();
      running.ran = running.exit = running.endedAsRecorded = undefined;
      return asRecorded();
    }),
    querySend: acting(querySend),
    queryExit(event) {
      const seat = roster.seatOf(event);
      // An attempt that failed may be followed by a long wait and another.
      if (event.result) seat?.running.tree.watch.live.delete(seat.running);
      seat?.recorder?.replied(event);
    },
    execEnter: acting(({ running, player }, event: HookEvent<"execEnter">) => {
      const chance = TurnChance.of(event);
      const lead = player && leadIn(player.follower(running), event.turn);
      chance.lead ??= lead;
      return { wrapChance: (inner) => chance.around(inner) } satisfies Effects<"execEnter">;
    }),
    execSend: acting(({ running, player, recorder }, event: HookEvent<"execSend">) => {
      recorder?.exec(event);
      return { abort: player?.failureIn(running, event.turn) };
    }),
    onFile(event) {
      const seat = roster.seatOf(event);
      if (!seat) return undefined;
      const { running, player, writer } = seat;
      return aborting(() => onFile({ running, writer, follower: player?.follower(running) }, event));
    },
    execComplete: acting(({ running }, event: HookEvent<"execComplete">) => {
      running.ran = event;
      return undefined;
    }),
    execExit(event) {
      const seat = roster.seatOf(event);
      TurnChance.end(event.invokeId);
      seat?.recorder?.finish(event);
      if (seat) Object.assign(seat.running, { closed: event.turn, exit: event });
    },
    callSend: acting(callSend),
    callComplete: acting(({ recorder }, event: HookEvent<"callComplete">) => void recorder?.result(event)),
    callExit(event) {
      const seat = roster.seatOf(event);
      seat?.running.tree.watch.live.delete(event.invokeId + event.callId);
      seat?.recorder?.callEnded(event);
    },
    invokeComplete: acting(({ running, player, recorder }, event: HookEvent<"invokeComplete">) => {
      player?.complete(running, event);
      return void recorder?.complete(event);
    }),
    invokeExit: (event) => roster.exit(event),
  };
}

/** A divergence or a damaged record ends the run with that error. */
function aborting(handle: () => FileEffects | undefined): FileEffects | undefined {
  try {
    const { onResult, ...effects } = handle() ?? {};
    return {
      ...effects,
      onResult: onResult && ((result) => ({ abort: aborting(() => onResult(result) ?? {})?.abort })),
    };
  } catch (error) {
    return { abort: toError(error) };
  }
}

async function querySend({ running, player, recorder }: Seat, event: HookEvent<"querySend">) {
  const side = event.side ? event.transcript.map(storeMessage) : undefined;
  const question = {
    side,
    edit: side ? undefined : patchOf(event.transcript, running.transcript),
    wording: event.wording,
  };
  const served = player && (await serveQuery(player.follower(running), event, question));
  if (served || event.signal.aborted) return served;
  running.tree.watch.live.add(running);
  return recorder?.query(event, question);
}

function callSend({ running, player, recorder }: Seat, event: HookEvent<"callSend">): Answer<Effects<"callSend">> {
  // A hook may call a tool before the invoke has a place in the journal, and then does so again on a resume.
  if (!running.opening) return undefined;
  const argument = storeValue(event.argument);
  const follower = player?.follower(running);
  const call = follower && findCall(follower, event, argument);
  const proceed = (): Effects<"callSend"> | undefined => {
    if (event.signal.aborted) return undefined;
    const supply = follower && call && resultOf(follower, event, call);
    if (supply && call?.outcome !== "unfinished") return { supply };
    running.tree.watch.live.add(event.invokeId + event.callId);
    return { ...recorder?.call(event, argument, call), supply };
  };
  return (follower && holdCall(follower, event, { call, argument }))?.then(proceed) ?? proceed();
}

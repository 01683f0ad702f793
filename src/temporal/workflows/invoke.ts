import { CancellationScope, condition, scheduleActivity } from "@temporalio/workflow";
import { CANCELLED, clusterFailure } from "../endings.js";
import type { Ask, Ending, Outcome, Shift, ShiftEnd, Task } from "../messages.js";
import { Desk } from "./desk.js";
import { type Carried, Family } from "./family.js";

const MAX_LOSSES = 8;

interface Resumed {
  readonly asks: readonly Ask[];
  /** The invoke has nothing to do until a child ends or an answer comes. */
  readonly asleep: boolean;
}

/** One invoke. Activities run it in shifts, each repeating the journal and going on from its end. */
export function jazInvoke(task: Task, carried?: Carried, resumed?: Resumed): Promise<Ending> {
  let desk: Desk | undefined;
  const setting = {
    ...task,
    asks: () => [...(desk?.asks.values() ?? [])],
    onEnd: (id: string, outcome: Outcome) => void desk?.news.push({ id, outcome }),
  };
  return Family.run(setting, carried, async (family) => {
    desk = new Desk(family, resumed?.asks ?? []);
    const outcome = await runShifts(task, { family, desk, asleep: resumed?.asleep === true });
    desk.asks.clear();
    return family.close(outcome);
  });
}

async function runShifts(task: Task, { family, desk, asleep }: { family: Family; desk: Desk; asleep: boolean }) {
  let heard = asleep ? 0 : -1;
  const awake = () => desk.news.length > heard;
  for (let losses = 0; ; ) {
    await condition(() => awake() || family.cancelled || family.isLong);
    if (family.isLong)
      await family.renew((carry) => [task, carry, { asks: [...desk.asks.values()], asleep: !awake() }]);
    await family.logbook.shorten();
    if (family.cancelled) return CANCELLED;

    desk.news = [];
    const shift = { task, epoch: desk.nextEpoch(), log: family.logbook.log };
    // Code that computes for long stops the heartbeats, and would do so again on the next worker.
    const end = await runShift(shift, family, task.job.failoverMs * 2 ** Math.max(0, losses - 3));
    losses = !(end instanceof Error) ? 0 : desk.hasPosts ? 1 : losses + 1;
    desk.nextEpoch();
    if (end instanceof Error) {
      const reason = (end.cause as Error | undefined)?.message ?? end.message;
      if (losses >= MAX_LOSSES)
        return clusterFailure(`${losses} workers in a row got no further with this invoke: ${reason}`);
      heard = -1;
      await condition(() => family.cancelled, 100 * 2 ** losses);
      continue;
    }
    if (end.lines) family.logbook.add({ lines: end.lines });
    if (end.outcome) return end.outcome;
    heard = end.heard ?? -1;
  }
}

async function runShift(shift: Shift, family: Family, heartbeatTimeout: number): Promise<ShiftEnd | Error> {
  const scope = new CancellationScope();
  const schedule = (): Promise<ShiftEnd> =>
    scheduleActivity("runShift", [shift], {
      startToCloseTimeout: "3650 days",
      heartbeatTimeout,
      // Temporal's own retry would be given the log as it was at first.
      retry: { maximumAttempts: 1 },
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      allowEagerDispatch: false,
    });
  let end: ShiftEnd | Error | undefined;
  const keep = (result: ShiftEnd | Error) => {
    end = result;
  };
  scope.run(schedule).then(keep, keep);
  await condition(() => end !== undefined || family.cancelled);
  if (!end) scope.cancel();
  await condition(() => end !== undefined);
  return end as ShiftEnd | Error;
}

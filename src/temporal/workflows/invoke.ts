import { CancellationScope, condition, scheduleActivity } from "@temporalio/workflow";
import type {
  ActivityInput,
  ActivityResult,
  InvokeOutcome,
  InvokeTask,
  PendingApproval,
  WorkflowResult,
} from "../messages.js";
import { CANCELLED, clusterFailure } from "../workflow-results.js";
import { UpdateHandlers } from "./update-handlers.js";
import { type CarriedState, WorkflowState } from "./workflow-state.js";

const MAX_FAILURES = 8;

/** What `jazInvoke` passes on, besides `CarriedState`, when it continues as new. It is stored in the history. */
interface WaitState {
  readonly asks: readonly PendingApproval[];
  /** The invoke is suspended until a child ends or an approval is answered. */
  readonly asleep: boolean;
}

/** Runs one invoke as a series of activities. Each replays the journal and continues from its end. */
export function jazInvoke(task: InvokeTask, carried?: CarriedState, resumed?: WaitState): Promise<WorkflowResult> {
  let handlers: UpdateHandlers | undefined;
  const setup = {
    ...task,
    approvals: () => [...(handlers?.approvals.values() ?? [])],
    onChildEnd: (id: string, outcome: InvokeOutcome) => void handlers?.notifications.push({ id, outcome }),
  };
  return WorkflowState.run(setup, carried, async (state) => {
    handlers = new UpdateHandlers(state, resumed?.asks ?? []);
    const outcome = await runActivities(task, { state, handlers, asleep: resumed?.asleep === true });
    handlers.approvals.clear();
    return state.close(outcome);
  });
}

async function runActivities(
  task: InvokeTask,
  { state, handlers, asleep }: { state: WorkflowState; handlers: UpdateHandlers; asleep: boolean },
) {
  // The next activity starts once there are more notifications than this, so -1 means at once.
  let wakeAfterCount = asleep ? 0 : -1;
  const awake = () => handlers.notifications.length > wakeAfterCount;
  for (let failures = 0; ; ) {
    await condition(() => awake() || state.cancelled || state.isHistoryLong);
    if (state.isHistoryLong)
      await state.continueAsNew((carry) => [task, carry, { asks: [...handlers.approvals.values()], asleep: !awake() }]);
    await state.pagedLog.pageOut();
    if (state.cancelled) return CANCELLED;

    handlers.notifications = [];
    const input = { task, epoch: handlers.nextEpoch(), log: state.pagedLog.log };
    // Long synchronous code blocks heartbeats on every worker alike, so repeated failures lengthen the timeout.
    const end = await runActivity(input, state, task.job.failoverMs * 2 ** Math.max(0, failures - 3));
    failures = !(end instanceof Error) ? 0 : handlers.hasPosts ? 1 : failures + 1;
    handlers.nextEpoch();
    if (end instanceof Error) {
      const reason = (end.cause as Error | undefined)?.message ?? end.message;
      if (failures >= MAX_FAILURES)
        return clusterFailure(`${failures} workers in a row got no further with this invoke: ${reason}`);
      wakeAfterCount = -1;
      await condition(() => state.cancelled, 100 * 2 ** failures);
      continue;
    }
    if (end.lines) state.pagedLog.add({ lines: end.lines });
    if (end.outcome) return end.outcome;
    // An activity that suspends its invoke returns how many notifications it `heard`. One that hands over does not.
    wakeAfterCount = end.heard ?? -1;
  }
}

async function runActivity(
  input: ActivityInput,
  state: WorkflowState,
  heartbeatTimeout: number,
): Promise<ActivityResult | Error> {
  const scope = new CancellationScope();
  // `runShift` is the stored name of the activity that `InvokeActivity` implements.
  const schedule = (): Promise<ActivityResult> =>
    scheduleActivity("runShift", [input], {
      startToCloseTimeout: "3650 days",
      heartbeatTimeout,
      // Temporal's own retry would reuse the original argument, whose log is out of date.
      retry: { maximumAttempts: 1 },
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      allowEagerDispatch: false,
    });
  let end: ActivityResult | Error | undefined;
  const onSettled = (result: ActivityResult | Error) => {
    end = result;
  };
  scope.run(schedule).then(onSettled, onSettled);
  await condition(() => end !== undefined || state.cancelled);
  if (!end) scope.cancel();
  await condition(() => end !== undefined);
  return end as ActivityResult | Error;
}

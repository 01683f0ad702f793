import { proxyLocalActivities, sleep } from "@temporalio/workflow";
import type { LocalActivities } from "../messages.js";

/** Local activities have slots of their own, so these never queue behind agents. */
export const localActivities = proxyLocalActivities({
  startToCloseTimeout: "1 minute",
  retry: { maximumInterval: "1 minute" },
}) as unknown as LocalActivities;

/** Long enough for a client to store a job's inputs before it starts the job. */
const MIN_POLL_MS = 10 * 60_000;
const MAX_POLL_MS = 24 * 3_600_000;

/** Resolves some time after the job has closed, in whatever way it did. */
export async function waitForJobToClose(jobId: string): Promise<void> {
  for (let waitMs = MIN_POLL_MS; ; waitMs = Math.min(2 * waitMs, MAX_POLL_MS)) {
    await sleep(waitMs);
    if ((await localActivities.closedAmong([jobId])).length > 0) return;
  }
}

import { waitForJobToClose } from "./local-activities.js";

/**
 * Stores data: readers fetch the arguments after `jobId` from this workflow's history. Temporal deletes a closed
 * workflow once the namespace's retention has passed, so this one stays open for as long as the job runs.
 */
export async function jazKeep(jobId: string): Promise<void> {
  await waitForJobToClose(jobId);
}

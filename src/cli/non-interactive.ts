import { JazError } from "../values/errors.js";
import { mayHaveSpent } from "./meter.js";
import { EXIT, exitCodeOf, note, reportError, usageText } from "./report.js";
import type { CliRunner } from "./runner.js";
import { prepareModel } from "./setup/local-model.js";

/** Runs a script or `-c` prompt until it ends or fails, prints what it cost, and returns the exit code. */
export async function runNonInteractive(runner: CliRunner, work: (signal: AbortSignal) => Promise<number>) {
  const controller = new AbortController();
  const { signal } = controller;
  let interrupted = false;
  // The first signal lets the run's hooks finish. It removes this listener, so a second signal kills the process.
  const interrupt = () => {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    interrupted = true;
    controller.abort(new JazError("The run was interrupted."));
  };
  const fail = (error: unknown) => controller.abort(error ?? new JazError("A promise was rejected with no reason."));
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt).on("uncaughtException", fail).on("unhandledRejection", fail);
  process.once("beforeExit", () => fail(new JazError("The code awaits a promise that nothing is left to settle.")));

  const started = Date.now();
  try {
    if (!runner.flags.replay) await prepareModel(runner.choice?.id, signal);
    return await work(signal);
  } catch (error) {
    reportError(signal.aborted ? signal.reason : error);
    return signal.aborted || mayHaveSpent(runner.meter.usage) ? EXIT.failed : exitCodeOf(error);
  } finally {
    await runner.close();
    if (mayHaveSpent(runner.meter.usage)) note(usageText(runner.meter.usage, Date.now() - started));
    const journal = runner.flags.record ?? runner.flags.resume;
    if (interrupted && journal) note(`To go on, run the same command with --resume ${journal}.`);
  }
}

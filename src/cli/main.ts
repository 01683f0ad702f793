#!/usr/bin/env node
import { runCommand } from "./commands.js";
import { exitCodeOf, flushAndExit, installStreamHandlers, reportError } from "./report.js";

installStreamHandlers();
await flushAndExit(
  await runCommand(process.argv).catch((error: unknown) => {
    reportError(error);
    return exitCodeOf(error);
  }),
);

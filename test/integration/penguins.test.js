import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { modelServer } from "../support/model-server.js";
import { rewordedRelease } from "../trace/releases.js";
import { newPath } from "../trace/support.js";

const start = (env, cwd) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", "examples/penguins/main.ts"], {
    cwd,
    env: { PATH: process.env.PATH, JAZ_CONFIG_DIR: "no-such-folder", ...env },
  });

test("with no model, the example says that it plays back, and the recorded code computes the answer", async () => {
  const { stdout } = await start({});
  expect(stdout).toMatch(/^Playing back.*\nJAZ_MODEL/);
  expect(stdout.split("\n").length).toBeLessThan(35);
  expect(stdout).toMatch(
    /\nAdelie: Body Mass \(g\), d = 2.17\n.*\nChinstrap: Beak Depth.*\nGentoo: Body Mass.*\(91\.6%\)\.\n$/s,
  );
});

test("the recording outlives a change of the prompt's wording", async () => {
  const later = rewordedRelease(newPath("later"));
  cpSync("examples/penguins", `${later}/examples/penguins`, { recursive: true });
  expect((await start({}, later)).stdout).toMatch(/\nAdelie: Body Mass \(g\), d = 2.17\n/);
});

test("with a model, the example asks it", async () => {
  const reply = 'return [{ species: "All", measurement: "rows", effectSize: penguins.length, fieldNote: "" }]';
  const { baseUrl } = await modelServer([reply]);
  const { stdout } = await start({ JAZ_MODEL: "openai/test", JAZ_BASE_URL: baseUrl });
  expect(stdout).toMatch(/^Asking openai\/test.*All: rows, d = 344.00/s);
});

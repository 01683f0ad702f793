import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { modelServer } from "../support/model-server.js";

function start(example, env = {}) {
  const main = fileURLToPath(new URL(`../../examples/${example}/main.ts`, import.meta.url));
  const options = { env: { ...process.env, PORT: "0", ...env }, stdio: ["ignore", "pipe", "inherit"] };
  const child = spawn(process.execPath, ["--import", "tsx", main], options);
  onTestFinished(() => child.kill());
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    output += chunk;
  });
  return { output: () => output, closed: once(child, "close") };
}

async function streamingServer(env) {
  const { output } = start("streaming-server", env);
  await expect.poll(output).toMatch(/Open http.*\n/);
  const origin = /http\S+/.exec(output())[0];
  const ask = (body, options) =>
    fetch(`${origin}/ask`, { method: "POST", headers: { "content-type": "application/json" }, body, ...options });
  return { output, origin, ask };
}

test("fix-a-test turns a failing test into a passing one", async () => {
  const { output, closed } = start("fix-a-test");
  expect(await closed).toEqual([0, null]);
  expect(output()).toMatch(
    /^Scripted replies.*\nBefore: the tests fail\n.*replace "price.mjs".*After: the tests pass\n$/s,
  );
});

test("streaming-server streams a run, and refuses what is not a task", async () => {
  const { output, origin, ask } = await streamingServer();
  expect(output()).toMatch(/^Scripted replies/);
  expect(await (await fetch(origin)).text()).toContain("<form>");
  for (const body of ["{", "null", JSON.stringify({ task: "x".repeat(20_000) })]) {
    expect((await ask(body)).status).toBe(400);
  }
  const events = (await (await ask('{ "task": "Who?" }')).text()).trim().split("\n").map(JSON.parse);
  expect(events.filter(({ type }) => type === "text").length).toBeGreaterThan(10);
  expect(events.at(-1)).toEqual({ type: "result", value: expect.stringMatching(/^The \w+ sold the most/) });
});

test("streaming-server hangs up on the model when its client leaves", async () => {
  const provider = await modelServer([{ text: "return 'never finished'", cut: "hang" }]);
  const { output, ask } = await streamingServer({ JAZ_MODEL: "openai/test", JAZ_BASE_URL: provider.baseUrl });
  expect(output()).toMatch(/^Model: openai\/test/);
  const { body } = await ask('{ "task": "Who?" }');
  let received = "";
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    received += text;
    if (received.includes('"type":"text"')) break;
  }
  await provider.requests[0].closed;
  await expect.poll(output).toContain("A run was cancelled.");
});

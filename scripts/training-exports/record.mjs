// Records rollouts from check.py's server, and writes each export. Run as: node record.mjs BASE_URL FOLDER
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { model } from "jaz-ts/models";
import { rollouts, toPieces, toSkyRl, toTextSamples, writeJsonLines } from "jaz-ts/training";

const [baseUrl, folder] = process.argv.slice(2);
const policy = model("openai/policy", { baseUrl, stream: false });
const recorder = rollouts();

async function attempt(group, reward, run) {
  const episode = recorder.episode({ group });
  await run({ model: policy, hooks: [episode] });
  recorder.label(episode, { reward });
}

const forgetful = {
  name: "forgetful",
  queryEnter: ({ transcript, opening }) => ({ transcript: transcript.slice(0, opening) }),
};

// In the order of ATTEMPTS in check.py, which has the replies.
await attempt("sum", 1, (options) => invoke({ task: "Add 1 and 2" }, options));
await attempt("greet", 0.75, async (options) => {
  const chat = conversation({}, options);
  await chat.send("Greet me");
  await chat.send("Now in French");
  await chat.close();
});
await attempt("sum", 0, (options) => invoke({ task: "Add 1 and 2" }, options));
await attempt("greet", 0.25, ({ model, hooks }) =>
  invoke({ task: "Greet me" }, { model, hooks: [...hooks, forgetful] }),
);

await writeJsonLines(join(folder, "text.jsonl"), recorder.rollouts.flatMap(toTextSamples));
await writeJsonLines(join(folder, "tokens.jsonl"), recorder.rollouts.flatMap(toPieces));
await writeFile(join(folder, "skyrl.json"), JSON.stringify(toSkyRl(recorder.rollouts)));

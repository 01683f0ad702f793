// Has JAZ_MODEL answer the questions in recorded.json anew. Run with: npx tsx examples/chat/record.ts
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Hook } from "jaz-ts";
import { PausedError } from "jaz-ts/conversation";
import { Answer } from "./api.js";
import { openAssistant } from "./assistant.js";
import type { Recording } from "./recorded.js";

const file = new URL("recorded.json", import.meta.url);
const recordings: Recording[] = JSON.parse(readFileSync(file, "utf8"));
const folder = mkdtempSync(join(tmpdir(), "jaz-chat-"));

let replies: string[] = [];
const recorder: Hook = {
  name: "recorder",
  queryExit: ({ sent, result }) => void (sent && result && replies.push(result.text)),
};
const { chat } = openAssistant("ann", { folder, calls: 40, hooks: [recorder] });

/** The code that asks for a refund also reports its success, so only a refusal needs a further reply. */
function refuseAll(error: unknown): Promise<unknown> {
  if (!(error instanceof PausedError)) throw error;
  return chat.answer(Object.fromEntries(error.calls.map(({ callId }) => [callId, false]))).result.catch(refuseAll);
}

for (const recording of recordings) {
  // A question that follows no other must not depend on earlier variables.
  if (!recording.follows) await chat.delete();
  replies = recording.replies = [];
  console.log(recording.question, await chat.send(recording.question, { returns: Answer }).catch(refuseAll));
}
await chat.close();
writeFileSync(file, `${JSON.stringify(recordings, undefined, 2)}\n`);
rmSync(folder, { recursive: true });

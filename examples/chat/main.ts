// A chat over a SQLite database. Start it with: npm run chat
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { buildSync } from "esbuild";
import { Hono } from "hono";
import { chatResponse, toUIMessages } from "jaz-ts/ai";
import { Answer, type PageState, USERS } from "./api.js";
import { openAssistant } from "./assistant.js";
import { NotRecordedError, recordedModel, recordedQuestions } from "./recorded.js";

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const { JAZ_MODEL, PORT = "3000", CHAT_DATA = beside("data"), CHAT_CALLS = "100" } = process.env;

// Left unset, the model comes from JAZ_MODEL.
const settings = { folder: CHAT_DATA, calls: Number(CHAT_CALLS), model: JAZ_MODEL ? undefined : recordedModel };
const assistants = new Map<string, ReturnType<typeof openAssistant>>(
  USERS.map((user) => [user, openAssistant(user, settings)]),
);

function onError(error: Error): string | undefined {
  if (error instanceof NotRecordedError) return error.message;
  console.error(`${error.name}: ${error.message}`);
  return undefined;
}

const app = new Hono<{ Variables: { assistant: ReturnType<typeof openAssistant> } }>();

// Another site could otherwise point its own name at this address, and spend your key.
app.use(async (c, next) => (/^(127\.0\.0\.1|localhost)$/.test(new URL(c.req.url).hostname) ? next() : c.text("", 403)));

// A real product takes the user from its login, never from the address.
app.use("/api/:user", async (c, next) => {
  const assistant = assistants.get(c.req.param("user"));
  if (!assistant) return c.text("There is no such user.", 404);
  c.set("assistant", assistant);
  return next();
});

app.post("/api/:user", (c) => chatResponse(c.var.assistant.chat, c.req.raw, { returns: Answer, onError }));

app.get("/api/:user", async (c) => {
  const { chat, budget } = c.var.assistant;
  const state: PageState = {
    model: JAZ_MODEL || undefined,
    questions: recordedQuestions(await chat.messages()),
    messages: await toUIMessages(chat),
    budget: { used: (await budget.readSpent()).calls, calls: settings.calls },
  };
  return c.body(JSON.stringify(state), 200, { "content-type": "application/json" });
});

app.delete("/api/:user", async (c) => {
  await c.var.assistant.chat.delete();
  return c.body(null, 204);
});

const bundle = buildSync({ entryPoints: [beside("page/main.tsx")], bundle: true, minify: true, write: false });
const file = (type: string) => ({ "content-type": `text/${type}; charset=utf-8` });
app.get("/", (c) => c.html(readFileSync(beside("page/index.html"), "utf8")));
app.get("/styles.css", (c) => c.body(readFileSync(beside("page/styles.css"), "utf8"), 200, file("css")));
app.get("/main.js", (c) => c.body(bundle.outputFiles[0]?.text ?? "", 200, file("javascript")));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) => {
  console.log(JAZ_MODEL ? `Model: ${JAZ_MODEL}` : "Recorded replies; set JAZ_MODEL to use a model.");
  console.log(`Open http://127.0.0.1:${port}`);
}).on("error", (error) => {
  console.error(`${error.message}. Set PORT to a free port.`);
  process.exit(1);
});

// A chat server on PostgreSQL, which a test kills. Its model is scripted. It logs each model call and payment itself.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { approval, budgetPool } from "jaz-ts/hooks";
import { postgresStore } from "jaz-ts/store";
import pg from "pg";

const [url, port] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: url }).on("error", () => {});
const store = postgresStore(pool, { leaseMs: 2000 });
const pause = () => sleep(Math.random() * 150);

/** A payment that was cut off is made again only if the database lacks it. */
const paying = (n) => `
  try { await pay({ n: ${n} }) } catch (error) {
    if (error.name !== "CallInterruptedError") throw error;
    if (!(await isPaid(${n}))) await pay({ n: ${n}, again: true });
  }`;

function replyTo(messages) {
  const texts = messages.map(({ content }) => content);
  const at = texts.findLastIndex((text) => text.includes("<user_message>"));
  const n = Number([...texts[at].matchAll(/<user_message>\nnumber (\d+)/g)].at(-1)[1]);
  const turn = (texts.length - 1 - at) / 2;
  if (turn === 0) return `globalThis.seen ??= []; seen.push(${n}); function all() { return seen }`;
  if (turn === 1) return paying(n);
  return `if (!(await isPaid(${n}))) await pay({ n: ${n}, turn: ${turn} }); return all()`;
}

function open({ chat, user, usd }) {
  const model = {
    id: "scripted",
    price: { input: 0, output: 10_000 },
    maxOutputTokens: 100,
    async complete({ messages }) {
      await pool.query("insert into model_calls values ($1)", [user]);
      await pause();
      return { text: replyTo(messages), usage: { inputTokens: 0, outputTokens: 100 } };
    },
  };
  const run = ({ n }) =>
    pause()
      .then(() => pool.query("insert into payments values ($1, $2)", [chat, n]))
      .then(pause);
  const isPaid = async (n) =>
    (await pool.query("select from payments where chat = $1 and n = $2", [chat, n])).rowCount > 0;
  const hooks = [budgetPool({ usd, store, key: user }), approval(({ argument }) => argument.n !== 2 || approval.later)];
  return conversation({ pay: tool({ description: "Pays.", run }), isPaid }, { id: chat, store, model, hooks });
}

createServer(async (request, response) => {
  const asked = await json(request);
  const chat = open(asked);
  const running = asked.answers
    ? chat.answer(asked.answers).result
    : chat.send(`number ${asked.n}`, { id: `${asked.n}` });
  const outcome = await running.then(
    (value) => ({ value }),
    ({ name, message, calls }) => ({ error: name, message, calls }),
  );
  await chat.close();
  response.end(JSON.stringify(outcome));
}).listen(Number(port), "127.0.0.1");

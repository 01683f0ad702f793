import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AuthenticationError, ContentFilterError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { cached, pooled } from "../../evals/reuse/models.ts";
import { report } from "../../evals/reuse/report.ts";
import { evaluate, OutageError } from "../../evals/reuse/run.ts";
import { faultIn, instancesOf, MAX_INSTANCES } from "../../evals/reuse/stream.ts";
import { STREAMS } from "../../evals/reuse/streams/index.ts";
import { scratchFolder } from "../support/loopback.js";
import { modelServer } from "../support/model-server.js";

/** Scripted code for each stream that has a rule, written from the text of its task. */
const SOLUTIONS = {
  "invoice-total": `
    const byRate = new Map();
    for (const { quantity, unitPriceCents, discountPercent, vatPercent } of lines) {
      const net = Math.floor((quantity * unitPriceCents * (100 - discountPercent) + 50) / 100);
      byRate.set(vatPercent, (byRate.get(vatPercent) ?? 0) + net);
    }
    let netCents = 0, vatCents = 0;
    for (const [rate, net] of byRate) { netCents += net; vatCents += Math.floor((net * rate + 50) / 100); }
    return { netCents, vatCents, grossCents: netCents + vatCents };`,
  "meeting-slot": `
    const at = (time) => Number(time.slice(0, 2)) * 60 + Number(time.slice(3));
    const busy = attendees.flatMap((one) => one.busy);
    const fits = (start) => at(start) >= at(window.from) && at(start) + minutes <= at(window.to) &&
      !busy.some(({ from, to }) => at(from) < at(start) + minutes && at(start) < at(to));
    return [window.from, ...busy.map(({ to }) => to)].sort().find(fits) ?? null;`,
  "warehouse-choice": `
    let rates = await shippingRates({ postcode: order.postcode });
    for (const { sku, quantity } of order.lines) {
      const levels = await stockLevels({ sku });
      rates = rates.filter((rate) => levels.find((level) => level.warehouse === rate.warehouse).units >= quantity);
    }
    return rates.map((rate) => [rate.priceCents, rate.days, rate.warehouse]).sort()[0]?.[2] ?? null;`,
  "payment-reminders": `
    const reminded = [];
    for (const { id, due, totalCents, paidCents, disputed } of invoices) {
      const days = (Date.parse(today) - Date.parse(due)) / 86400000;
      if (days < 7 || paidCents >= totalCents || disputed) continue;
      await sendReminder({ invoiceId: id, level: days < 30 ? "friendly" : "final" });
      reminded.push(id);
    }
    return reminded;`,
  "net-revenue": `
    const euros = (row) => (row.amountUnit === "cents" ? row.amount / 100 : row.amount);
    const net = transactions.reduce((total, row) => total + (row.type === "sale" ? euros(row) : -euros(row)), 0);
    return Math.round(net * 100) / 100;`,
  "account-balance": `
    const total = (rows) => rows.reduce((cents, row) => cents + row.cents, 0);
    return total(bills) - total(payments.filter(({ status }) => status !== "bounced"));`,
};

/** Right for every instance but the changed and the rare ones, on which it does not throw. */
const CARELESS = {
  "net-revenue": SOLUTIONS["net-revenue"].replace("row.amount / 100", "row.amount"),
  "account-balance": SOLUTIONS["account-balance"].replace('status !== "bounced"', "true"),
};

const named = (name) => STREAMS.find((stream) => stream.name === name);
const AsyncFunction = (async () => {}).constructor;

function runCode(code, { inputs, scope }) {
  const variables = { ...inputs, ...scope };
  return new AsyncFunction(...Object.keys(variables), code)(...Object.values(variables));
}

function nearMisses(value) {
  if (typeof value === "number") return [value + 0.01, value - 1, String(value)];
  if (typeof value === "string") return [`${value}.`, null, "negative", "billing"].filter((miss) => miss !== value);
  if (value === null) return ["", "09:00"];
  if (Array.isArray(value)) return [[...value, value[0] ?? "INV-1"], ...(value.length > 1 ? [value.toReversed()] : [])];
  return Object.entries(value).flatMap(([key, part]) => nearMisses(part).map((miss) => ({ ...value, [key]: miss })));
}

describe("the streams", () => {
  test.each(STREAMS)("$name has distinct, small instances that its schema admits, the same each time", (stream) => {
    const texts = () => instancesOf(stream, MAX_INSTANCES).map(({ inputs }) => JSON.stringify(inputs));
    const first = texts();
    expect(new Set(first).size).toBe(MAX_INSTANCES);
    expect(texts()).toEqual(first);
    expect(Math.max(...first.map(({ length }) => length))).toBeLessThan(600);
    for (const { inputs } of instancesOf(stream, 100)) expect(stream.input.parse(inputs)).toEqual(inputs);
  });

  test.each(STREAMS)("$name passes a right answer and fails near misses", async (stream) => {
    for (const instance of instancesOf(stream, 100)) {
      const value = stream.kind === "judgement" ? instance.expected : await runCode(SOLUTIONS[stream.name], instance);
      expect(faultIn(stream, instance, value)).toBeUndefined();
      for (const miss of [undefined, ...nearMisses(value)])
        expect(faultIn(stream, instance, miss)).toBe("wrong answer");
    }
  });

  test("the right value fails if an effect is missing, doubled or of the wrong kind", async () => {
    const [stream, code] = [named("payment-reminders"), SOLUTIONS["payment-reminders"]];
    for (const attempts of [[], [code, code], [code.replace("days < 30", "days >= 30")]]) {
      const instance = instancesOf(stream, 10).find(({ expected }) => expected.length > 0);
      for (const attempt of attempts) await runCode(attempt, instance);
      expect(faultIn(stream, instance, instance.expected)).toBe("wrong effects");
    }
  });

  test.each([
    ["net-revenue", Array.from({ length: 50 }, (_, index) => 50 + index)],
    ["account-balance", [22, 47, 72, 97]],
  ])("a careless program for %s is silently wrong on exactly the changed instances", async (name, changed) => {
    const wrong = [];
    for (const [index, instance] of instancesOf(named(name), 100).entries()) {
      if (faultIn(named(name), instance, await runCode(CARELESS[name], instance))) wrong.push(index);
    }
    expect(wrong).toEqual(changed);
  });

  test.each([
    ["review-sentiment", { negative: /terrible|hate|awful|poor|unreliable|worst|regret|unhappy/, positive: /./ }],
    [
      "support-routing",
      { billing: /charge|invoice|bill/, delivery: /parcel|deliver/, account: /password|account|sign in/, repairs: /./ },
    ],
  ])("keywords pass some instances of %s and fail many", (name, rules) => {
    const passes = instancesOf(named(name), 100).filter(
      ({ inputs, expected }) =>
        Object.keys(rules).find((label) => rules[label].test(inputs.review ?? inputs.message)) === expected,
    );
    expect(passes.length).toBeGreaterThan(40);
    expect(passes.length).toBeLessThan(75);
  });
});

describe("the model", () => {
  const ask = (model, content) => model.complete({ messages: [{ role: "user", content }] });

  test("is paid once for a request, across runs, and again under another id", async () => {
    const [folder, reply] = [scratchFolder(), { text: "return 1", usage: { inputTokens: 9, outputTokens: 2 } }];
    const [model, other] = [scripted(() => reply), scripted(() => reply, { id: "other" })];
    const firstRun = cached(model, folder);
    await Promise.all(["a", "a", "b"].map((content) => ask(firstRun, content)));
    expect(await ask(cached(model, folder), "a")).toEqual(reply);
    await ask(cached(other, folder), "a");
    expect([model.requests.length, other.requests.length]).toEqual([2, 1]);
  });

  test("gives a server one request at a time, and frees it after a failure", async () => {
    const pending = [];
    const server = (name) => scripted(() => new Promise((reply) => pending.push({ name, reply })));
    const pool = pooled(server("first"), server("second"));
    const replies = Promise.allSettled(["a", "b", "c"].map((content) => ask(pool, content)));
    expect(pending.map(({ name }) => name)).toEqual(["first", "second"]);
    pending[1].reply(new Error("down"));
    await expect.poll(() => pending[2]?.name).toBe("second");
    for (const { reply } of pending) reply("done");
    expect((await replies).map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  });
});

const LEARNING = "Decide whether a fixed program can do it";
const USAGE = { inputTokens: 100, outputTokens: 10 };

/** A right reply to a call of any stream, or to a request for a program. That is careless until it sees the change. */
function replyTo(messages) {
  const text = messages[1].content;
  const stream = STREAMS.find(({ task }) => text.includes(task));
  if (!text.includes(LEARNING)) {
    if (stream.kind !== "judgement") return SOLUTIONS[stream.name];
    const isAsked = ({ inputs }) => text.includes(inputs.review ?? inputs.message);
    return `return "${instancesOf(stream, 100).find(isAsked).expected}"`;
  }
  if (stream.kind === "judgement") return 'return "It needs judgement."';
  const code = (!/amountUnit: "cents"|status: "bounced"/.test(text) && CARELESS[stream.name]) || SOLUTIONS[stream.name];
  return `return async ({ ${Object.keys(stream.input.shape)} }) => { ${code} }`;
}

/** The cells of a row of the report, by heading. */
function rowIn(text, name) {
  const rows = text.split("\n").map((line) => line.split("|").map((cell) => cell.trim()));
  const [headings, row] = ["Stream", name].map((first) => rows.find((cells) => cells[1] === first));
  return Object.fromEntries(headings.map((heading, at) => [heading, row[at]]));
}

describe("a run", () => {
  // No call is audited, so the counts are the same every time.
  beforeEach(() => {
    const random = vi.spyOn(Math, "random").mockReturnValue(0.5);
    return () => random.mockRestore();
  });

  const run = (name, instances, model) =>
    evaluate([named(name)], { model, instances, parallel: 2, log() {}, save() {} });
  const rightModel = () => scripted(({ messages }) => ({ text: replyTo(messages), usage: USAGE }));

  test.each(STREAMS)("of $name counts every request, and passes with a scripted model", async ({ name, kind }) => {
    const model = rightModel();
    const results = await run(name, 30, model);
    const [{ withReuse, programs }] = results;
    const calls = model.requests.length - 30;
    const served = programs.reduce((total, program) => total + program.served, 0);
    const learning = model.requests.filter(({ messages }) => messages[1].content.includes(LEARNING));
    expect(calls).toBe(30 - served + learning.length);
    expect(served > 0).toBe(kind !== "judgement");
    expect(withReuse.filter(({ fault }) => fault)).toEqual([]);
    expect(rowIn(report(results), name)).toMatchObject({
      "Model calls": `30 → ${calls}`,
      Tokens: `3,300 → ${(calls * 110).toLocaleString("en-US")}`,
      Passed: "100% → 100%",
      Served: String(served),
      "Served wrong": "0",
      Fallbacks: String(programs.reduce((total, program) => total + program.fallbacks, 0)),
      Programs: String(programs.length),
    });
  });

  test("finds the first call that a new program serves after the data has changed", async () => {
    const results = await run("net-revenue", 30, rightModel());
    const [{ withReuse, programs }] = results;
    const first = withReuse.findIndex(({ servedBy }) => servedBy === programs[1].id);
    expect(withReuse[14].servedBy).toBe(programs[0].id);
    expect(first).toBeGreaterThan(15);
    expect(rowIn(report(results), "net-revenue")["Relearnt after"]).toBe(String(first - 15));
  });

  test("fails a call whose effects happen twice, and one that throws", async () => {
    const code = SOLUTIONS["payment-reminders"];
    const doubled = scripted(() => `const remind = async () => { ${code} }; await remind(); return remind();`);
    const [{ withoutReuse }] = await run("payment-reminders", 1, doubled);
    expect(withoutReuse[0].fault).toBe("wrong effects");
    const filtered = scripted(() => new ContentFilterError("filtered"));
    expect((await run("meeting-slot", 1, filtered))[0].withReuse[0].fault).toBe("threw");
  });

  test("stops, and scores nothing, if the server fails during learning", async () => {
    const model = scripted(({ messages }) =>
      messages[1].content.includes(LEARNING) ? new AuthenticationError("no key") : replyTo(messages),
    );
    await expect(run("invoice-total", 2, model)).rejects.toThrow(OutageError);
  });
});

test("the report counts wrong served answers, and the wait for a program that is new since the change", () => {
  const call = (fields) => ({ modelCalls: 1, tokens: 100, fellBack: false, learnt: [], ...fields });
  const served = (servedBy, fault) => call({ modelCalls: 0, tokens: 0, servedBy, fault });
  const withReuse = [
    call({ modelCalls: 2, tokens: 300, learnt: ["old"] }),
    served("old"),
    served("old", "wrong answer"),
    call({ modelCalls: 2, tokens: 300, fellBack: true, learnt: ["new"] }),
    served("old"),
    served("new"),
  ];
  const withoutReuse = withReuse.map(() => call());
  const text = report([
    { name: "a", changed: [2, 3, 4, 5], kind: "changed", withReuse, withoutReuse },
    { name: "b", changed: [0], kind: "rare", withReuse: [call({ tokens: null })], withoutReuse: [call()] },
    { name: "c", changed: [0], kind: "rare", withReuse: [served("old")], withoutReuse: [call()] },
  ]);
  expect(rowIn(text, "a")).toMatchObject({
    "Model calls": "6 → 4",
    Reduction: "33%",
    Tokens: "600 → 600",
    Ratio: "1.00",
    Passed: "100% → 83%",
    Served: "4",
    "Served wrong": "1",
    Fallbacks: "1",
    Programs: "2",
    "Relearnt after": "3",
  });
  expect(rowIn(text, "b")).toMatchObject({ Tokens: "100 → unknown", Ratio: "unknown", "Relearnt after": "never" });
  expect(rowIn(text, "c")["Relearnt after"]).toBe("not needed");
  expect(rowIn(text, "all")).toMatchObject({ "Model calls": "8 → 5", Passed: "100% → 88%" });
  expect(text).toContain("Reuse won 0 and lost 1 of 8 calls");
});

describe("the command", () => {
  async function command(...flags) {
    const child = spawn(process.execPath, ["--import", "tsx", join("evals", "reuse", "main.ts"), ...flags]);
    onTestFinished(() => child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    for (const name of Object.keys(output)) child[name].on("data", (text) => (output[name] += text));
    const [code] = await once(child, "close");
    return { code, ...output };
  }

  test("shares the work between servers, pays once for what both arms ask, and resumes for free", async () => {
    const servers = await Promise.all([1, 2].map(() => modelServer(({ body }) => replyTo(body.messages))));
    const out = scratchFolder();
    const flags = ["--model", "openai/scripted", "--only", "reminders", "--instances", "4", "--out", out];
    flags.push(...servers.flatMap(({ baseUrl }) => ["--base-url", baseUrl]));
    for (const _ of ["first run", "resumed run"]) {
      const { code, stdout } = await command(...flags);
      expect(code).toBe(0);
      expect(rowIn(stdout, "payment-reminders")).toMatchObject({
        Tokens: "440 → 550",
        Passed: "100% → 100%",
      });
      // One request for each instance, and one to learn. No call is served yet, so none can be audited.
      expect(servers.flatMap(({ requests }) => requests)).toHaveLength(5);
    }
    for (const { requests } of servers) expect(requests[0].body.stream).toBe(true);
    const saved = JSON.parse(readFileSync(join(out, "openai-scripted", "reuse", "payment-reminders-4.json"), "utf8"));
    expect(saved.programs).toMatchObject([{ state: "serving", source: expect.stringContaining("sendReminder") }]);
    expect([saved.withoutReuse.length, saved.withReuse.length]).toEqual([4, 4]);
  }, 120_000);

  test("names the streams if --only fits none", async () => {
    const { code, stderr } = await command("--model", "none/none", "--only", "nothing");
    expect([code, stderr]).toEqual([2, expect.stringContaining("invoice-total, meeting-slot")]);
  }, 120_000);
});

import { setImmediate } from "node:timers/promises";
import { agent } from "jaz-ts/agent";
import { scripted } from "jaz-ts/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";

export const SUM = "invoice.lines.reduce((sum, line) => sum + line.count * line.price, 0)";
export const SUM_PROGRAM = `({ invoice }) => ${SUM}`;

export const isLearning = ({ messages }) => messages[1].content.includes('<variable name="exampleRun"');
export const textOf = ({ messages }) => messages.map(({ content }) => content).join("\n");

/** A scripted model that gives `answer` to calls, and returns each of `programs` in turn when it is asked to learn. */
export function teacher(answer, programs, options) {
  const lessons = [];
  const model = scripted((request) => {
    if (!isLearning(request)) return typeof answer === "function" ? answer(request) : answer;
    lessons.push(request);
    if (typeof programs === "function") return programs(request);
    const list = [programs].flat();
    return `return ${list[Math.min(lessons.length, list.length) - 1]}`;
  }, options);
  return Object.assign(model, { lessons });
}

/** The nth of many different invoices, whose total is 5n + 14. */
export const invoiceOf = (n, more) => ({
  invoice: {
    lines: [
      { count: 5, price: n },
      { count: 2, price: 7 },
    ],
    ...more,
  },
});
export const totalOf = (n) => 5 * n + 14;

export const TOTAL = {
  name: "total",
  task: "Total the invoice",
  input: z.object({ invoice: z.looseObject({}) }),
  returns: z.number(),
  audit: 0,
};

export function totalAgent({ answer = `return ${SUM}`, programs = SUM_PROGRAM, ...options } = {}) {
  const model = teacher(answer, programs);
  const total = agent({ ...TOTAL, model, ...options });
  // So that its warnings do not reach the next test.
  onTestFinished(() => total.idle().then(() => setImmediate()));
  return { total, model };
}

export const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** Makes the calls one after another, each once the learning from the one before is over. */
export async function callEach(fn, calls, options) {
  const results = [];
  for (const inputs of calls) {
    results.push(await fn(inputs, options));
    await fn.idle();
  }
  return results;
}

/** One call to learn from and three trials. */
export const train = (fn, make = invoiceOf, options = undefined) =>
  callEach(
    fn,
    range(1, 4).map((n) => make(n)),
    options,
  );

export const statesOf = async (fn, options) => (await fn.programs(options)).map(({ state }) => state);

/** The process warnings of the running test. */
export function warnings() {
  const [seen, others] = [[], process.listeners("warning")];
  process.removeAllListeners("warning").on("warning", ({ code, message }) => seen.push(`${code}: ${message}`));
  onTestFinished(() => {
    process.removeAllListeners("warning");
    for (const listener of others) process.on("warning", listener);
  });
  return seen;
}

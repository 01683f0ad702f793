// What a call costs when a program serves it: `npm run build && node bench/reuse.mjs`.
// The sides of each comparison alternate, so that a busy machine slows them all.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { invoke, readonly, tool } from "jaz-ts";
import { agent } from "jaz-ts/agent";
import { fileStore } from "jaz-ts/store";
import { z } from "zod";

const folder = mkdtempSync(join(tmpdir(), "jaz-bench-"));
const rate = tool({ description: "Gives a rate", input: z.string(), idempotent: true, run: (name) => name.length / 3 });
const input = z.object({
  invoice: z.object({ currency: z.string(), lines: z.array(z.object({ count: z.number(), price: z.number() })) }),
});
const returns = z.number();

const SUM = "invoice.lines.reduce((sum, line) => sum + (line.count > 0 ? line.count * line.price : 0), 0)";
const WORKLOADS = [
  { name: "10 rows", rows: 10, code: SUM, samples: 2_000 },
  { name: "10 rows and a tool call", rows: 10, code: `${SUM} * (await rate(invoice.currency))`, samples: 2_000 },
  { name: "1,000 rows", rows: 1_000, code: SUM, samples: 200 },
  { name: "100,000 rows", rows: 100_000, code: SUM, samples: 5 },
];

const invoiceOf = (rows, n) => ({
  currency: "USD",
  lines: Array.from({ length: rows }, (_, at) => ({ count: 1 + (at % 5), price: n + at })),
});

async function timed(call) {
  const start = performance.now();
  const value = await call();
  return { ms: performance.now() - start, value };
}

const percentile = (times, share) => times.toSorted((a, b) => a - b)[Math.floor(share * (times.length - 1))];

console.log("| Workload | Served, median | Served, 99th percentile | `invoke` with a reply at once | Ratio |");
console.log("| --- | --- | --- | --- | --- |");
for (const { name, rows, code, samples } of WORKLOADS) {
  const reply = ({ messages }) =>
    messages[1].content.includes('name="exampleRun"') ? `return async ({ invoice }) => ${code}` : `return ${code}`;
  const model = { id: "scripted", complete: async (request) => ({ text: reply(request) }) };
  const options = { model, returns, scope: { rate } };
  const total = agent({ name, task: "Total the invoice", input, audit: 0, store: fileStore(folder), ...options });
  for (let n = 0; n < 4; n++) await total({ invoice: invoiceOf(rows, n) }).then(total.idle);

  const [served, plain] = [[], []];
  for (let n = 4; served.length < samples; n++) {
    const invoice = invoiceOf(rows, n);
    const byProgram = await timed(() => total({ invoice }));
    const byInvoke = await timed(() => invoke({ task: "Total the invoice", invoice: readonly(invoice) }, options));
    if (byProgram.value !== byInvoke.value) throw new Error(`${name}: the answers differ.`);
    served.push(byProgram.ms);
    plain.push(byInvoke.ms);
  }
  await total.idle();
  if (total.stats.reused !== samples) throw new Error(`${name}: only ${total.stats.reused} calls were served.`);
  const times = [percentile(served, 0.5), percentile(served, 0.99), percentile(plain, 0.5)];
  console.log(
    `| ${name} | ${times.map((ms) => `${ms.toFixed(1)} ms`).join(" | ")} | ${(times[0] / times[2]).toFixed(2)} |`,
  );
}
rmSync(folder, { recursive: true });

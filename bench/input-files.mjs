// The longest time for which `readInput` holds up the event loop, by the gaps of a 10 ms timer.
// Usage: node bench/input-files.mjs
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readInput } from "jaz-ts/files";
import { median } from "./runtimes/harness.mjs";

const ROUNDS = 3;
const rows = (count, row) => Array.from({ length: count }, (_, id) => row(id));
const json = (idOf) => `[${rows(600_000, (id) => `{"id":${idOf(id)},"region":"north","amount":${id % 997}.5}`)}]`;

const FILES = {
  "orders.csv": () => `id,region,amount\n${rows(500_000, (id) => `${id},north,${id % 997}.5`).join("\n")}`,
  "not-ascii.txt": () => "Grüße aus Köln. ".repeat(2_500_000),
  "orders.json": () => json((id) => id),
  "long-ids.json": () => json((id) => 10n ** 19n + BigInt(id)),
};

async function longestGap(path) {
  let [last, longest] = [performance.now(), 0];
  const timer = setInterval(() => {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }, 10);
  await readInput(path);
  await sleep(20);
  clearInterval(timer);
  return longest;
}

const folder = mkdtempSync(join(tmpdir(), "jaz-inputs-"));
try {
  for (const [name, make] of Object.entries(FILES)) {
    const path = join(folder, name);
    writeFileSync(path, make());
    const gaps = [];
    while (gaps.length < ROUNDS) gaps.push(await longestGap(path));
    console.log(`${name}, ${Math.round(statSync(path).size / 1e6)} MB: ${Math.round(median(gaps))} ms`);
  }
} finally {
  rmSync(folder, { recursive: true });
}

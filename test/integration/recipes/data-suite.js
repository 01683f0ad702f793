import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratchFolder } from "../../support/loopback.js";
import { writeFiles } from "./project.js";
import { runRecipe } from "./run-recipe.js";
import { scriptedServer, textOf } from "./scripted-server.js";

const WORKBOOK = fileURLToPath(new URL("../../files/fixtures/report.xlsx", import.meta.url));

export function dataRecipes() {
  test("code gets every row of a CSV file and cannot change one, and the model sees few", async () => {
    const rows = Array.from({ length: 1000 }, (_, n) => `order-${n},2`);
    const cwd = writeFiles(scratchFolder(), { "sales.csv": ["id,amount", ...rows].join("\n") });
    const replies = ["data[0].amount = 0", "return String(data.reduce((sum, row) => sum + row.amount, 0))"];
    const { env, requests } = await scriptedServer(replies);
    const ended = await runRecipe("ask-file.js", { args: ["sales.csv", "Total it"], cwd, env });
    expect(ended).toEqual({ code: 0, stdout: "2000\n", stderr: "" });
    expect(textOf(requests[0]).match(/order-\d/g).length).toBeLessThan(10);
    expect(textOf(requests[1])).toContain("TypeError");
  });

  test("a workbook has a table for each sheet, and its notes reach both the user and the model", async () => {
    const { env, requests } = await scriptedServer(["return data.Titled[0].city"]);
    const { stdout, stderr } = await runRecipe("ask-file.js", { args: [WORKBOOK, "Name a city"], env });
    expect(stdout).toBe("Oslo\n");
    for (const told of [stderr, textOf(requests[0])]) expect(told).toMatch(/skipped 1 row .* "Sales report"/);
  });

  test("a wrong extraction is corrected, and one that stays wrong does not stop the next document", async () => {
    const cwd = writeFiles(scratchFolder(), { "bad.txt": "A letter", "good.txt": "Invoice A-7: tea 3.00, total 3.00" });
    const invoice = { number: "A-7", due: "2030-01-31", lines: [{ item: "tea", cents: 300 }], totalCents: 300 };
    const attempts = [...Array(5).fill({}), { due: "31 January" }, { totalCents: 3 }, {}];
    const { env, requests } = await scriptedServer(
      attempts.map((change) => `return ${JSON.stringify({ ...invoice, ...change })}`),
    );
    const { stdout, stderr } = await runRecipe("extract.js", { args: ["bad.txt", "good.txt"], cwd, env });
    expect(JSON.parse(stdout)).toEqual(invoice);
    expect(stderr).toMatch(/^bad\.txt needs a person: IterationLimitError/);
    expect(textOf(requests[4])).toContain("The number A-7 is not in the text.");
    expect(textOf(requests[7])).toMatch(/ReturnTypeError[\s\S]*The lines add up to 300, but the total is 3\./);
  });

  test("sub-invokes run eight at a time under one budget, and cannot start more", async () => {
    const reviews = Array.from({ length: 20 }, (_, n) => (n < 19 ? `Parcel ${n} was late` : "???"));
    const cwd = writeFiles(scratchFolder(), { "reviews.txt": `${reviews.join("\n")}\n` });
    const root = `const topics = await Promise.all(reviews.map((review) => invoke({ review }).catch(() => "unread")));
      return topics.reduce((counts, topic) => ({ ...counts, [topic]: (counts[topic] ?? 0) + 1 }), {})`;
    let [inFlight, peak] = [0, 0];
    const { env } = await scriptedServer(async (request) => {
      if (textOf(request).includes('name="reviews"')) return root;
      peak = Math.max(peak, ++inFlight);
      while (peak < 8) await sleep(10);
      // A ninth call would arrive meanwhile.
      await sleep(100);
      inFlight--;
      return 'if (review === "???" || typeof invoke === "function") throw new Error("No topic"); return "delivery"';
    });
    const ended = await runRecipe("reviews.js", { cwd, env });
    expect(ended).toEqual({ code: 0, stdout: "{ delivery: 19, unread: 1 }\n21 model calls, $0.00\n", stderr: "" });
    expect(peak).toBe(8);
  });
}

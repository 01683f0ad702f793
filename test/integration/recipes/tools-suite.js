import { readdirSync, readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listen } from "../../support/loopback.js";
import { writeFiles } from "./project.js";
import { runRecipe, startRecipe } from "./run-recipe.js";
import { scriptedServer, textOf } from "./scripted-server.js";

export function toolRecipes() {
  test("an MCP server's reads need no approval, and its writes are asked about one at a time", async () => {
    writeFiles("notes", { "monday.md": "Buy tea" });
    const { env, requests } = await scriptedServer([
      `const { content } = await servers.files.read_text_file({ path: folder + "/monday.md" });
      const write = (name) => servers.files.write_file({ path: folder + "/" + name, content });
      const results = await Promise.allSettled([write("summary.md"), write("other.md")]);
      return results.map(({ status }) => status).join()`,
    ]);
    const recipe = startRecipe("notes.js", { env });
    for (const [at, answer] of ["y", "n"].entries()) {
      await expect.poll(() => recipe.stdout.match(/Allow\?/g)).toHaveLength(at + 1);
      recipe.child.stdin.write(`${answer}\n`);
    }
    recipe.child.stdin.end();
    expect(await recipe.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/fulfilled,rejected\n$/) });
    expect(readdirSync("notes").sort()).toEqual(["monday.md", "summary.md"]);
    expect(readFileSync("notes/summary.md", "utf8")).toBe("Buy tea");
    expect(textOf(requests[0])).toContain("list_directory");
    expect(textOf(requests[0])).not.toContain("move_file");
  });

  test("an AI SDK agent makes 200 tool calls in one step, and is sent only their outcome", async () => {
    const code = `const soldOut = [];
      for (const { id } of products) if ((await stockOf({ id })) === 0) soldOut.push(id);
      return soldOut`;
    const call = { id: "1", type: "function", function: { name: "code", arguments: JSON.stringify({ code }) } };
    const replies = [{ tool_calls: [call] }, { content: "Four are sold out." }];
    const requests = [];
    // The shared model server cannot script a tool call.
    const origin = await listen(async (request, response) => {
      const message = { role: "assistant", ...replies[requests.push(await json(request)) - 1] };
      const choices = [{ index: 0, message, finish_reason: message.tool_calls ? "tool_calls" : "stop" }];
      response.setHeader("content-type", "application/json").end(JSON.stringify({ choices }));
    });
    const ended = await runRecipe("stock.js", { env: { OPENAI_BASE_URL: origin, OPENAI_API_KEY: "test" } });
    expect(ended).toEqual({ code: 0, stdout: "Four are sold out.\n", stderr: "" });
    expect(JSON.stringify(requests[0].tools)).toContain("Gives the number of units of a product in stock");
    expect(JSON.parse(requests[1].messages.at(-1).content).value).toEqual([0, 50, 100, 150]);
  });
}

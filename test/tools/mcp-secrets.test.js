import { ToolError } from "jaz-ts/tools";
import { expect, test } from "vitest";
import { failureOf } from "../core/support.js";
import { connected, text } from "./mcp-support.js";

const KEY = "key-4f9a77c1";

async function shopAnswering(result, headers = { authorization: `Bearer ${KEY}` }) {
  return (await connected({ methods: { "tools/call": () => result } }, { entry: { headers } })).shop;
}

test.each([
  ["text", { content: [text(`${KEY} has expired`)] }, "[hidden] has expired"],
  ["structured content", { content: [], structuredContent: { expired: KEY } }, '{"expired":"[hidden]"}'],
])("an error result does not reveal the server's key in its %s", async (_, result, reason) => {
  const shop = await shopAnswering({ ...result, isError: true });
  const error = await failureOf(shop.run());
  expect(error).toBeInstanceOf(ToolError);
  expect(error.message).toBe(`shop.run failed: ${reason}`);
});

test("a secret that begins with another secret is hidden whole", async () => {
  const headers = { "x-account": "account-17", "x-key": `account-17:${KEY}` };
  const shop = await shopAnswering({ content: [text(`account-17:${KEY} has expired`)], isError: true }, headers);
  expect((await failureOf(shop.run())).message).toBe("shop.run failed: [hidden] has expired");
});

test("a successful result is not altered where it holds a configured value", async () => {
  const shop = await shopAnswering({ content: [text("/srv/reports/may.csv")] }, { "x-root": "/srv/reports" });
  expect(await shop.run()).toBe("/srv/reports/may.csv");
});

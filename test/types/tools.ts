import { codeOnly, type Hook, type Image, image, invoke, type Message } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import {
  type BashResult,
  type McpConfig,
  mcp,
  type PythonTools,
  pythonTools,
  swe,
  withToolsContext,
} from "jaz-ts/tools";
import { expectTypeOf } from "vitest";

const repo = swe({ cwd: "." });
expectTypeOf(repo.bash({ command: "ls" })).toEqualTypeOf<Promise<BashResult>>();
expectTypeOf(repo.read({ path: "a" })).toEqualTypeOf<Promise<string>>();
expectTypeOf(repo.replace({ path: "a", old: "b", new: "c" })).toEqualTypeOf<Promise<number>>();
// @ts-expect-error a folder is required
swe({});
// @ts-expect-error the text is required
repo.write({ path: "a" });

await using servers = await mcp({ mcpServers: { files: { command: "x" }, close: { url: "y" } } });
expectTypeOf(servers.files.search?.({ query: "a" })).toEqualTypeOf<Promise<unknown> | undefined>();
servers.close.ping?.();
// @ts-expect-error no such server
servers.mail;
declare const parsed: McpConfig;
(await mcp(parsed)).anything?.ping?.();

await using shop = await pythonTools<"refund" | "score">("shop.py:Shop", { args: ["north"], timeoutMs: 1_000 });
expectTypeOf(shop).toEqualTypeOf<PythonTools<"refund" | "score">>();
expectTypeOf(shop.refund({ id: 7 })).toEqualTypeOf<Promise<unknown>>();
const { score, ...forAgent } = shop;
await invoke({ shop: forAgent });
await score();
// @ts-expect-error no such function
shop.ship;
// @ts-expect-error arguments go by name, in one object
shop.refund(7);
(await pythonTools("shop.py")).anything?.();
// @ts-expect-error args is a list
pythonTools("shop.py:Shop", { args: { region: "north" } });
// @ts-expect-error a variable is text
pythonTools("shop.py", { env: { PORT: 80 } });

expectTypeOf(approval(async ({ name }) => name === "read" || "No.")).toEqualTypeOf<Hook>();
// @ts-expect-error a count is no answer
approval(() => 1);

const photo = image(new Uint8Array());
expectTypeOf(photo).toEqualTypeOf<Image>();
expectTypeOf<Message["images"]>().toEqualTypeOf<readonly Image[] | undefined>();
await invoke({ photo, servers, ...repo }, { protocol: codeOnly({ readSources: false }) });

const weather = { execute: (_: { city: string }, options: { context: { apiKey: string } }) => options.context.apiKey };
await withToolsContext({ weather }, { weather: { apiKey: "key" } }).weather({ city: "Oslo" });
// @ts-expect-error: the context has the type that the tool declares
withToolsContext({ weather }, { weather: { apiKey: 1 } });

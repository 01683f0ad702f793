import { homedir } from "node:os";
import { basename, join } from "node:path";
import { UsageError } from "jaz-ts";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { failureOf } from "../core/support.js";
import { connected, sessionServer } from "./mcp-support.js";
import { scratch } from "./support.js";

describe("a tool that a client's list leaves out is not offered", () => {
  const tools = ["read", "read/all", "delete_all"];
  const READS = ["read", "read/all"];

  test.each([
    ["Copilot's tools", { tools: ["read"] }, ["read"]],
    ["Copilot's star", { tools: ["*"] }, tools],
    ["an empty allow list", { tools: [] }, []],
    ["tools as text", { tools: "read, read/all" }, READS],
    ["Gemini CLI's two lists", { includeTools: ["read", "delete_all"], excludeTools: ["delete_all"] }, ["read"]],
    ["two allow lists", { tools: ["*"], includeTools: ["read"] }, ["read"]],
    ["a pattern to allow", { enabledTools: ["read*"] }, READS],
    ["a pattern to deny", { disabledTools: ["*all"] }, ["read"]],
    ["a pattern that only the server's name fits", { disabledTools: ["s*"] }, tools],
    ["Deep Agents' qualified names", { allowedTools: ["shop_read*"] }, READS],
    ["snake case", { enabled_tools: tools, disabled_tools: ["delete_all"] }, READS],
    ["Hermes' nested lists", { tools: { include: ["read", "delete_all"], exclude: "delete_all" } }, ["read"]],
    ["FastMCP's settings by tool", { tools: { delete_all: { enabled: false }, read: { enabled: true } } }, READS],
    ["a list of settings", { tools: [{ name: "delete_all", disabled: true }] }, READS],
    ["a list that only skips another client's question", { autoApprove: ["read"], alwaysAllow: ["read"] }, tools],
  ])("%s", async (_, entry, offered) => {
    expect(Object.keys((await connected({ tools }, { entry })).shop)).toEqual(offered);
  });

  test.each([
    [{ excludeTools: ["delete_all"] }, READS],
    [{ tools: { exclude: ["mcp_shop_delete_all"] } }, READS],
    [{ permissions: { deny: ["Bash(rm *)", "mcp__shop__delete_all", "mcp__other__read"] } }, READS],
    [{ permissions: { deny: ["mcp__shop"] } }, []],
    [{ mcp: { allowed: [] } }, tools],
  ])("%j beside the servers", async (config, offered) => {
    expect(Object.keys((await connected({ tools }, { config })).shop)).toEqual(offered);
  });

  test.each([{ mcp: { allowed: ["other"] } }, { mcp: { excluded: ["shop"] } }, { excludeMCPServers: ["shop"] }])(
    "%j keeps the server from being reached",
    async (config) => {
      expect(await connected({}, { config })).toMatchObject({ shop: undefined, log: [] });
    },
  );
});

describe("variables", () => {
  beforeEach(() => void vi.stubEnv("JAZ_TEST_TOKEN", "t0ken$HOME"));
  afterEach(() => void vi.unstubAllEnvs());
  const sent = async (value) => (await connected({}, { entry: { headers: { value } } })).log[0].headers.value;

  test.each([
    ["Bearer $JAZ_TEST_TOKEN", "Bearer t0ken$HOME"],
    ["${JAZ_TEST_TOKEN}/${env:JAZ_TEST_TOKEN}/${JAZ_TEST_UNSET:-x}", "t0ken$HOME/t0ken$HOME/x"],
    ["${workspaceFolder}${/}a${pathSeparator}b", join(process.cwd(), "a", "b")],
    ["${workspaceFolderBasename} ${userHome}", `${basename(process.cwd())} ${homedir()}`],
  ])("%s is filled in, once", async (written, value) => {
    expect(await sent(written)).toBe(value);
  });

  test.each(["pa$$JAZ_TEST_TOKEN", "$ecret", "$2b$10$JAZ_TEST_UNSET", "a$_", "$constructor", "%JAZ_TEST_TOKEN%"])(
    "the password %s stays as it is",
    async (password) => {
      expect(await sent(password)).toBe(password);
    },
  );

  test("%NAME% is filled in on Windows", async () => {
    const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
    onTestFinished(() => platform.mockRestore());
    expect(await sent("%JAZ_TEST_TOKEN%")).toBe("t0ken$HOME");
  });

  test("a file gives its text without the line break", async () => {
    vi.stubEnv("HOME", scratch({ key: "from-a-file\n" }));
    expect(await sent("${file:~/key}")).toBe("from-a-file");
  });
});

test.each([
  [{ headers: { Key: "Bearer $JAZ_TEST_SECRET" } }, /"shop" takes "headers.Key" from a variable that is not set/],
  [{ headers: { Key: "${command:pickKey}" } }, /uses \$\{command:pickKey\}, which is not set/],
  [{ headers: { Key: "${{ secrets.KEY }}" } }, /secrets\.KEY \}\}, which is not set/],
  [{ headers: { Key: "${file:absent.txt}" } }, /the file absent\.txt, which cannot be read \(ENOENT\)/],
  [{ tools: ["read", 7] }, /"shop" needs an array of names as "tools"/],
  [{ toolFilters: { rejected: ["^delete"] } }, /"toolFilters", which is not read/],
  [{ exclude_tags: ["danger"] }, /"exclude_tags", which is not read/],
  [{ enabled: "false" }, /true or false, without quotes, as "enabled"/],
])("%j is refused rather than ignored", async (entry, message) => {
  const error = await failureOf(connected({}, { entry }));
  expect([error, error.message]).toEqual([expect.any(UsageError), expect.stringMatching(message)]);
  expect(error.message).not.toContain("SECRET");
});

test("a url may be called serverUrl, and a tool called toJSON does not run when its server is serialized", async () => {
  const { url } = await sessionServer({ tools: ["toJSON"] });
  const { shop } = await connected({}, { entry: { url: undefined, serverUrl: url } });
  expect([Object.keys(shop), JSON.stringify(shop)]).toEqual([["toJSON_"], "{}"]);
});

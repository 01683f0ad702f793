import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const pages = ["README.md", ...readdirSync("docs", { recursive: true }).map((name) => `docs/${name}`)].filter((name) =>
  name.endsWith(".md"),
);
const textOf = (page) => readFileSync(page, "utf8");

test("every link between pages leads to a file", () => {
  const links = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:)([\w./-]+)[)#]/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(links.length).toBeGreaterThan(pages.length);
  expect(links.filter((path) => !existsSync(path))).toEqual([]);
});

test("every link to a section leads to a heading", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const anchors = pages.flatMap((page) =>
    [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => `${join(page)}#${anchorOf(heading)}`),
  );
  const links = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\(([\w./-]*)(#[^)]*)\)/g)].map(
      ([, path, anchor]) => (path ? join(dirname(page), path) : join(page)) + anchor,
    ),
  );
  expect(links.length).toBeGreaterThan(pages.length);
  expect(links.filter((link) => !anchors.includes(link))).toEqual([]);
});

test("every TypeScript snippet type-checks", () => {
  // Inside the package, so that its own name resolves.
  const folder = "test/types/.snippets";
  mkdirSync(folder, { recursive: true });
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // The files of the guide and the recipes import each other and more libraries, so their own tests check them.
  for (const page of pages.filter((name) => !/^docs\/(guide|recipes\/)/.test(name))) {
    for (const [at, [, code]] of [...textOf(page).matchAll(/^```ts\n([\s\S]*?)^```/gm)].entries()) {
      writeFileSync(`${folder}/${page.replace(/\W/g, "-")}-${at}.ts`, `${code}\nexport {};\n`);
    }
  }
  expect(readdirSync(folder).length).toBeGreaterThan(30);
  const config = { extends: "../tsconfig.json", include: ["*.ts", "../../support/snippet-names.d.ts"], exclude: [] };
  writeFileSync(`${folder}/tsconfig.json`, JSON.stringify(config));
  const { stdout, status } = spawnSync("npx", ["--no-install", "tsc", "-p", folder], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
}, 120_000);

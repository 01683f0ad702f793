import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { Trace } from "../../journal/trace.js";
import { checkTrace } from "../../journal/tree.js";

const pageFile = (name: string) => readFile(new URL(`page/${name}`, import.meta.url), "utf8");

const hashOf = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** One HTML page that shows the trace, and needs no other file and no network. */
export async function toHtml(trace: Trace): Promise<string> {
  checkTrace("toHtml", trace);
  const [{ flatten }, { inertJson }, body, styles, script] = await Promise.all([
    import("./flatten.js"),
    import("./blocks.js"),
    pageFile("body.html"),
    pageFile("styles.css"),
    pageFile("main.js"),
  ]);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(styles)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  // The trace enters the page here alone, as JSON. The script shows it through text nodes.
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>jaz trace</title>
<style>${styles}</style>
</head>
<body>
${body}<script type="application/json" id="trace">${inertJson(flatten(trace))}</script>
<script>${script}</script>
</body>
</html>
`;
}

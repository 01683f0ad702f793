const OUR_TAGS = /<(?=\s{0,20}\/?\s{0,20}(?:variable|returns|output|error|user_message)(?![\w-]))/gi;

/** Wraps text in one of the prompt's tags, in such a way that the text cannot close it or open another. */
export function element(
  tag: "variable" | "returns" | "output" | "error" | "user_message",
  text: string,
  attributes: Readonly<Record<string, string>> = {},
): string {
  const written = Object.entries(attributes).map(([name, value]) => ` ${name}="${value.replace(/[<>"\s]/g, "_")}"`);
  // Providers refuse half of a surrogate pair, which `slice` in agent code easily leaves.
  const safe = text.replace(OUR_TAGS, "&lt;").replace(/\p{Surrogate}/gu, "\ufffd");
  return `<${tag}${written.join("")}>\n${safe}\n</${tag}>`;
}

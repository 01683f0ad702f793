/** The runtime of the host. Bun and Deno also report a version of Node. */
export const RUNTIME: "node" | "bun" | "deno" = process.versions.bun ? "bun" : process.versions.deno ? "deno" : "node";

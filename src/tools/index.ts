export { ToolError } from "./errors.js";
export type { McpConfig, McpServerConfig } from "./mcp/config.js";
export { type McpServers, mcp } from "./mcp/mcp.js";
export type { McpOptions } from "./mcp/options.js";
export { type PythonTools, type PythonToolsOptions, pythonTools } from "./python/python-tools.js";
export type { BashResult } from "./swe/bash.js";
export { type SweOptions, type SweTools, swe } from "./swe/swe.js";
export { withToolsContext } from "./tools-context.js";

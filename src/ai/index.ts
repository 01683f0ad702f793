export { type ChatResponseOptions, chatResponse } from "./chat-response.js";
export type { CodeToolOptions, CodeToolResult } from "./code-session.js";
export { type CodeTool, codeTool } from "./code-tool.js";
export { toUIMessages } from "./history.js";
export type { JazUIMessage } from "./ui-parts.js";
export { toUIMessageStream, type UIStreamOptions } from "./ui-stream.js";

export { type PausedCall, PausedError } from "../hooks/errors.js";
export {
  type Conversation,
  type ConversationOptions,
  conversation,
  type MessageOptions,
  type SendOptions,
} from "./conversation.js";
export { ConversationBusyError } from "./errors.js";
export type { ConversationMessage } from "./messages.js";
export type { CodeResult } from "./run-message.js";

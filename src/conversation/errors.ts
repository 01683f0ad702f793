import { shareErrorClasses } from "../values/error-classes.js";
import { JazError, UsageError } from "../values/errors.js";

/** Another process is at work on the conversation, or a message of it has yet to end. Nothing was done. */
export class ConversationBusyError extends JazError {
  override name = "ConversationBusyError";
}

/** The call or the message that an answer is for has stopped waiting, so that sending it again cannot help. */
export class StaleAnswerError extends UsageError {}

shareErrorClasses({ ConversationBusyError });

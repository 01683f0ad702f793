import { shareErrorClasses } from "../values/error-classes.js";
import { JazError } from "../values/errors.js";

/** Another process is at work on the conversation, or a message of it has yet to end. Nothing was done. */
export class ConversationBusyError extends JazError {
  override name = "ConversationBusyError";
}

shareErrorClasses({ ConversationBusyError });

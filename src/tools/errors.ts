import { shareErrorClasses } from "../values/error-classes.js";
import { JazError } from "../values/errors.js";

/** An MCP server or one of the `swe` tools could not do what was asked. */
export class ToolError extends JazError {
  override name = "ToolError";
}

shareErrorClasses({ ToolError });

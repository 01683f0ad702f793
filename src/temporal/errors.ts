import { shareErrorClasses } from "../values/error-classes.js";
import { JazError } from "../values/errors.js";

/** Temporal cannot be reached, does not have what was asked for, or could not get the work done on any worker. */
export class ClusterError extends JazError {
  override name = "ClusterError";
}

shareErrorClasses({ ClusterError });

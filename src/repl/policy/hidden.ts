import type { PropertyFilter } from "../../values/preview-context.js";
import type { AllowList } from "./allow-list.js";

/** The `properties` option as a filter for what is shown to the model. */
export const hiddenBy = (properties: AllowList | undefined): PropertyFilter | undefined =>
  properties && ((name) => !properties.allows(name));

import { CUSTOM_INSPECT, type InstanceForm, inspectedForm } from "../../display.js";
import { askHost } from "./channel.js";
import { handlerOf } from "./import-table.js";
import { language } from "./language.js";

/** The form in which `console` prints an instance, if it has one. The host gives those of its own objects. */
export const instanceForm: InstanceForm = (instance) => {
  if (language.isV1) return undefined;
  const handler = handlerOf(instance);
  // The handler of a plain record inherits its `base`.
  if (handler ? !Object.hasOwn(handler, "base") : !(CUSTOM_INSPECT in instance)) return undefined;
  return handler ? (askHost("printedForm", handler.id) as ReturnType<InstanceForm>) : inspectedForm(instance);
};

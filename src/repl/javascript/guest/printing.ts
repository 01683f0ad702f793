import { CUSTOM_INSPECT, type InstanceForm, inspectedForm } from "../../display.js";
import { askHost } from "./channel.js";
import { handlerOf } from "./import-table.js";

/** Finds the printed forms for one `console` call. The host gives those of its own objects. */
export function instanceForms(): InstanceForm {
  let enabled: unknown;
  return (instance) => {
    const handler = handlerOf(instance);
    // The handler of a plain record inherits its `base`.
    if (handler ? !Object.hasOwn(handler, "base") : !(CUSTOM_INSPECT in instance)) return undefined;
    enabled ??= askHost("printsForms");
    if (!enabled) return undefined;
    return handler ? (askHost("printedForm", handler.id) as ReturnType<InstanceForm>) : inspectedForm(instance);
  };
}

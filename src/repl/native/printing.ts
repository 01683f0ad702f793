import { inspect } from "node:util";
import { type Caller, usesLanguageV1 } from "../../core/repl.js";
import { isAgentMade } from "../../values/agent-code.js";
import { hasPrintingMethod, type PrintedForm, printedForm } from "../../values/instances.js";
import { findProperty, isPlainObject } from "../../values/kinds.js";
import { isView } from "../../values/readonly-view.js";
import { inspectedForm } from "../display.js";
import { hiddenBy } from "../policy/hidden.js";
import type { propertyGuard } from "../policy/property-guard.js";
import type { ReplSettings } from "../settings.js";
import type { NativeRuntime } from "./runtime.js";

interface NativePrinting {
  readonly settings: ReplSettings;
  readonly guard: ReturnType<typeof propertyGuard>;
  readonly runtime: NativeRuntime;
  readonly caller: Caller;
}

/** The printed form of an instance, as the sandbox would print it. */
export function nativePrintedForm(value: object, { settings, guard, runtime, caller }: NativePrinting) {
  if (usesLanguageV1(caller.chance) || isView(value)) return undefined;
  if (isAgentMade(findProperty(value, inspect.custom)?.value)) return inspectedForm(value);
  if (isPlainObject(value)) return undefined;
  const instance = guard.unwrap(value) as object;
  if (!hasPrintingMethod(instance)) return undefined;
  // The policy does not cover what agent code made with a built-in class, such as a URL.
  const hides = instance === value ? undefined : hiddenBy(settings.properties);
  const asHostCode = () => printedForm(instance, hides);
  return guard.wrap(runtime.call("print", asHostCode, undefined)) as PrintedForm | undefined;
}

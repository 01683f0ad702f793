import { CancellationScope, defineQuery, defineSignal, defineUpdate, setHandler } from "@temporalio/workflow";

type UntypedHandler = () => undefined;

/** `validate` throws to reject the update, which then leaves nothing in the history. */
export function onUpdate<Argument>(
  name: string,
  handle: (given: Argument) => unknown,
  validate?: (given: Argument) => void,
): void {
  // Handlers run in the root scope, whose cancellation would otherwise cut off the children that they start.
  const shielded: unknown = (given: Argument) => CancellationScope.nonCancellable(async () => handle(given));
  setHandler(defineUpdate(name), shielded as UntypedHandler, { validator: validate as UntypedHandler | undefined });
}

export function onSignal<Argument>(name: string, handle: (given: Argument) => void): void {
  setHandler(defineSignal(name), handle as UntypedHandler);
}

export function onQuery(name: string, answer: () => unknown): void {
  setHandler(defineQuery(name), answer);
}

import { cached } from "../values/once.js";

export interface HasInvokeId {
  readonly invokeId: string;
}

/** State that one hook keeps for each running invoke. Its `invokeExit` handler must call `forget`. */
export function perInvoke<State>(start: () => State) {
  const states = new Map<string, State>();
  return {
    of: ({ invokeId }: HasInvokeId): State => cached(states, invokeId, start),
    forget({ invokeId }: HasInvokeId): void {
      states.delete(invokeId);
    },
  };
}

import type { OpenIterators } from "../iterators/open-iterators.js";
import type { Task } from "../task.js";
import type { ToPython } from "./to-python.js";

/** What a request from Python may use. */
export interface Scene {
  readonly refs: ToPython;
  readonly iterators: OpenIterators;
  /** Reading it throws if the code runs for no turn or call. */
  readonly task: Task;
  /** Runs the host's code. Its time is not the agent's, and it outdates all that Python has read. */
  hostCode<T>(code: () => T): T;
  /** Throws if the `properties` policy forbids the name. */
  checkProperty(object: object, key: string): void;
  /** The turn is not over until this promise, which a call gave, has settled. */
  watch(promise: Promise<unknown>): void;
}

/** By name, the requests that Python can make. Each declares the types of the values that Python sends it. */
export type Operations<Context = Scene> = Readonly<Record<string, (context: Context, ...values: never[]) => unknown>>;

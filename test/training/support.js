import { onTestFinished, vi } from "vitest";

/** Gives a function that lists the warnings of the process since this call. */
export function watchWarnings() {
  const spy = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => message);
}

/** A hook that shows the model other messages than the transcript's. */
export const viewing = (view) => ({
  name: "view",
  queryEnter: ({ turn }) => ({ view: (messages) => view(messages, turn) }),
});

/** A picture of one pixel. */
export const PIXEL = {
  type: "image",
  mediaType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==",
};

// The list of every request that was sent to a model, each with its own time, tokens and cost.
import { cost, duration, shortCount } from "../format.js";
import type { ModelCallFigures } from "../page-data.js";
import { h } from "./dom.js";
import { nameOf } from "./labels.js";
import { type Go, placeOf, ResultList } from "./results.js";
import { invokeAt, type PartPosition, partsByInvoke } from "./run.js";
import { setUpSorting, sortedBy } from "./sorting.js";

type ModelCall = PartPosition & ModelCallFigures;

const modelCalls = partsByInvoke
  .flat()
  .flatMap((position): ModelCall[] =>
    position.part.kind === "fold" && position.part.modelCall ? [{ ...position, ...position.part.modelCall }] : [],
  )
  .sort((a, b) => (a.start ?? 0) - (b.start ?? 0));

const figure = (kind: string, amount: number | undefined, format: (amount: number) => string) =>
  h("span", `figure ${kind}`, amount === undefined ? "unknown" : format(amount));

function callRow(call: ModelCall): HTMLElement {
  const { invoke, turn, part, ms, inputTokens, outputTokens, costUsd } = call;
  const place = placeOf(part.label === "Model call" ? { invoke, turn } : call);
  const failed = part.kind === "fold" && part.failed && h("span", "badge failed", "Failed");
  return h(
    "div",
    "row columns",
    h("span", "lead", nameOf(invokeAt(invoke)), h("span", "quiet place", place), failed),
    figure("time", ms, duration),
    figure("tokens", inputTokens, shortCount),
    figure("tokens", outputTokens, shortCount),
    figure("cost", costUsd, cost),
  );
}

export function modelCallList(go: Go): ResultList<ModelCall> {
  const calls = new ResultList("calls", go, { height: 30, draw: callRow });
  calls.set(modelCalls);
  setUpSorting<ModelCall>(
    {
      "sort-call-time": ({ ms }) => ms,
      "sort-call-input": ({ inputTokens }) => inputTokens,
      "sort-call-output": ({ outputTokens }) => outputTokens,
      "sort-call-cost": ({ costUsd }) => costUsd,
    },
    (measure) => calls.set(sortedBy(modelCalls, measure)),
  );
  return calls;
}

// Temporal bundles these workflows and replays them from history, so they do no I/O and import no Node modules.
export { jazBudget } from "./budget.js";
export { jazInvoke } from "./invoke.js";
export { jazKeep } from "./keep.js";
export { jazMap } from "./map.js";

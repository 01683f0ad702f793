export { writeJsonLines } from "./json-lines.js";
export { type RolloutRecorder, rollouts } from "./recorder.js";
export type { Rollout, RolloutTurn } from "./rollout.js";
export { NonMonotoneRolloutError, type Sample, toFlat, toPieces, toTurns } from "./samples.js";
export { toSkyRl } from "./skyrl.js";
export { type TextSample, toTextSamples } from "./text.js";

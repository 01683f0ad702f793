import type { EngineTraits } from "../sandbox/engine.js";

export const QUICKJS_TRAITS: EngineTraits = { maxSteps: 8192, weightBytes: 0 };

export { type FileInput, type ReadInputOptions, readInput } from "./read-input.js";

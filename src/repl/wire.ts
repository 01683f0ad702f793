// `define`, for the folders that need nothing else of the wire format.
export { define } from "./channel/wire.js";

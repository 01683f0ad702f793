export { define } from "./channel/wire.js";

import type { Model } from "../../core/model.js";
import { EXAMPLE_ID } from "../../models/recommended.js";
import { UsageError } from "../../values/errors.js";
import type { Trace } from "../trace.js";

export const NO_MODEL = `no model is chosen; pass { model: "${EXAMPLE_ID}" } or set JAZ_MODEL to such an id`;

const placeholders = new WeakSet<Model>();

export const isPlaceholderModel = (model: Model): boolean => placeholders.has(model);

/** A model with the recorded id, price and limits, for the hooks that read those. Calling it fails. */
export function placeholderModel(trace: Trace, id: () => string | undefined): Model {
  const facts = () => trace.models.find((model) => model.id === id());
  const model: Model = {
    get id() {
      return id() ?? "recorded";
    },
    get contextWindow() {
      return facts()?.contextWindow;
    },
    get inputLimit() {
      return facts()?.inputLimit;
    },
    get maxOutputTokens() {
      return facts()?.maxOutputTokens;
    },
    get price() {
      return facts()?.price;
    },
    complete: () => Promise.reject(new UsageError(`The record has no reply for this, and ${NO_MODEL}.`)),
  };
  placeholders.add(model);
  return model;
}

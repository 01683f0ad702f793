import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { fullPath } from "../../values/cache-folder.js";
import { messageOf, UsageError } from "../../values/errors.js";
import type { OnProgress } from "../hub/progress.js";
import { fetchFiles, type HubFile, parseRepository } from "../hub/repository.js";
import type { Vocabulary } from "./vocabulary.js";

const [TOKENIZER, CONFIG] = ["tokenizer.json", "tokenizer_config.json"];
const FILES = [TOKENIZER, CONFIG, "chat_template.jinja", "chat_template.json"];
const ADVICE = `set the tokenizer option to a Hugging Face id or a folder with ${TOKENIZER} and ${CONFIG}`;

type ChatTemplateField = string | readonly { readonly name: string; readonly template: string }[];

/** Loads a tokenizer from the folder `source`, or else from the Hugging Face repository of that name. */
export async function loadVocabulary(source: string, signal: AbortSignal, onProgress?: OnProgress) {
  const folder = fullPath(source);
  const repository = existsSync(folder) ? undefined : parseRepository(source);
  const pick = (files: readonly HubFile[]) => files.filter(({ path }) => FILES.includes(path));
  const paths = repository
    ? await fetchFiles(repository, pick, { signal, onProgress })
    : FILES.map((name) => join(folder, name)).filter(existsSync);
  const texts = new Map<string, string>();
  try {
    for (const path of paths) texts.set(basename(path), new TextDecoder().decode(await readFile(path)));
    return toVocabulary(texts);
  } catch (cause) {
    const named = JSON.stringify(source);
    throw new UsageError(`No tokenizer can be read from ${named} (${messageOf(cause)}); ${ADVICE}.`, { cause });
  }
}

function toVocabulary(texts: ReadonlyMap<string, string>): Vocabulary {
  const json = (name: string) => {
    const text = texts.get(name);
    if (text === undefined) throw new Error(`it has no ${name}`);
    try {
      return JSON.parse(text);
    } catch (cause) {
      throw new Error(`${name} is not valid JSON`, { cause });
    }
  };
  const [definition, config] = [json(TOKENIZER), json(CONFIG)];
  const tokenizer = new Tokenizer(definition, config);
  const added: { content: string; special: boolean }[] = definition.added_tokens;
  const templates: ChatTemplateField | undefined =
    texts.get("chat_template.jinja") ??
    (texts.has("chat_template.json") ? json("chat_template.json") : config).chat_template;
  const variables = Object.entries<string | { content?: string } | null>(config).flatMap(([name, token]) => {
    const text = typeof token === "string" ? token : token?.content;
    return name.endsWith("_token") && text !== undefined ? [[name, text]] : [];
  });
  return {
    encode: (text) => tokenizer.encode(text, { add_special_tokens: false }).ids,
    decode(ids) {
      // A model's output layer can be larger than its tokenizer's vocabulary, so it may sample an unused id.
      const known = ids.filter((id) => tokenizer.id_to_token(id) !== undefined);
      // The clean-up would turn the code `a .b` into `a.b`, in strings too.
      return known.length === 0 ? "" : tokenizer.decode(known, { clean_up_tokenization_spaces: false });
    },
    added: added.map(({ content, special }) => ({ text: content, control: special })),
    chatTemplate:
      typeof templates === "string" ? templates : templates?.find(({ name }) => name === "default")?.template,
    variables: Object.fromEntries(variables),
  };
}

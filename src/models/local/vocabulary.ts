import type { Vocabulary } from "../tokens/vocabulary.js";
import type { LlamaModel } from "./llama.js";

const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, userDefined: 4 };

export function vocabularyOf(model: LlamaModel): Vocabulary {
  const { chat_template: chatTemplate, ggml: { tokens = [], token_type: types = [] } = {} } =
    model.fileInfo.metadata.tokenizer ?? {};
  const { bos, bosString, eosString, shouldPrependBosToken } = model.tokens;
  const added = tokens.flatMap((text, id) => {
    // Some files give the end-of-turn token the normal type, and llama.cpp recognizes it by its text.
    const ends = text.startsWith("<") && model.isEogToken(id);
    const control = ends || types[id] === TOKEN_TYPES.control || types[id] === TOKEN_TYPES.unknown;
    return control || types[id] === TOKEN_TYPES.userDefined ? [{ text, control }] : [];
  });
  const encode = (text: string) => model.tokenize(text, true);
  const detokenize = (ids: readonly number[]) => model.detokenize(ids, true);
  const bytesOf = (id: number) =>
    types[id] === TOKEN_TYPES.normal ? tokenBytes(tokens[id] ?? "") : Buffer.from(detokenize([id]));
  // For some byte-level tokenizers, Llama 3's among them, llama.cpp turns `a , b` into `a, b`, in strings too.
  const dropsSpaces = detokenize(encode("a , b")).endsWith("a, b");
  return {
    encode,
    decode: dropsSpaces ? (ids) => Buffer.concat(ids.map(bytesOf)).toString() : detokenize,
    added,
    chatTemplate,
    variables: { bos_token: bosString ?? "", eos_token: eosString ?? "" },
    firstId: shouldPrependBosToken ? (bos ?? undefined) : undefined,
  };
}

/** Byte-level BPE spells these bytes with the characters from 256 on, and the others as themselves. */
const UNPRINTABLE = Array.from({ length: 256 }, (_, byte) => byte).filter(
  (byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173,
);

const tokenBytes = (token: string) =>
  Uint8Array.from(token, (letter) => UNPRINTABLE[letter.charCodeAt(0) - 256] ?? letter.charCodeAt(0));

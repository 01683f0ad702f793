import { writeFileSync } from "node:fs";
import { BYTE_LETTERS } from "./tiny-tokenizer.js";

const [WIDTH, ALIGNMENT] = [64, 32];
const [U16, U32, I32, F32, BOOL, STRING, ARRAY] = [2, 4, 5, 6, 7, 8, 9];
const [NORMAL, UNKNOWN, CONTROL, BYTE] = [1, 2, 3, 6];

const TINY_TEMPLATE =
  "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}" +
  "{% if add_generation_prompt %}<|start|>assistant{{ '\\n' }}{% endif %}";

/** What the model says, a token for each piece. Encoding this text gives bytes instead, as nothing merges into them. */
const PIECES = ["<think>", "plan", "</think>", "if (__history__.length > 2) return ", "42"];
const hex = (byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`;
const VOCABULARY = [
  ["<unk>", UNKNOWN],
  ...["<s>", "<|end|>", "<|start|>"].map((text) => [text, CONTROL]),
  ...Array.from({ length: 256 }, (_, byte) => [hex(byte), BYTE]),
  ...[" ", ...PIECES, "43"].map((text) => [text.replaceAll(" ", "▁"), NORMAL]),
];
export const tinyId = (text) => VOCABULARY.findIndex(([known]) => known === text.replaceAll(" ", "▁"));
/** The ids of the reply that it is all but sure to give. */
export const TINY_REPLY = [...PIECES, "<|end|>"].map(tinyId);

/**
 * Writes a real llama model of one block. Each token of its reply all but decides the next, and random attention makes
 * the probabilities depend on the whole context. With `half` 0 or 1, it writes that part of a split model. With `pre`,
 * llama.cpp's name for a family of tokenizers, its tokenizer is byte-level BPE. `answer` is said instead of 42.
 */
export function writeTinyModel(path, { template = TINY_TEMPLATE, half, pre, answer = "42" } = {}) {
  let state = 1;
  const noise = (size) => () => {
    state = (state * 48_271) % 2_147_483_647;
    return (state / 2_147_483_647 - 0.5) * size;
  };
  const chain = [tinyId(hex(10)), ...TINY_REPLY.slice(0, -1)];
  const placeOf = (id) => chain.indexOf(id === tinyId("43") ? tinyId("42") : id);
  const [other, faint] = [noise(0.5), noise(0.02)];
  const embedding = (id, at) => (placeOf(id) >= 0 ? Number(at === placeOf(id)) : at < chain.length ? 0 : other());
  const tensors = [
    tensor("token_embd.weight", VOCABULARY.length, WIDTH, embedding),
    tensor("output.weight", VOCABULARY.length, WIDTH, (id, at) => (TINY_REPLY[at] === id ? 1.2 : faint())),
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => tensor(`${name}.weight`, 1, WIDTH, () => 1)),
    ...["attn_q", "attn_k", "attn_v"].map((name) => tensor(`blk.0.${name}.weight`, WIDTH, WIDTH, noise(0.5))),
    ...["attn_output", "ffn_gate", "ffn_up", "ffn_down"].map((name) =>
      tensor(`blk.0.${name}.weight`, WIDTH, WIDTH, noise(0.03)),
    ),
  ];
  const sizes = { context_length: 8192, embedding_length: WIDTH, feed_forward_length: WIDTH, block_count: 1 };
  const heads = { "attention.head_count": 2, "attention.head_count_kv": 2 };
  const split = [
    ["split.no", U16, half],
    ["split.count", U16, 2],
    ["split.tensors.count", I32, tensors.length],
  ];
  const said = VOCABULARY.with(tinyId("42"), [answer.replaceAll(" ", "▁"), NORMAL]);
  const tokens = pre ? said.map(asByteLevel) : said;
  const written = tensors.filter((_, at) => half === undefined || at % 2 === half);
  writeGguf(path, written, [
    ["general.architecture", STRING, "llama"],
    ...(half === undefined ? [] : split),
    ...Object.entries({ ...sizes, ...heads }).map(([name, value]) => [`llama.${name}`, U32, value]),
    ["llama.attention.layer_norm_rms_epsilon", F32, 1e-5],
    ["tokenizer.ggml.model", STRING, pre ? "gpt2" : "llama"],
    ...(pre
      ? [
          ["tokenizer.ggml.pre", STRING, pre],
          ["tokenizer.ggml.merges", ARRAY, [STRING, ["4 3"]]],
        ]
      : []),
    ["tokenizer.ggml.tokens", ARRAY, [STRING, tokens.map(([text]) => text)]],
    ["tokenizer.ggml.scores", ARRAY, [F32, tokens.map(() => 0)]],
    ["tokenizer.ggml.token_type", ARRAY, [I32, tokens.map(([, type]) => type)]],
    ["tokenizer.ggml.bos_token_id", U32, tinyId("<s>")],
    ["tokenizer.ggml.eos_token_id", U32, tinyId("<|end|>")],
    ["tokenizer.ggml.add_bos_token", BOOL, true],
    ...(template ? [["tokenizer.chat_template", STRING, template]] : []),
  ]);
  return path;
}

function asByteLevel([text, type]) {
  if (type !== NORMAL && type !== BYTE) return [text, type];
  // The space is already among the bytes, and a token may be there only once.
  if (text === "▁") return ["<spare>", NORMAL];
  const bytes = type === BYTE ? [Number(text.slice(1, -1))] : [...Buffer.from(text.replaceAll("▁", " "))];
  return [bytes.map((byte) => BYTE_LETTERS[byte]).join(""), NORMAL];
}

/** Writes a LoRA adapter that pushes the model's 42 towards 43. */
export function writeTinyAdapter(path, { strength = 3, width = WIDTH } = {}) {
  const tensors = [
    { ...tensor("output.weight.lora_a", 1, width, (_, at) => Number(at === PIECES.indexOf("42"))), shape: [width, 1] },
    tensor("output.weight.lora_b", VOCABULARY.length, 1, (id) => (id === tinyId("43") ? strength : 0)),
  ];
  writeGguf(path, tensors, [
    ["general.architecture", STRING, "llama"],
    ["general.type", STRING, "adapter"],
    ["adapter.type", STRING, "lora"],
    ["adapter.lora.alpha", F32, 1],
  ]);
  return path;
}

function tensor(name, rows, columns, valueAt) {
  const data = Float32Array.from({ length: rows * columns }, (_, at) =>
    valueAt(Math.floor(at / columns), at % columns),
  );
  return { name, shape: rows === 1 ? [columns] : [columns, rows], data: Buffer.from(data.buffer) };
}

const bytesOf = (Type, value) => Buffer.from(Type.of(value).buffer);
const u64 = (value) => bytesOf(BigUint64Array, BigInt(value));
const padded = (bytes) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);
const WRITERS = {
  [U16]: (value) => bytesOf(Uint16Array, value),
  [U32]: (value) => bytesOf(Uint32Array, value),
  [I32]: (value) => bytesOf(Int32Array, value),
  [F32]: (value) => bytesOf(Float32Array, value),
  [BOOL]: (value) => bytesOf(Uint8Array, value),
  [STRING]: (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]),
  [ARRAY]: ([type, items]) => Buffer.concat([WRITERS[U32](type), u64(items.length), ...items.map(WRITERS[type])]),
};

function writeGguf(path, tensors, metadata) {
  const { [U32]: u32, [STRING]: string } = WRITERS;
  const head = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(metadata.length)];
  for (const [name, type, value] of metadata) head.push(string(name), u32(type), WRITERS[type](value));
  let offset = 0;
  for (const { name, shape, data } of tensors) {
    head.push(string(name), u32(shape.length), ...shape.map(u64), u32(0), u64(offset));
    offset += padded(data).length;
  }
  writeFileSync(path, Buffer.concat([Buffer.concat(head), ...tensors.map(({ data }) => data)].map(padded)));
}

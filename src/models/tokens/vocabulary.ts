/** A model's tokenizer and chat template, wherever they were read from. */
export interface Vocabulary {
  /** Encodes the text of a marker (a special token) as that token, and adds no start or end token. */
  encode(text: string): number[];
  /** Includes the text of markers. */
  decode(ids: readonly number[]): string;
  /** The tokens added to the trained vocabulary. A `control` token never stands for ordinary text. */
  readonly added: readonly { readonly text: string; readonly control: boolean }[];
  /** The chat template's Jinja source. */
  readonly chatTemplate: string | undefined;
  /** What a template may refer to, such as `bos_token`. */
  readonly variables: Readonly<Record<string, string>>;
  /** The id that every prompt must begin with, whether or not the template writes it. */
  readonly firstId?: number;
}

/** Encodes text that follows other tokens, without the leading space that some tokenizers add. */
export function encodeContinuation(vocabulary: Vocabulary, text: string): number[] {
  const lead = vocabulary.encode("\n");
  const ids = vocabulary.encode(`\n${text}`);
  return lead.every((id, index) => ids[index] === id) ? ids.slice(lead.length) : vocabulary.encode(text);
}

/** Decodes ids that follow `before`, keeping the leading space that some tokenizers drop from a first token. */
export function decodeContinuation(vocabulary: Vocabulary, before: readonly number[], ids: readonly number[]): string {
  const lead = vocabulary.decode(before);
  const text = vocabulary.decode([...before, ...ids]);
  return text.startsWith(lead) ? text.slice(lead.length) : vocabulary.decode(ids);
}

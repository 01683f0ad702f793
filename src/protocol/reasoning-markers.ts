/** How one family of models sets its reasoning apart, when a server leaves that in the reply's text. */
export interface ReasoningMarkers {
  readonly open: readonly string[];
  /** These count without an opening marker too, since many chat templates put that at the end of the prompt. */
  readonly close: readonly string[];
  /** These have other uses, so they count only after an opening marker. */
  readonly closeIfOpen?: readonly string[];
}

const tag = (name: string): ReasoningMarkers => ({ open: [`<${name}>`], close: [`</${name}>`] });

/** From the models' chat templates, and from the parsers of vLLM and SGLang. docs/reference/replies.md names the families. */
export const REASONING_MARKERS: readonly ReasoningMarkers[] = [
  ...["think", "thinking", "reasoning", "thought", "seed:think", "mm:think", "longcat_think"].map(tag),
  ...["think:opensource", "ifm|think", "ifm|think_fast", "ifm|think_faster"].map(tag),
  // gpt-oss. Every channel but the final one is reasoning, or a call of a tool that does not exist here.
  { open: ["<|channel|>"], close: ["<|channel|>final<|message|>", "<|channel|>final"], closeIfOpen: ["<|end|>"] },
  { open: ["<|channel>thought"], close: ["<channel|>"] },
  { open: ["[THINK]"], close: ["[/THINK]"] },
  { open: ["◁think▷"], close: ["◁/think▷"] },
  { open: ["<|open|>think<|sep|>"], close: ["<|close|>think<|sep|>", "<|open|>response<|sep|>"] },
  { open: ["<|START_THINKING|>"], close: ["<|END_THINKING|>", "<|START_RESPONSE|>", "<|START_TEXT|>"] },
  { open: ["<|inner_prefix|>"], close: ["<|inner_suffix|>"] },
  { open: ["<|think|>"], close: ["<|content|>"] },
  { open: ["<|think:start|>"], close: ["<|think:end|>"] },
  { open: ["<|start_think|>"], close: ["<|end_think|>"] },
  { open: ["<|begin_of_thought|>"], close: ["<|end_of_thought|>", "<|begin_of_solution|>"] },
  { open: ["<|content_thinking|>"], close: ["<|content_text|>"] },
  { open: ["<|plamo:begin_think:plamo|>"], close: ["<|plamo:end_think:plamo|>"] },
  { open: ["to=self<|message|>"], close: ["to=user<|message|>"] },
  { open: ["[unused16]"], close: ["[unused17]"] },
  { open: ["Here are my reasoning steps:"], close: ["[BEGIN FINAL RESPONSE]"] },
  {
    open: ["Here is my thought process:", "Here's my thought process:"],
    close: [],
    closeIfOpen: ["Here is my response:", "Here's my response:"],
  },
];

/** What ends an answer or a turn. A server that does not stop at one of these leaves it in the text. */
export const END_MARKERS: readonly string[] = `</answer> </response> <|end|> <|return|> <|im_end|> <|endoftext|> <|eot|>
  <|eot_id|> <|end_of_text|> <end_of_turn> <turn|> <|END_RESPONSE|> <|END_TEXT|> <|END_OF_TURN_TOKEN|> <|assistant_end|>
  <|close|>response<|sep|> <|close|>message<|sep|> <|close|>message <|end_of_msg|> <|end_of_solution|> <|end_message|>
  <|content_model_end_sampling|> <|flush|> <｜end▁of▁sentence｜>`
  .split(/\s+/)
  .concat("[END FINAL RESPONSE]");

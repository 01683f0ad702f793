// The run in fixtures/inputs-0.1.0.jsonl and inputs-0.2.0.jsonl. Those releases recorded it, with --max-calls 1 to stop
// it after its first turn. The journals are never made again.

export const FILES = {
  "small.csv": "zip;total\n007;90.0\n010;90.14\n",
  // Too large for a journal to hash it whole.
  "large.csv": `Totals\nzip,total\n${"007,90.0\n010,90.14\n".repeat(6000)}`,
  "joined.tsv": 'size\titem\n1\t"Pro\n2\tdisk 3.5"\n',
};

export const ARGS = ["-c", "Look at the tables"].concat(
  ...Object.keys(FILES).map((file) => ["--input", `${file.split(".")[0]}=${file}`]),
);

export const FIRST_REPLY = "const seen = [small[0].total, large[1].total, joined.length]; print(seen)";

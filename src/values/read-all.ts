/** Reads a stream to its end. A pipe's size is not known in advance, so `checkSize` is called while reading. */
export async function readAll(
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  checkSize: (bytes: number) => void,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

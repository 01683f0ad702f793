/** Pointers to the guest runtime's functions that the host calls. */
export interface GuestEntryPoints {
  readonly notify: number;
  readonly receive: number;
  readonly evaluated: number;
  readonly rejected: number;
}

/** The state of an engine while no code runs. The stack, which lies below the heap, is empty then and is left out. */
export interface HeapSnapshot {
  readonly entries: GuestEntryPoints;
  readonly bytes: number;
  /** The start of the heap. The rest is zero. */
  readonly heap: Uint8Array;
  /** Changes to apply on top of `heap`: runs of 32-bit words, each preceded by its position and its length. */
  readonly patch?: Int32Array;
}

const BLOCK_BYTES = 4096;
const ZEROS = new Uint8Array(BLOCK_BYTES);
/** Changes this close together share a run, since a new run's header would take as many words. */
const GAP_WORDS = 2;

export const wordsOf = (bytes: Uint8Array): Int32Array =>
  new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);

let scratch = new Int32Array(0);

/** A heap as its differences from the blank one, which for most invokes is a few per cent of it. */
export function packSnapshot(heap: Uint8Array, blank: HeapSnapshot): HeapSnapshot {
  const words = wordsOf(heap);
  const bytes = Buffer.from(heap.buffer, heap.byteOffset, heap.length);
  const maxWords = words.length + (2 * heap.length) / BLOCK_BYTES + 2;
  if (scratch.length < maxWords) scratch = new Int32Array(maxWords);
  let size = 0;
  for (let start = 0; start < heap.length; start += BLOCK_BYTES) {
    const [base, from] = start < blank.bytes ? [blank.heap, start] : [ZEROS, 0];
    if (bytes.compare(base, from, from + BLOCK_BYTES, start, start + BLOCK_BYTES) === 0) continue;
    size = addRuns(words, new Int32Array(base.buffer, base.byteOffset + from, BLOCK_BYTES / 4), start / 4, size);
  }
  return { ...blank, bytes: heap.length, patch: scratch.slice(0, size) };
}

/** Writes the runs of one block to `scratch`, and returns its new size. */
function addRuns(words: Int32Array, base: Int32Array, start: number, sizeSoFar: number): number {
  const patch = scratch;
  let size = sizeSoFar;
  let header = 0;
  let runEnd = start - GAP_WORDS - 1;
  for (let at = start, end = start + BLOCK_BYTES / 4; at < end; at++) {
    if (words[at] === base[at - start]) continue;
    if (at - runEnd > GAP_WORDS) {
      header = size;
      patch[header] = runEnd = at;
      size += 2;
    }
    while (runEnd <= at) patch[size++] = words[runEnd++] as number;
    patch[header + 1] = size - header - 2;
  }
  return size;
}

export function applyPatch(words: Int32Array, patch: Int32Array): void {
  for (let at = 0; at < patch.length; ) {
    let to = patch[at++] as number;
    for (let left = patch[at++] as number; left > 0; left--) words[to++] = patch[at++] as number;
  }
}

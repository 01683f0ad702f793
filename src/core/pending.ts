/** Work that has started and not ended, such as sub-invokes and tool calls. */
export class PendingWork {
  readonly #running = new Set<Promise<unknown>>();

  get any(): boolean {
    return this.#running.size > 0;
  }

  add(work: Promise<unknown>): void {
    const remove = () => this.#running.delete(settled);
    const settled: Promise<unknown> = work.then(remove, remove);
    this.#running.add(settled);
  }

  async settled(): Promise<void> {
    while (this.any) await Promise.all(this.#running);
  }
}

import { addAbortListener } from "node:events";

/** A bounded queue for one reader. It closes when it is full, and the reader still gets what it holds. */
export class Inbox<T> {
  readonly #capacity: number;
  readonly #items: T[] = [];
  readonly #open = new AbortController();
  readonly closed: AbortSignal = this.#open.signal;
  #wake: (() => void) | undefined;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  put(item: T): void {
    if (this.closed.aborted) return;
    if (this.#items.push(item) >= this.#capacity) this.close();
    this.#wake?.();
  }

  close(): void {
    this.#open.abort();
    this.#wake?.();
  }

  closeWith(signal: AbortSignal): Disposable {
    return addAbortListener(signal, this.close.bind(this));
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T, void> {
    while (this.#items.length > 0 || !this.closed.aborted) {
      if (this.#items.length > 0) yield this.#items.shift() as T;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}

/** Holds what the socket delivered until its reader comes for it, so that a slow reader never holds up the socket. */
export class Inbox<T> {
  private items: T[] = [];
  private wake: (() => void) | undefined;

  get size(): number {
    return this.items.length;
  }

  put(item: T): void {
    this.items.push(item);
    this.wake?.();
  }

  clear(): void {
    this.items = [];
  }

  /** For one reader at a time. */
  async take(): Promise<T> {
    while (this.items.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
    return this.items.shift() as T;
  }
}

/** An async iterator that can be closed while its reader waits. Leaving a `for await` loop closes it. */
export abstract class Stream<T> implements AsyncIterableIterator<T> {
  private readonly stop = new AbortController();
  private source: AsyncGenerator<T, undefined> | undefined;

  next(): Promise<IteratorResult<T, undefined>> {
    this.source ??= this.produce(this.stop.signal);
    return this.source.next();
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    await this.close();
    return { done: true, value: undefined };
  }

  /** Ends the iteration. */
  async close(): Promise<void> {
    this.stop.abort();
    await this.source?.return(undefined);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** Must end soon after `signal` is aborted. */
  protected abstract produce(signal: AbortSignal): AsyncGenerator<T, undefined>;
}

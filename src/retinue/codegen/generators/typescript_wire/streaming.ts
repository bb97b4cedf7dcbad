// Sends a body piece by piece, as fast as the client reads it.

/** A generator or a stream. */
export type Source<Item> = AsyncIterable<Item> | IterableIterator<Item> | ReadableStream<Item>;

/** How a source of items or of bytes is sent. */
export interface Sender {
  takes(body: unknown): body is Source<unknown>;
  /** The headers to send, unless the reply has its own. */
  headers: Record<string, string>;
  /** `write` gives the text of one item. */
  send(source: Source<unknown>, type: string, write: (item: unknown) => unknown): ReadableStream<Uint8Array>;
}

function isSource(body: unknown): body is Source<unknown> {
  if (typeof body !== "object" || body === null) return false;
  return Symbol.asyncIterator in body || "getReader" in body || (Symbol.iterator in body && "next" in body);
}

export const items: Sender = {
  takes: isSource,
  // A proxy must neither collect the items nor compress them.
  headers: { "Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no" },
  send: (source, type, write) => streamOf(source, write, failureOf(type)),
};

export const bytes: Sender = { takes: isSource, headers: {}, send: (source) => streamOf(source, (chunk) => chunk, "") };

/** Returns what is sent last when a sequence fails, in case a proxy ends the body as if it were whole. */
function failureOf(type: string): string {
  if (/event-stream/i.test(type)) return 'event: error\ndata: {"error":{"message":"The server failed."}}\n\n';
  return `${/json-seq/i.test(type) ? "\x1e" : ""}{"error":`;
}

function iteratorOf<Item>(source: Source<Item>): Iterator<Item> | AsyncIterator<Item> {
  if (!("getReader" in source)) {
    return Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }
  // Unlike its iterator, a stream's reader can be cancelled while it waits.
  const reader = source.getReader();
  return {
    next: () => reader.read() as Promise<IteratorResult<Item>>,
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
  };
}

/** Returns a stream that fails if `source` or `write` does. Cancelling it ends the source. */
function streamOf(source: Source<unknown>, write: (item: unknown) => unknown, failure: string): ReadableStream<Uint8Array> {
  const [iterator, encoder] = [iteratorOf(source), new TextEncoder()];
  const end = async () => void (await iterator.return?.());
  let thrown: [unknown] | undefined;
  let isCancelled = false;
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>) {
    if (thrown) {
      await new Promise((resolve) => setTimeout(resolve)); // lets the server flush what it has
      throw thrown[0];
    }
    try {
      const { done, value } = await iterator.next();
      if (isCancelled) return;
      if (done) return controller.close();
      const content = write(value);
      controller.enqueue(typeof content === "string" ? encoder.encode(content) : (content as Uint8Array));
    } catch (error) {
      thrown = [error ?? new Error("A streamed reply failed.")];
      await end().catch(() => {});
      if (!isCancelled) controller.enqueue(encoder.encode(failure));
    }
  }
  return new ReadableStream({ pull, cancel: () => ((isCancelled = true), end()) }, { highWaterMark: 0 });
}

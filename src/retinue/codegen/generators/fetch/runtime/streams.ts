// Hands over the items of a response as they arrive.

import { ApiError, type ErrorKind, type Stream } from "./client.js";
import type { Reply } from "./responses.js";
import { failure, readJson, setHeader, wait, type Exchange, type Step } from "./transport.js";
import { essence, ReportedError } from "./wire.js";

type Source = ReadableStreamDefaultReader<Uint8Array> & { isClosed?: boolean };

const parseJson = (text: string): unknown => JSON.parse(text);

function close(source: Source): void {
  source.isClosed = true;
  source.cancel().catch(() => {});
}

async function* itemsOf(exchange: Exchange, response: Response, reply: Reply, source: Source) {
  let stage: ErrorKind = "response";
  try {
    const type = response.headers.get("Content-Type") ?? "";
    const reader = reply.framing!.reader(type, reply.parse ?? parseJson);
    let [hasBytes, hasItems] = [false, false];
    for (let isOver = false; !isOver; ) {
      stage = "network";
      const { done, value } = await wait(exchange, source.read());
      if (source.isClosed) return;
      stage = "response";
      hasBytes ||= !done;
      for (const item of done ? reader.finish() : reader.feed(value)) {
        exchange.signal.throwIfAborted();
        reply.check?.(exchange, response, [item]);
        hasItems = true;
        yield item;
      }
      isOver = done || Boolean(reader.isDone);
    }
    // A server may mislabel its stream, but other content must not pass for an empty one.
    const isOther = hasBytes && !hasItems && !reader.isDone && essence(type) !== essence(reply.type);
    if (isOther) throw new Error(`It is not ${reply.type}.`);
  } catch (cause) {
    exchange.options.signal?.throwIfAborted();
    if (cause instanceof ApiError) throw cause;
    if (cause instanceof ReportedError) {
      throw failure(exchange, "stream", "the stream failed", { response, body: cause.body });
    }
    throw failure(exchange, stage, "the stream cannot be read", { response, cause });
  } finally {
    close(source);
  }
}

export async function open(exchange: Exchange, response: Response, reply: Reply): Promise<Stream<unknown>> {
  const type = essence(response.headers.get("Content-Type") ?? "");
  // Anything is a valid event stream, so a whole answer would pass for one without events.
  if (type === "text/html" || (/[/+]json$/.test(type) && essence(reply.type) === "text/event-stream")) {
    const body = await readJson(exchange, response);
    throw failure(exchange, "response", `the response is ${type} and no stream, see \`error.body\``, { response, body });
  }
  const source = (response.body ?? new Blob().stream()).getReader();
  const items = itemsOf(exchange, response, reply, source);
  const stream: Stream<unknown> = {
    next: () => items.next(),
    // A generator that has not started, or that is waiting, would not close the connection.
    return: () => (close(source), items.return()),
    [Symbol.asyncIterator]: () => stream,
  };
  return stream;
}

/**
 * Asks for `reply` if the input has `value` at `keys`, or if the caller accepts its type.
 * `usual` is what the server assumes where the input has nothing.
 */
export const when =
  (keys: readonly string[], value: unknown, reply: Reply, usual?: unknown): Step =>
  (exchange) => {
    const given = keys.reduce((inner: any, key) => inner?.[key], exchange.input) ?? usual;
    if (given !== value && exchange.options.accept !== reply.type) return;
    const { read = readJson } = exchange;
    setHeader(exchange, "Accept", reply.type);
    exchange.read = (_, response) => (response.ok ? open(exchange, response, reply) : read(exchange, response));
  };

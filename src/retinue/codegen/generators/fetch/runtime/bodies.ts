// Writes a body that is not simply JSON. Files and streams are sent without being held in memory.

import * as encoding from "./encoding.js";
import { failure, page, setHeader, type Exchange, type Input, type Step } from "./transport.js";
import { forType, masked, type Payload } from "./wire.js";

/** Outside browsers, a larger file is sent as a stream. */
const LARGE_BYTES = 16_777_216;
/** A file whose progress cannot be seen gets the time that it needs at this speed, besides the time limit. */
const SLOW_BYTES_PER_MILLISECOND = 16;

function chosen<One extends Payload>(payloads: readonly One[], { contentType }: Input): One {
  const payload = contentType ? forType(payloads, contentType) : payloads[0];
  if (!payload) throw new TypeError(`\`contentType\` must be one of: ${payloads.map((one) => one.type).join(", ")}.`);
  return payload;
}

function restartTimer(exchange: Exchange, limit: number): void {
  const { controller } = exchange;
  const expire = () => controller.abort(failure(exchange, "timeout", `no answer in ${limit} ms`));
  clearTimeout(exchange.timer);
  if (limit > 0 && limit < 2 ** 31) exchange.timer = setTimeout(expire, limit);
}

const withTimeFor = (size: number, limit: number) =>
  limit > 0 ? limit + Math.floor(size / SLOW_BYTES_PER_MILLISECOND) : 0;

/** Sends the body in chunks, each of which starts the time limit again. */
function inChunks(exchange: Exchange, limit: number): void {
  const { options, body: whole } = exchange;
  const { fetch: perform = fetch } = options;
  options.fetch = async (url, init) => {
    if (init.body !== whole) return perform(url, init);
    const reader = (whole instanceof Blob ? whole.stream() : (whole as ReadableStream<Uint8Array>)).getReader();
    let isAnswered = false;
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const { done, value } = await reader.read();
        if (!isAnswered && !init.signal?.aborted) restartTimer(exchange, limit);
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    });
    if (page()) {
      // Chromium streams a request only over HTTP/2, and other browsers send "[object ReadableStream]".
      const collected = await new Response(body.pipeThrough(new TransformStream(), { signal: exchange.signal })).blob();
      restartTimer(exchange, withTimeFor(collected.size, limit));
      return perform(url, { ...init, body: collected });
    }
    const headers = new Headers(init.headers);
    if (whole instanceof Blob) headers.set("Content-Length", `${whole.size}`);
    // `fetch` keeps a copy of all that it sends, unless it has no window and must refuse redirects.
    const request = { ...init, headers, body, duplex: "half", window: null, redirect: "error" };
    return perform(url, request as RequestInit).finally(() => (isAnswered = true));
  };
}

/** Writes the body as the payload that `contentType` chooses, or else as the first. */
export const write =
  (...payloads: Payload[]): Step =>
  (exchange) => {
    const { body: given, contentType } = exchange.input;
    if (given === undefined) return;
    const payload = chosen(payloads, exchange.input);
    const isStream = payload.medium === "binary" && typeof Object(given).getReader === "function";
    const [body, type] = encoding.body(payload, isStream ? new Blob() : masked(payload, given), contentType);
    exchange.body = isStream ? (given as ReadableStream) : body;
    setHeader(exchange, "Content-Type", type);
    const size = body instanceof Blob ? body.size : 0;
    const { timeout = 30_000 } = exchange.options;
    if (isStream) exchange.options.maxRetries = 0;
    if (isStream || (size > LARGE_BYTES && !page())) inChunks(exchange, timeout);
    else exchange.options.timeout = withTimeFor(size, timeout);
  };

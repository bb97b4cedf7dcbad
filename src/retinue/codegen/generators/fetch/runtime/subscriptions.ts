// Subscribes by GraphQL over SSE, with a connection for each subscription.

import type { Call, Options, Stream } from "./client.js";
import { post, raiseErrors, resultOf, type Query } from "./graphql.js";
import { eventSplitter, events } from "./sequences.js";
import { open } from "./streams.js";
import { failure, readJson, type Exchange, type Read } from "./transport.js";
import { essence, ReportedError, type Reader } from "./wire.js";

const TYPE = "text/event-stream";

function reader(exchange: Exchange, response: Response, query: Query): Reader {
  const { feed, finish } = eventSplitter("complete");
  function* results(ended: ReturnType<typeof finish> | ReturnType<typeof feed>) {
    for (const { event = "next", data } of ended) {
      if (event === "complete") return void (self.isDone = true);
      if (event === "error") throw new ReportedError(data);
      if (event === "next" && data) yield resultOf(exchange, response, JSON.parse(data), query);
    }
  }
  function last() {
    try {
      return finish();
    } catch {
      return []; // it was cut within an event
    }
  }
  const self: Reader = {
    feed: (chunk) => results(feed(chunk)),
    *finish() {
      yield* results(last());
      if (!self.isDone) throw failure(exchange, "network", "the connection ended before the subscription", { response });
    },
  };
  return self;
}

/** A server that refuses a subscription may still put its errors into an event. */
const parse = (text: string): unknown => JSON.parse(/^data:(.*)/m.exec(text)?.[1] ?? text);

export function subscribe<Item, Failed>(
  variables: object = {},
  options: Options = {},
  query: Query,
): Call<Stream<Item>, Failed> {
  const read: Read = async (exchange, response) => {
    if (response.ok && essence(response.headers.get("Content-Type") ?? "") === TYPE) {
      // Events may be any time apart, so only the call's own limit applies to them.
      exchange.options.timeout = options.timeout ?? 0;
      const framing = { ...events(), reader: () => reader(exchange, response, query) };
      return open(exchange, response, { type: TYPE, medium: "json", framing });
    }
    const body = await readJson(exchange, response);
    raiseErrors(exchange, response, body);
    if (!response.ok) return body;
    throw failure(exchange, "response", "the response is no event stream", { response, body });
  };
  return post(variables, options, query, { accept: TYPE, read, parse });
}

// Reads a response that may be something other than JSON, by its status and its `Content-Type`.

import { failure, readJson, wait, type Exchange, type Read, type Step } from "./transport.js";
import { essence, forStatus, forType, textOf, type Payload } from "./wire.js";

export interface Reply extends Payload {
  /** Whether the document calls it a JSON string, as it often does a file's content. */
  isString?: boolean;
  /** Reads a form. Only a response that is one has it, so that other bundles leave the decoder out. */
  decode?: (payload: Payload, bytes: ArrayBuffer, type: string) => Promise<unknown>;
  /** Returns a successful sequence's items as they arrive. */
  stream?: (exchange: Exchange, response: Response, reply: Reply) => unknown;
  /** Throws if a body, or the items of a sequence, do not fit `schema`. */
  check?: (exchange: Exchange, response: Response, value: unknown) => void;
}

type Replies = Record<string, Reply[]>;

/** Guesses how to read a body that the document does not describe. */
function guessed(type: string): Reply {
  const isText = /^$|^text\/|[/+](xml|ya?ml)$|urlencoded$/.test(essence(type));
  return { type, medium: /[/+]json$/.test(essence(type)) ? "json" : isText ? "text" : "binary" };
}

/** Reads a whole body. The time limit applies to each chunk. */
async function contentOf(exchange: Exchange, response: Response, type: string): Promise<Blob> {
  const reader = response.body?.getReader();
  if (!reader) return wait(exchange, response.blob());
  const chunks = [];
  for (let next; !(next = await wait(exchange, reader.read())).done; ) chunks.push(next.value);
  return new Blob(chunks, { type });
}

async function decoded(reply: Reply, content: Blob, type: string): Promise<unknown> {
  if (reply.medium === "binary") return content;
  const bytes = await content.arrayBuffer();
  if (reply.decode) return reply.decode(reply, bytes, type);
  if (reply.framing) return reply.framing.read(bytes, type, reply.parse);
  const text = textOf(bytes, type);
  if (reply.medium === "json" && !reply.isString) return text ? (reply.parse ?? JSON.parse)(text) : undefined;
  try {
    // Spring writes a UUID, a date or an enum as JSON, but no other string.
    const mayBeQuoted = reply.isString || reply.type.includes("*");
    return mayBeQuoted && essence(type).endsWith("json") && text[0] === '"' ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** Returns the bodies that are documented for a response. An undeclared success is read as the first. */
function repliesFor(replies: Replies, { ok, status }: Response): Reply[] {
  const first = ok && Object.keys(replies).find((key) => key.startsWith("2"));
  return (first ? (replies[status] ?? replies["2XX"] ?? replies[first]) : forStatus(replies, status)) ?? [];
}

export const read =
  (replies: Replies): Read =>
  async (exchange, response) => {
    const type = response.headers.get("Content-Type") ?? "";
    const described = repliesFor(replies, response);
    // A success with the wrong media type is still read as documented, so that a login page cannot pass for data.
    const asked = forType(described, exchange.headers.get("Accept") ?? "") ?? described[0];
    const reply = forType(described, type) ?? (response.ok ? asked : undefined);
    if (reply?.stream && response.ok) return reply.stream(exchange, response, reply);
    const content = await contentOf(exchange, response, type);
    let body: unknown;
    try {
      if (reply || content.size) body = await decoded(reply ?? guessed(type), content, type);
    } catch (cause) {
      // What is not text stays bytes, even if the document calls it a string.
      if (response.ok && (reply?.isString || (reply ?? guessed(type)).medium === "text")) return content;
      body = await content.text();
      if (response.ok && (reply || cause instanceof RangeError)) {
        throw failure(exchange, "response", "unreadable body", { response, body, cause });
      }
    }
    reply?.check?.(exchange, response, body);
    return body;
  };

/** Explains a stream where the result is a whole body, for an operation whose input can ask for one. */
export const whole: Step = (exchange) => {
  const { read = readJson } = exchange;
  exchange.read = async (_, response) => {
    const type = essence(response.headers.get("Content-Type") ?? "");
    if (!response.ok || type !== "text/event-stream") return read(exchange, response);
    await response.body?.cancel();
    const summary = "the response is an event stream, which the API's document does not declare for this call";
    throw failure(exchange, "response", `${summary}. Read it with \`raw()\`.`, { response });
  };
};

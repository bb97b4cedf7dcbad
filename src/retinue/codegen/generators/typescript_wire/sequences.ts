// Bodies that are a sequence of items: JSON Lines, JSON text sequences and server-sent events.

import { framing, MAX_ITEM_LENGTH, ReportedError, type Framing, type Parse, type Reader } from "./wire.js";

type ServerEvent = { event?: string; id?: string; retry?: number; data?: unknown };
type RawEvent = ServerEvent & { data: string };

const LINE_END = /\r\n|[\r\n]/;
const DONE = "[DONE]";

function bounded(length: number): void {
  if (length > MAX_ITEM_LENGTH) throw new RangeError(`An item is longer than ${MAX_ITEM_LENGTH} characters.`);
}

/** Cuts bytes into texts as they arrive. Each chunk is searched once. `rest` returns the unfinished text. */
function splitter(separator: string | RegExp, type: string) {
  const charset = /;\s*charset="?([^";\s]+)/i.exec(type)?.[1];
  const decoder = new TextDecoder(charset ?? "utf-8", { fatal: true });
  let [pending, isAfterReturn] = ["", false];
  return {
    split(chunk: Uint8Array): string[] {
      let text = decoder.decode(chunk, { stream: true });
      if (separator === LINE_END && text) {
        const endsPair = isAfterReturn && text.startsWith("\n");
        isAfterReturn = text.endsWith("\r");
        if (endsPair) text = text.slice(1);
      }
      const pieces = text.split(separator);
      pieces[0] = pending + pieces[0];
      for (const piece of pieces) bounded(piece.length);
      pending = pieces.pop() ?? "";
      return pieces;
    },
    rest: () => pending + decoder.decode(),
  };
}

function lineReader(type: string, parse: Parse): Reader {
  const { split, rest } = splitter("\n", type);
  function* parsed(pieces: string[]) {
    for (const piece of pieces) if (piece.trim()) yield parse(piece);
  }
  return { feed: (chunk) => parsed(split(chunk)), finish: () => parsed([rest()]) };
}

/** A record may span lines. It is handed over at the line break that completes it, without waiting for the next. */
function recordReader(type: string, parse: Parse): Reader {
  const { split, rest } = splitter("\n", type);
  let [record, depth] = ["", 0];
  function* flush() {
    const text = record;
    [record, depth] = ["", 0];
    if (text.trim()) yield parse(text);
  }
  function* parsed(lines: string[]) {
    for (const line of lines) {
      for (const [index, piece] of line.split("\x1e").entries()) {
        if (index) yield* flush();
        bounded((record += `${piece}\n`).length);
        for (const [mark] of piece.replace(/\\./g, "").matchAll(/"[^"]*"?|[[\]{}]/g)) {
          if (mark === "[" || mark === "{") depth++;
          else if (mark === "]" || mark === "}") depth--;
        }
      }
      if (depth <= 0) yield* flush();
    }
  }
  return {
    feed: (chunk) => parsed(split(chunk)),
    *finish() {
      yield* parsed([rest()]);
      yield* flush();
    },
  };
}

export const lines = (): Framing =>
  framing(lineReader, (type, json) => ({ type, item: (value) => `${json(value ?? null)}\n`, end: "" }));

export const records = (): Framing =>
  framing(recordReader, (type, json) => ({ type, item: (value) => `\x1e${json(value ?? null)}\n`, end: "" }));

/** Cuts bytes into the events that have data. An event named `empty` needs none. */
export function eventSplitter(empty?: string) {
  const { split, rest } = splitter(LINE_END, "");
  let event: ServerEvent = {};
  let data: string | undefined;
  function* ended(lines: string[]): Generator<RawEvent> {
    for (const line of lines) {
      if (!line) {
        if (empty && event.event === empty) data ??= "";
        const whole = data === undefined ? undefined : Object.assign(event, { data });
        [event, data] = [{}, undefined];
        if (whole) yield whole;
        continue;
      }
      const colon = line.indexOf(":");
      const name = colon < 0 ? line : line.slice(0, colon);
      const value = colon < 0 ? "" : line.slice(colon + (line[colon + 1] === " " ? 2 : 1));
      if (name === "data") bounded((data = data === undefined ? value : `${data}\n${value}`).length);
      else if (name === "event" || name === "id") event[name] = value;
      else if (name === "retry" && /^\d+$/.test(value)) event.retry = Number(value);
    }
  }
  return {
    feed: (chunk: Uint8Array) => ended(split(chunk)),
    /** Some servers leave out the last empty line. A body that ends within a line was cut, unless its data is whole. */
    finish(): RawEvent[] {
      const line = rest();
      const last = [...ended([line, ""])];
      if (/^[^:]/.test(line.trim()) && !last.some(({ data }) => isWhole(data))) throw new Error("It ends within an event.");
      return last;
    },
  };
}

const isWhole = (data: string) =>
  data.trim() === DONE || typeof parsedOrText(data, (text) => JSON.parse(text)) === "object";

/** Keeps what is not JSON, such as the `[DONE]` with which many streams end. */
function parsedOrText(text: string, parse: Parse): unknown {
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof SyntaxError) return text;
    throw error;
  }
}

/** `withJson` names the events whose `data` is JSON. `*` stands for all. */
export function events(...withJson: string[]): Framing {
  const hasJson = ({ event }: ServerEvent) => withJson.includes("*") || withJson.includes(event ?? "message");

  function reader(_: string, parse: Parse): Reader {
    const { feed, finish } = eventSplitter();
    function* parsed(ended: Iterable<RawEvent>) {
      for (const event of ended) {
        yield hasJson(event) ? { ...event, data: parsedOrText(event.data, (text) => parse(text, "data")) } : event;
      }
    }
    return { feed: (chunk) => parsed(feed(chunk)), finish: () => parsed(finish()) };
  }

  function written(event: ServerEvent, json: (value: unknown) => string): string {
    const names = (["event", "id", "retry"] as const).filter((name) => (event[name] ?? null) !== null);
    const fields = names.map((name) => `${name}: ${event[name]}`);
    if (fields.some((one) => LINE_END.test(one))) throw new TypeError("An event's name or id cannot hold a line break.");
    if (event.data !== undefined) {
      const text = typeof event.data === "string" && !hasJson(event) ? event.data : json(event.data);
      for (const line of text.split(LINE_END)) fields.push(`data: ${line}`);
    }
    return `${fields.map((one) => `${one}\n`).join("")}\n`;
  }

  return framing(reader, (type, json) => ({ type, item: (event) => written(event as ServerEvent, json), end: "" }));
}

/** How an item's schema describes errors, which are then items like any other. */
interface Declared {
  /** Whether an item may have the property `error`. */
  error?: boolean;
  /** The property whose value may be `"error"`. */
  tag?: string;
}

/** Events whose JSON `data` alone is the item. `[DONE]` ends them, and an error that is not declared is thrown. */
export function data(declared: Declared = {}): Framing {
  function isError(event: RawEvent, item: Record<string, unknown>): boolean {
    if (item["error"]) return !declared.error;
    return event.event === "error" && !(declared.tag && item[declared.tag] === "error");
  }

  function reader(_: string, parse: Parse): Reader {
    const { feed, finish } = eventSplitter();
    function* parsed(ended: Iterable<RawEvent>) {
      for (const event of ended) {
        const text = event.data.trim();
        if (text === DONE) return void (self.isDone = true);
        if (!text && event.event !== "error") continue;
        const item = event.event === "error" ? parsedOrText(text, parse) : parse(text);
        if (isError(event, Object(item))) throw new ReportedError(item);
        yield item;
      }
    }
    const self: Reader = {
      feed: (chunk) => (self.isDone ? [] : parsed(feed(chunk))),
      finish: () => (self.isDone ? [] : parsed(finish())),
    };
    return self;
  }

  return framing(reader, (type, json) => ({ type, item: (value) => `data: ${json(value ?? null)}\n\n`, end: "" }));
}

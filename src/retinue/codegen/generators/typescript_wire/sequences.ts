// Bodies that are a sequence of items: JSON Lines, JSON text sequences and server-sent events.

import { textOf, type Framing } from "./wire.js";

type ServerEvent = { event?: string; id?: string; retry?: number; data?: unknown };

const LINE_END = /\r\n|[\r\n]/;

const inText = (split: (text: string) => unknown[], join: (items: unknown[]) => string): Framing => ({
  read: (bytes, type) => split(textOf(bytes, type)),
  write: (items, type, json) => [join(JSON.parse(json(items))), type],
});

const delimited = (start: string): Framing =>
  inText(
    (text) => text.split(start || "\n").flatMap((piece) => (piece.trim() ? [JSON.parse(piece) as unknown] : [])),
    (items) => items.map((item) => `${start}${JSON.stringify(item)}\n`).join(""),
  );

export const lines = (): Framing => delimited("");
export const records = (): Framing => delimited("\x1e");

/** Keeps what is not JSON, such as the `[DONE]` with which many streams end. */
function parsedOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** `withJson` names the events whose `data` is JSON. `*` stands for all. */
export function events(...withJson: string[]): Framing {
  const hasJson = ({ event }: ServerEvent) => withJson.includes("*") || withJson.includes(event ?? "message");

  /** Returns each event that has data and is ended by an empty line. */
  function split(text: string): ServerEvent[] {
    const found: ServerEvent[] = [];
    let [event, data]: [ServerEvent, string[]] = [{}, []];
    for (const line of text.split(LINE_END).slice(0, -1)) {
      const [, name, value = ""] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
      if (name === "data") data.push(value);
      else if (name === "event" || name === "id") event[name] = value;
      else if (name === "retry" && /^\d+$/.test(value)) event.retry = Number(value);
      else if (!line) {
        if (data.length) found.push({ ...event, data: hasJson(event) ? parsedOrText(data.join("\n")) : data.join("\n") });
        [event, data] = [{}, []];
      }
    }
    return found;
  }

  function written(event: ServerEvent): string {
    const names = (["event", "id", "retry"] as const).filter((name) => (event[name] ?? null) !== null);
    const fields = names.map((name) => `${name}: ${event[name]}`);
    if (fields.some((one) => LINE_END.test(one))) throw new TypeError("An event's name or id cannot hold a line break.");
    if (event.data !== undefined) {
      const text = typeof event.data === "string" && !hasJson(event) ? event.data : JSON.stringify(event.data);
      for (const line of text.split(LINE_END)) fields.push(`data: ${line}`);
    }
    return `${fields.map((one) => `${one}\n`).join("")}\n`;
  }

  return inText(split, (items) => (items as ServerEvent[]).map(written).join(""));
}

// Reads strings of the format `date-time` as `Date`.

import { convert, type Parent, type Places } from "./places.js";

export type { Places };

/** A value as JSON has it, with text for each `Date`. */
export type Written<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Name in keyof Value]: Written<Value[Name]> }
    : Value;

/** Converts a date and time. Servers that leave out the offset usually mean UTC, and never the reader's zone. */
function toDate(value: unknown): unknown {
  const found = typeof value === "string" && /^(\d{4}-\d\d-\d\d)[T ]([\d:.]+)(Z|[+-]\d\d:?\d\d)?$/.exec(value.toUpperCase());
  if (!found) return value;
  const [, day = "", clock = "", zone = "Z"] = found;
  const offset = zone.replace(/(\d\d)(\d\d)$/, "$1:$2");
  const date = new Date(`${day}T${clock.replace(/^(.{5}):60/, "$1:59")}${offset}`);
  const time = date.getTime();
  // `Date` reads the 30th of February as a day in March.
  if (Number.isNaN(time) || !new Date(day).toJSON()?.startsWith(day)) return value;
  const fraction = /\.\d{4,}/.exec(clock)?.[0];
  if (!fraction) return date;
  // A `Date` holds only milliseconds, but a cursor or a version must go back to the server with all its digits.
  function toISOString(): string {
    const text = Date.prototype.toISOString.call(date);
    return date.getTime() === time ? text.replace(/\.\d+/, fraction!) : text;
  }
  return Object.defineProperty(date, "toISOString", { value: toISOString });
}

/** Converts the dates of a value, in place. */
export const revived = (value: unknown, places: Places): unknown => convert(value, places, toDate);

/** Returns a function that reads JSON with `parse`. Its `key` is given if the text is only that property of the value. */
export const parser =
  (places: Places, parse: (text: string, key?: string) => unknown = (text) => JSON.parse(text)) =>
  (text: string, key?: string): unknown =>
    key ? (revived({ [key]: parse(text, key) }, places) as Parent)[key] : revived(parse(text), places);

/** Returns a function that reads a form with `decode`. */
export const decoder =
  <Given extends unknown[]>(places: Places, decode: (...given: Given) => Promise<unknown>) =>
  async (...given: Given): Promise<unknown> =>
    revived(await decode(...given), places);

// Reads 64-bit integers as `bigint`, exactly.

import { convert, type Key, type Parent, type Places } from "./places.js";

export type { Places };

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

/** Converts the integers at `places`, in place. `digitsAt` gives the text of one that a `number` has rounded. */
const exact = (whole: unknown, places: Places, digitsAt: (path: Key[]) => string): unknown =>
  convert(whole, places, (value, path) => {
    if (typeof value !== "number" || !Number.isInteger(value)) return value;
    return BigInt(Number.isSafeInteger(value) ? value : digitsAt(path));
  });

/** Returns a function that reads JSON. Its `key` is given if the text is only that property of the value. */
export const parser =
  (places: Places) =>
  (text: string, key?: string): unknown => {
    const wrapped = (value: unknown) => (key ? { [key]: value } : value);
    let texts: unknown;
    function digitsAt(path: Key[]): string {
      texts ??= wrapped(JSON.parse(text.replace(TOKEN, (token, number?: string) => (number ? `"${token}"` : token))));
      const written = path.reduce((inner, step) => (inner as Parent)[step], texts) as string;
      const digits = /^(-?\d+)(?:\.0*)?$/.exec(written)?.[1];
      if (!digits) throw new RangeError(`${written} is too large to be read exactly, unless it is written in digits.`);
      return digits;
    }
    const value = exact(wrapped(JSON.parse(text)), places, digitsAt);
    return key ? (value as Parent)[key] : value;
  };

/** Converts the integers of a value that was not read from JSON, such as a sample. */
export const revived = (value: unknown, places: Places): unknown =>
  exact(value, places, (path) => `${BigInt(path.reduce((inner, step) => (inner as Parent)[step], value) as number)}`);

// Refuses integers that a `number` cannot hold exactly, since a rounded id would name something else.

import type { Parse } from "./wire.js";

/** Where a value has integers, by property. A list has the places of its items, and `true` covers all below it. */
export type Places = true | { readonly [key: string]: Places };

/** Returns `value`, or throws if it has a number at `places` that may have been rounded. */
function checked(value: any, places: any, name = "body"): unknown {
  const size = places === true && typeof value === "number" ? Math.abs(value) : 0;
  // From 1e21 on, a number is taken for a float.
  if (size >= 2 ** 53 && size < 1e21) throw new RangeError(`\`${name}\` would be rounded. See options.typescript.int64.`);
  if (places && typeof value === "object") {
    for (const key in value) checked(value[key], places === true || Array.isArray(value) ? places : places[key], key);
  }
  return value;
}

/** Returns a function that reads JSON and checks it. Only a text with 16 digits in a row needs that. */
export const parser = (places: Places) => (text: string) => checked(JSON.parse(text), /\d{16}/.test(text) && places);

/** Returns a parser for the items of a sequence, or for what `parse` reads. */
export const around =
  (places: Places, parse: Parse = (text) => JSON.parse(text)): Parse =>
  (text, key) => {
    const value = parse(text, key);
    if (/\d{16}/.test(text)) checked(key ? { [key]: value } : value, places);
    return value;
  };

/** Returns a step that checks a call's input. */
export const ofInput = (places: Places) => (exchange: { input: unknown }) => checked(exchange.input, places);

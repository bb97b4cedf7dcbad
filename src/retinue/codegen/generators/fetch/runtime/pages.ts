// Goes from one page of a list to the next.

import { ApiError, type Call, type Items, type Options } from "./client.js";
import { json } from "./encoding.js";
import { uuid } from "./request.js";
import { publicHeaders, type Choices, type Step } from "./transport.js";

type Keys = readonly string[];

export interface Paging {
  style: "cursor" | "url" | "link" | "offset" | "page";
  /** Where a page has its items. Without keys, the page is the list. */
  items: Keys;
  /** Where the input has the cursor, the offset or the page's number. */
  parameter?: Keys;
  /** Where a page has the next cursor or address. Failing that, the cursor is the last item's `itemCursor`. */
  next?: Keys;
  itemCursor?: Keys;
  hasNext?: Keys;
  totalPages?: Keys;
  /** The first offset or number, if it is not 0. */
  first?: number;
  /** The header with the idempotency key, which must be new for each page. */
  key?: string;
}

/** A page, with the cursor, offset, number or address of the next one. That is undefined after the last. */
export interface Turn<Page> {
  page: Page;
  next: unknown;
}

/** The type at `Path`, in whichever members of `Value` have it. */
export type At<Value, Path> = Path extends [infer First, ...infer Rest]
  ? Value extends unknown
    ? First extends keyof Value
      ? At<Value[First], Rest>
      : never
    : never
  : Value;
export type ItemAt<Page, Path> = Extract<At<Page, Path>, readonly unknown[]>[number];

type Operation<Page> = (input: any, options?: Options) => Call<Page, unknown>;

const at = (value: unknown, keys: Keys | undefined): unknown => keys?.reduce((inner: any, key) => inner?.[key], value);

const put = (target: any, [key, ...rest]: Keys, value: unknown): unknown =>
  key === undefined ? value : { ...target, [key]: put(target?.[key], rest, value) };

const present = (value: unknown) =>
  value === null || value === "" ? undefined : value instanceof Date ? value.toJSON() : value;

function itemsOf(paging: Paging, page: unknown): readonly unknown[] {
  const items = at(page, paging.items) ?? [];
  if (!Array.isArray(items)) throw new ApiError("response", "A page's items are not a list.", { body: page });
  return items;
}

/** Returns the address of the link whose relations include `next`. */
function nextLink(header: string): string | undefined {
  for (const [, address, parameters = ""] of header.matchAll(/<([^<>]*)>((?:[^<"]|"[^"]*")*)/g)) {
    for (const [, name = "", quoted, bare] of parameters.matchAll(/;\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^\s;,]*))/g)) {
      if (name.toLowerCase() === "rel" && /(^|\s)next(\s|$)/i.test(quoted ?? bare ?? "")) return address;
    }
  }
  return undefined;
}

/** Returns the cursor, offset or number of the page after the one that `current` asked for, if there is one. */
export function nextValue(paging: Paging, page: unknown, current: unknown): unknown {
  const items = itemsOf(paging, page);
  if (at(page, paging.hasNext) === false) return undefined;
  if (paging.style === "cursor") {
    return present(at(page, paging.next)) ?? present(at(items[items.length - 1], paging.itemCursor));
  }
  if (!items.length) return undefined;
  const { first = 0 } = paging;
  const number = Number(current ?? first);
  if (paging.style === "offset") return number + items.length;
  return number - first + 1 >= Number(at(page, paging.totalPages) ?? Infinity) ? undefined : number + 1;
}

function following(paging: Paging, input: unknown, page: unknown, response: Response, sentTo: URL): unknown {
  if (paging.parameter) return nextValue(paging, page, at(input, paging.parameter));
  const address = present(paging.style === "url" ? at(page, paging.next) : nextLink(response.headers.get("Link") ?? ""));
  if (address === undefined || at(page, paging.hasNext) === false) return undefined;
  try {
    const url = new URL(`${address}`, sentTo);
    if (/^https?:$/.test(url.protocol)) return url.href;
  } catch {}
  throw new ApiError("response", "The next page's address is no HTTP URL.", { response, body: page });
}

/** Sends the request to `address`. Credentials and the caller's headers go only to the API's own origin. */
const goTo =
  (address: string): Step =>
  (exchange) => {
    const url = new URL(address);
    if (url.origin === exchange.url.origin) {
      const missing = exchange.keys?.filter((pair) => !url.searchParams.has(decodeURIComponent(pair.split("=")[0]!)));
      url.search = [url.search.slice(1), ...(missing ?? [])].filter(Boolean).join("&");
    } else {
      exchange.headers = publicHeaders(exchange.headers);
      exchange.options.credentials = "omit";
    }
    exchange.url = url;
  };

/** Fetches one page. `position` is the `next` of the turn before, or undefined for the page that the input names. */
export async function turn<Page>(
  operation: Operation<Page>,
  paging: Paging,
  given: unknown,
  options: Options | undefined,
  position?: unknown,
): Promise<Turn<Page>> {
  const isLater = position !== undefined;
  const input = isLater && paging.parameter ? put(given, paging.parameter, position) : given;
  let sentTo!: URL;
  const last: Step = (exchange) => {
    if (isLater && paging.key) exchange.headers.set(paging.key, uuid());
    if (isLater && !paging.parameter) goTo(position as string)(exchange);
    sentTo = exchange.url;
  };
  const result = await operation(input, { ...options, last } as Choices).settled();
  if (!result.ok) throw result.error;
  const { data: page, response } = result;
  return { page, next: following(paging, input, page, response, response.url ? new URL(response.url) : sentTo) };
}

export function all<Item, Page>(
  operation: Operation<unknown>,
  paging: Paging,
  input: unknown,
  options: Options | undefined,
): Items<Item, Page> {
  const isCounted = paging.style === "offset" || paging.style === "page";
  const repeated = (what: string, body: unknown) =>
    new ApiError("response", `The server repeats ${what}, so the list would never end.`, { body });

  async function* pages(): AsyncGenerator<Page> {
    const seen = new Set([at(input, paging.parameter)]);
    let position: unknown;
    let before: string | undefined;
    for (;;) {
      const { page, next }: Turn<unknown> = await turn(operation, paging, input, options, position);
      const content = isCounted ? json(itemsOf(paging, page)) : undefined;
      if (isCounted && content === before) throw repeated("a page", page);
      yield page as Page;
      if (next === undefined && at(page, paging.hasNext) === true) {
        throw new ApiError("response", "The server has more pages, but does not say how to reach them.", { body: page });
      }
      if (next === undefined) return;
      if (seen.has(next)) throw repeated("a cursor or an address", page);
      if (!isCounted) seen.add(next);
      [position, before] = [next, content];
    }
  }

  return {
    pages,
    async *[Symbol.asyncIterator]() {
      for await (const page of pages()) yield* itemsOf(paging, page) as Item[];
    },
  };
}

"""Keys, options and hooks, with a real QueryClient and React, against a server on loopback."""

import json

import pytest

from tests.support.browser import run_with_msw
from tests.support.generated import api, generate, record, write
from tests.support.node import check_types

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
PAGE = record(items={"type": "array", "items": STRING}, meta=record(next=STRING)) | {"required": ["items"]}


def content(schema, media_type="application/json"):
    return {"description": "", "content": {media_type: {"schema": schema}}}


def operation(name, tag="pets", schema=PAGE, **more):
    responses = {"200": content(schema), "404": content(record(reason=STRING))}
    return {"operationId": name, "tags": [tag], "responses": responses, **more}


CURSOR = [{"name": "cursor", "in": "query", "schema": STRING}]
BODY = content(record(name=STRING, page=INTEGER)) | {"required": True}
NAMES = {"type": "array", "items": STRING}


def paged(name, parameter, schema=STRING, **fields):
    parameters = [{"name": parameter, "in": "query", "schema": schema}]
    parameters.append({"name": "limit", "in": "query", "schema": INTEGER})
    page = record(items=NAMES, **fields) | {"required": ["items"]}
    return {"get": operation(name, "lists", page, parameters=parameters)}


LINKED = paged("byLink", "filter")
LINKED["get"]["responses"]["200"]["headers"] = {"Link": {"schema": STRING}}
EVENTS = {"responses": {"200": content(record(name=STRING), "text/event-stream")}}
DOCUMENT = api(
    paths={
        "/by/cursor": paged("byCursor", "cursor", next_cursor=STRING),
        "/by/url": paged("byUrl", "filter", nextLink=STRING),
        "/by/link": LINKED,
        "/by/offset": paged("byOffset", "offset", INTEGER),
        "/by/page": paged("byPage", "page", INTEGER | {"default": 1}),
        "/events": {"get": operation("watch", "lists") | EVENTS, "post": operation("chat", "lists") | EVENTS},
        "/busy": {"get": operation("busy", "lists"), "put": operation("putBusy", "lists")},
        "/pets": {
            "get": operation("listPets", parameters=CURSOR),
            "post": operation("addPet", requestBody=BODY),
        },
        "/pets/{id}": {"get": operation("showPet")},
        "/search": {"post": operation("search", requestBody=BODY)},
        "/upload": {"post": operation("upload", requestBody=content({}, "image/png"))},
        "/ping": {"get": operation("ping", "shop") | {"responses": {"204": {"description": ""}}}},
        "/a": {"get": operation("useCoupon", "odd"), "put": operation("couponKey", "odd")},
        "/b": {
            "get": operation("query", "odd"),
            "put": operation("delete", "odd"),
            "head": operation("api", "odd"),
        },
    }
)
USAGES = {
    "listPets": {"page_param": "cursor", "next_page": "meta.next"},
    "search": {"query": True, "page_param": "page"},
}
SDL = """
type Query { pets(after: String): Pets! }
type Pets { names: [String!]!, cursor: String, hasMore: Boolean! }
type Mutation { rename(name: String!): String! }
"""
PAGES = {"pets": {"page_param": "after", "next_page": "cursor", "has_next": "hasMore"}}
SCRIPT = """
import { createServer } from "node:http";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { dehydrate, hydrate, QueryClient, QueryClientProvider, skipToken } from "@tanstack/react-query";
import { createElement } from "react";
import { renderToString } from "react-dom/server";
import * as h from "./rest/hooks/index.js";
import * as g from "./graph/hooks/index.js";
import { configure } from "./rest/fetch/index.js";
import { configure as configureGraph } from "./graph/fetch/index.js";

let tries = 0;
function list(url, response, send) {
  const query = Object.fromEntries(url.searchParams);
  const index = Number(query.cursor ?? query.at ?? query.offset ?? (query.page ?? 1) - 1);
  const next = index < 1 ? `?at=${index + 1}` : undefined;
  if (next) response.setHeader("Link", `<${next}>; rel="next"`);
  send({ items: ["a", "b"].slice(index, index + 1), next_cursor: "1", nextLink: next });
}
const server = createServer(async (request, response) => {
  const body = await text(request);
  const send = (value, status = 200) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
  if (request.url === "/graphql") {
    const { after, name } = JSON.parse(body).variables;
    const pets = { names: [after ?? "first"], cursor: "c", hasMore: !after };
    return send({ data: { rename: name, pets } });
  }
  if (request.url.startsWith("/by/")) return list(new URL(request.url, "http://localhost"), response, send);
  if (request.url === "/busy") return tries++, response.writeHead(503, { "retry-after-ms": "1" }).end();
  if (request.url === "/events") {
    response.writeHead(200, { "content-type": "text/event-stream" }).write('data: {"name":"a"}\\n\\n');
    return server.once("proceed", () => response.end('data: {"name":"b"}\\n\\n'));
  }
  if (request.url === "/ping") return response.writeHead(204).end();
  if (request.url === "/pets/slow") return server.emit("slow", response);
  if (request.url === "/pets/gone") return send({ reason: "sold" }, 404);
  send({ items: [request.url + body], meta: request.url === "/pets" ? { next: "2" } : {} });
}).listen(0, "127.0.0.1");
await once(server, "listening");
configure({ baseUrl: `http://127.0.0.1:${server.address().port}` });
configureGraph({ baseUrl: `http://127.0.0.1:${server.address().port}/graphql` });

let client = new QueryClient();
function use(hook) {
  let result;
  const Probe = () => ((result = hook()), null);
  renderToString(createElement(QueryClientProvider, { client }, createElement(Probe)));
  return result;
}
const matching = (queryKey) => client.getQueriesData({ queryKey }).length;
const items = ({ pages }) => pages.flatMap((page) => page.items ?? page.names);
const found = { key: h.showPetOptions({ path: { id: "1" } }).queryKey };
for (const id of ["1", "2"]) await client.fetchQuery(h.showPetOptions({ path: { id } }));
await client.fetchQuery(h.listPetsOptions());
found.empty = await client.fetchQuery(h.pingOptions());
found.pages = items(await client.fetchInfiniteQuery({ ...h.listPetsInfiniteOptions(), pages: 5 }));
const keys = [h.queryKeys.all, h.queryKeys.tags.pets, h.listPetsKey(), h.showPetKey({ path: { id: "2" } })];
found.matches = keys.map(matching);
found.selected = use(() => h.useShowPet({ path: { id: "2" } }, { select: (page) => page.items[0] })).data;
found.skipped = use(() => h.useShowPet(skipToken)).fetchStatus;
found.infinite = items(use(() => h.useListPetsInfinite()).data);
const getNextPageParam = (_, __, page) => page + 1;
const counted = use(() => h.useSearchInfinite({ body: { page: 1 } }, { getNextPageParam }));
await counted.refetch();
found.counted = items((await counted.fetchNextPage()).data);
found.posted = (await client.fetchQuery(h.searchOptions({ body: { name: "a" } }))).items;
found.mutated = (await use(() => h.useAddPet()).mutateAsync({ body: { name: "Rex" } })).items;
const gone = client.fetchQuery(h.showPetOptions({ path: { id: "gone" } }));
found.failed = await gone.catch((error) => [error.status, error.body]);
found.graphPages = items(await client.fetchInfiniteQuery({ ...g.petsInfiniteOptions(), pages: 5 }));
found.graphMutated = await use(() => g.useRename()).mutateAsync({ name: "Tom" });

found.styles = {};
for (const style of ["Cursor", "Url", "Link", "Offset", "Page"]) {
  // The first page is fetched by a server, and the rest by a page that it has rendered.
  await client.prefetchInfiniteQuery(h[`by${style}InfiniteOptions`]());
  const state = JSON.parse(JSON.stringify(dehydrate(client)));
  hydrate((client = new QueryClient()), state);
  let result = use(h[`useBy${style}Infinite`]);
  while (result.hasNextPage) result = await result.fetchNextPage({ throwOnError: true });
  found.styles[style] = items(result.data);
}

const watching = client.fetchQuery(h.watchOptions());
const soFar = () => client.getQueryData(h.watchOptions().queryKey);
await new Promise((resolve) => client.getQueryCache().subscribe(() => soFar() && resolve()));
found.watched = [soFar(), (server.emit("proceed"), await watching)];
const stream = await use(() => h.useChat()).mutateAsync();
server.emit("proceed");
found.chatted = await Array.fromAsync(stream);

const counting = (work) => ((tries = 0), work().catch(() => tries));
const retry = { retry: 1, retryDelay: 0 };
client = new QueryClient({ defaultOptions: { queries: retry } });
found.tries = [
  await counting(() => client.fetchQuery(h.busyOptions())),
  await counting(() => client.fetchQuery(h.busyOptions(undefined, { maxRetries: 3 }))),
  await counting(() => use(() => h.usePutBusy()).mutateAsync()),
  await counting(() => use(() => h.usePutBusy(retry)).mutateAsync()),
];

void client.prefetchQuery(h.showPetOptions({ path: { id: "slow" } }));
const [slow] = await once(server, "slow");
await Promise.all([once(slow, "close"), client.cancelQueries({ queryKey: h.showPetKey() })]);
found.cancelled = !slow.writableEnded;
console.log(JSON.stringify(found));
process.exit();
"""
EXPECTED = {
    "key": ["Test", "pets", "showPet", {"path": {"id": "1"}}],
    "empty": None,
    "pages": ["/pets", "/pets?cursor=2"],
    "matches": [5, 4, 2, 1],
    "selected": "/pets/2",
    "skipped": "idle",
    "infinite": ["/pets", "/pets?cursor=2"],
    "counted": ['/search{"page":1}', '/search{"page":2}'],
    "posted": ['/search{"name":"a"}'],
    "mutated": ['/pets{"name":"Rex"}'],
    "failed": [404, {"reason": "sold"}],
    "graphPages": ["first", "c"],
    "graphMutated": "Tom",
    "styles": {style: ["a", "b"] for style in ("Cursor", "Url", "Link", "Offset", "Page")},
    "watched": [[{"name": "a"}], [{"name": "a"}, {"name": "b"}]],
    "chatted": [{"name": "a"}, {"name": "b"}],
    "tries": [2, 4, 3, 2],
    "cancelled": True,
}
USES = """
import { QueryClient, skipToken, useInfiniteQuery, useQuery, useSuspenseQuery } from "@tanstack/react-query";
import * as h from "./rest/hooks/index.js";
import * as g from "./graph/hooks/index.js";
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is = <A,>() => <B,>(_: B, ..._proof: Same<A, B> extends true ? [] : [never]) => {};

is<number | undefined>()(h.useListPets(undefined, { select: (page) => page.items.length }).data);
is<string[] | undefined>()(h.useShowPet(Math.random() ? skipToken : { path: { id: "1" } }).data?.items);
is<null | undefined>()(h.usePing().data);
is<string[]>()(useSuspenseQuery(h.listPetsOptions()).data.items);
is<string[] | undefined>()(new QueryClient().getQueryData(h.listPetsOptions().queryKey)?.items);
const results = [h.useListPets(), useQuery(h.listPetsOptions()), h.useAddPet(), h.useListPetsInfinite()];
for (const { error } of results) {
  if (error?.status === 404) is<string | undefined>()(error.body.reason);
}
is<string[] | undefined>()(useInfiniteQuery(h.listPetsInfiniteOptions()).data?.pages[0].items);
h.useSearchInfinite({ body: {} }, { getNextPageParam: (page, _, last) => (last ?? 0) + page.items.length });
h.useAddPet({ onSuccess: (page, input) => [page.items, input.body.name] }).mutate({ body: {} });
h.useCouponKey().mutate();
is<string[] | undefined>()(h.useByLinkInfinite().data?.pages[0].items);
is<number | undefined>()(h.useByOffsetInfinite().data?.pageParams[0]);
is<string[] | undefined>()(useInfiniteQuery(h.byCursorInfiniteOptions()).data?.pages[0].items);
is<string | undefined>()(h.useWatch().data?.[0].name);
for await (const item of await h.useChat().mutateAsync()) is<string | undefined>()(item.name);
is<string[] | undefined>()(g.usePetsInfinite().data?.pages[0].names);
// @ts-expect-error
h.useShowPet();
// @ts-expect-error
h.useAddPet().mutate({ body: { name: 1 } });
// @ts-expect-error
h.useSearchInfinite({ body: {} }, {});
// @ts-expect-error
g.useRename().mutate({});
"""


def generated(document, usages, **settings):
    return generate(document, ["tanstack-query"], enrichments={"tanstack-query": usages}, **settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    for name, artifacts in (("rest", generated(DOCUMENT, USAGES)), ("graph", generated(SDL, PAGES))):
        assert artifacts.manifest.issues == []
        write(artifacts, folder / name)
    return folder


def test_queries_are_fetched_paged_matched_and_cancelled(folder):
    assert json.loads(run_with_msw(folder, SCRIPT)) == EXPECTED


def test_inputs_data_selections_and_errors_are_typed(folder):
    (folder / "uses.ts").write_text(USES)
    check_types(folder)


def test_an_option_names_the_root_of_all_keys():
    files = generated(DOCUMENT, {}, options={"tanstack-query": {"key": "shop"}}).files
    assert b'ROOT = "shop";' in files["hooks/query.ts"] and b'all: ["shop"]' in files["hooks/keys.ts"]


@pytest.mark.parametrize(
    ("name", "usage", "words"),
    [
        ("listPets", {"page_param": "curser"}, "Did you mean `cursor`?"),
        ("listPets", {"page_param": "cursor", "next_page": "meta.nxt"}, "Did you mean `next`?"),
        ("listPets", {"next_page": "meta.next"}, "needs `page_param`"),
        ("search", {"page_param": "page"}, "Add `query = true`."),
        ("upload", {"query": True}, "A file cannot be part of a query's key."),
    ],
)
def test_an_enrichment_that_does_not_fit_is_an_error(name, usage, words):
    [issue] = generated(DOCUMENT, {name: usage}).manifest.issues
    assert issue.level == "error" and words in issue.message

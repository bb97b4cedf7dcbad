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
DOCUMENT = api(
    paths={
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
import { QueryClient, QueryClientProvider, skipToken } from "@tanstack/react-query";
import { createElement } from "react";
import { renderToString } from "react-dom/server";
import * as h from "./rest/hooks/index.js";
import * as g from "./graph/hooks/index.js";
import { configure } from "./rest/fetch/index.js";
import { configure as configureGraph } from "./graph/fetch/index.js";

const server = createServer(async (request, response) => {
  const body = await text(request);
  const send = (value, status = 200) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
  if (request.url === "/graphql") {
    const { after, name } = JSON.parse(body).variables;
    const pets = { names: [after ?? "first"], cursor: "c", hasMore: !after };
    return send({ data: { rename: name, pets } });
  }
  if (request.url === "/ping") return response.writeHead(204).end();
  if (request.url === "/pets/slow") return server.emit("slow", response);
  if (request.url === "/pets/gone") return send({ reason: "sold" }, 404);
  send({ items: [request.url + body], meta: request.url === "/pets" ? { next: "2" } : {} });
}).listen(0, "127.0.0.1");
await once(server, "listening");
configure({ baseUrl: `http://127.0.0.1:${server.address().port}` });
configureGraph({ baseUrl: `http://127.0.0.1:${server.address().port}/graphql` });

const client = new QueryClient();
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

"""The handlers, behind msw's own matching."""

import json

import pytest

from tests.support.browser import run_with_msw
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def reply(schema=STRING, media_type="application/json"):
    return {"description": "", "content": {media_type: {"schema": schema}}}


def get(name, responses, **more):
    return {"get": {"operationId": name, "responses": responses, **more}}


def paged(name, parameter, page):
    parameters = [{"name": "limit", "in": "query", "schema": INTEGER}, {"in": "query"} | parameter]
    return {f"/{name}": get(name, {"200": reply(page)}, parameters=parameters)}


def page_of(**more):
    item = record(id=STRING) | {"required": ["id"]}
    return record(data={"type": "array", "items": item}, **more) | {"required": ["data", *more]}


CURSOR = {"name": "cursor", "schema": STRING}
PAGES = {
    **paged("byCursor", CURSOR, page_of(next_cursor={"type": ["string", "null"]})),
    **paged("byItem", CURSOR | {"name": "starting_after"}, page_of(has_more={"type": "boolean"})),
    **paged("byUrl", CURSOR | {"name": "filter"}, page_of(links=record(next=STRING | {"format": "uri"}))),
    **paged("byOffset", {"name": "offset", "schema": INTEGER}, page_of()),
    **paged("byPage", {"name": "page", "schema": INTEGER | {"default": 1}}, page_of()),
}
EVENTS = {"content": reply(ref("Pet"))["content"] | reply(ref("Pet"), "text/event-stream")["content"]}
PATHS = {
    **PAGES,
    "/chat": {
        "post": {
            "operationId": "chat",
            "requestBody": reply(record(stream={"type": "boolean"})),
            "responses": {"200": EVENTS},
        }
    },
    "/watch": get("watch", {"200": EVENTS}),
    "/pets/{pet-id}": get("showPet", {"200": reply(ref("Pet")), "4XX": reply(ref("Error"))})
    | {"delete": {"operationId": "delete", "responses": {"204": {"description": ""}}}},
    "/pets/{other}": get("hidden", {}),
    "/pets/mine": get("myPets", {"default": reply({"type": "array", "items": ref("Pet")})}),
    "/pets/{id}:export": get("export", {"200": reply(STRING, "text/csv")}),
    "/pets": {
        "post": {
            "operationId": "addPet",
            "requestBody": reply(ref("Pet")),
            "responses": {"201": reply(ref("Pet"))},
        }
    },
    "/photo": get("photo", {"200": reply({}, "image/png")}, servers=[{"url": "http://127.0.0.1:2"}]),
}
SCHEMAS = {"Pet": record(name=STRING) | {"required": ["name"]}, "Error": record(code={"type": "integer"})}
DOCUMENT = api(SCHEMAS, PATHS) | {"servers": [{"url": "http://127.0.0.1:1/v1"}]}
SCRIPT = """
import { getResponse } from "msw";
import * as m from "./msw/index.js";
async function ask(path, handlers = m.handlers, init = {}) {
  const response = await getResponse(handlers, new Request(new URL(path, "http://127.0.0.1:1/v1/"), init));
  return response ? [response.status, response.headers.get("content-type"), await response.text()] : null;
}
const echo = m.mockAddPet(async ({ request }) => ({ data: await request.json() }));
const once = [m.mockShowPet({ status: 404 }, { once: true }), ...m.handlers];
const found = {
  sample: await ask("pets/7?x=1"),
  literal: await ask("pets/mine"),
  suffix: await ask("pets/7:export"),
  empty: await ask("pets/7", m.handlers, { method: "DELETE" }),
  ownServer: await ask("http://127.0.0.1:2/photo"),
  elsewhere: [await ask("/pets/7"), await ask("http://127.0.0.1:2/v1/pets/7"), await ask("pets/7/8")],
  data: await ask("pets/7", [m.mockShowPet({ data: { name: "Rex" } })]),
  status: await ask("pets/7", [m.mockShowPet({ status: 404 })]),
  unlisted: await ask("pets/7", [m.mockShowPet({ status: 503 })]),
  params: await ask("pets/a%2Fb", [m.mockShowPet(({ params }) => ({ data: { name: params["pet-id"] } }))]),
  echo: await ask("pets", [echo], { method: "POST", body: '{"name":"Tom"}' }),
  response: await ask("pets/7", [m.mockShowPet(() => new Response("tea", { status: 418 }))]),
  once: [(await ask("pets/7", once))[0], (await ask("pets/7", once))[0]],
};
m.configureMocks({ baseUrl: "/api/" });
found.moved = [await ask("pets/7"), (await ask("http://127.0.0.1:3/api/pets/7"))[0]];
console.log(JSON.stringify(found));
"""
STREAMS = """
import { getResponse } from "msw";
import * as m from "./msw/index.js";
const send = (path, handlers = m.handlers, init = {}) =>
  getResponse(handlers, new Request(`http://127.0.0.1:1/v1/${path}`, init));
const chat = (stream, handlers) =>
  send("chat", handlers, { method: "POST", body: JSON.stringify({ stream }) });
const shown = async (response) => [response.headers.get("content-type"), await response.text()];
const found = { closed: false };
found.sample = [await shown(await chat(false)), await shown(await chat(true))];
found.accepted = await shown(await send("watch", m.handlers, { headers: { Accept: "text/event-stream" } }));
const reading = m.mockChat(async ({ request }) => void (await request.json()));
found.read = await shown(await chat(true, [reading]));
found.listed = await shown(await chat(true, [m.mockChat({ data: [{ name: "a" }, { name: "b" }] })]));
async function* endless() {
  try {
    for (;;) yield { name: "again" };
  } finally {
    found.closed = true;
  }
}
const reader = (await chat(true, [m.mockChat(() => ({ data: endless() }))])).body.getReader();
found.first = new TextDecoder().decode((await reader.read()).value);
await reader.cancel();
async function* failing() {
  throw new Error("gone");
}
const broken = await chat(true, [m.mockChat({ data: failing() })]);
found.failed = await broken.text().catch((error) => error.message);
const photo = m.mockPhoto({ data: [Buffer.from("a"), Buffer.from("b")].values() });
found.bytes = await (await getResponse([photo], new Request("http://127.0.0.1:2/photo"))).text();

const page = async (path, handlers) => (await send(path, handlers)).json();
const paths = ["byCursor", "byItem", "byItem?starting_after=id", "byUrl"];
paths.push("byOffset?offset=0", "byOffset?offset=1", "byPage?page=1", "byPage?page=2");
found.pages = await Promise.all(paths.map((path) => page(path)));
const data = { data: [{ id: "7" }], next_cursor: "c" };
const own = [m.mockByCursor({ data }), m.mockByCursor({ data }, { once: true })];
own.push(m.mockByCursor(() => ({ data })));
found.own = await Promise.all(own.map((handler) => page("byCursor?cursor=c", [handler])));
console.log(JSON.stringify(found));
"""
USES = """
import { mockAddPet, mockByItem, mockChat, mockShowPet } from "./msw/index.js";
// @ts-expect-error
mockByItem({ data: { data: [] } });
mockChat({ data: { name: "Rex" } });
mockChat({ data: [{ name: "Rex" }] });
mockChat(() => ({ data: (async function* () { yield { name: "Rex" }; })() }));
// @ts-expect-error
mockChat(() => ({ data: (async function* () { yield { name: 1 }; })() }));
mockShowPet({ status: 404, data: { code: 1 } });
mockShowPet(({ params }) =>
  params["pet-id"] ? { data: { name: "Rex" } } : { status: 404, data: { code: 1 } });
mockAddPet(async ({ request }) => ({ status: 201, data: { name: (await request.json()).name } }));
// @ts-expect-error
mockShowPet({ data: { code: 1 } });
// @ts-expect-error
mockShowPet({ status: 404, data: { code: "1" } });
// @ts-expect-error
mockShowPet(({ params }) => ({ data: { name: params.other } }));
// @ts-expect-error
mockAddPet(async ({ request }) => ({ data: { name: (await request.json()).age } }));
"""
JSON = "application/json"
EXPECTED = {
    "sample": [200, JSON, '{"name":"name"}'],
    "literal": [200, JSON, '[{"name":"name"}]'],
    "suffix": [200, "text/csv", "sample"],
    "empty": [204, None, ""],
    "ownServer": [200, "image/png", "sample"],
    "elsewhere": [None, None, None],
    "data": [200, JSON, '{"name":"Rex"}'],
    "status": [404, JSON, '{"code":1}'],
    "unlisted": [503, None, ""],
    "params": [200, JSON, '{"name":"a/b"}'],
    "echo": [201, JSON, '{"name":"Tom"}'],
    "response": [418, "text/plain;charset=UTF-8", "tea"],
    "once": [404, 200],
    "moved": [None, 200],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write(generate(DOCUMENT, ["msw"]), folder := tmp_path_factory.mktemp("msw"))
    return folder


def test_handlers_answer_with_the_sample_or_with_what_they_are_given(folder):
    assert json.loads(run_with_msw(folder, SCRIPT)) == EXPECTED


def test_handlers_stream_and_their_pages_end(folder):
    def events(*names):
        return "".join(f'data: {{"name":"{name}"}}\n\n' for name in names)

    sample, one = ["text/event-stream", events("name")], {"data": [{"id": "id"}]}
    given = {"data": [{"id": "7"}], "next_cursor": "c"}
    assert json.loads(run_with_msw(folder, STREAMS)) == {
        "sample": [[JSON, '{"name":"name"}'], sample],
        "accepted": sample,
        "read": sample,
        "listed": ["text/event-stream", events("a", "b")],
        "first": events("again"),
        "closed": True,
        "failed": "gone",
        "bytes": "ab",
        "pages": [
            one | {"next_cursor": None},
            one | {"has_more": False},
            {"data": [], "has_more": False},
            one | {"links": {}},
            *[one, {"data": []}] * 2,
        ],
        "own": [{"data": [], "next_cursor": None}, given, given],
    }


def test_answers_and_resolvers_are_typed(folder):
    (folder / "uses.ts").write_text(USES)
    check_types(folder)


def test_an_operation_that_another_hides_is_not_supported():
    results = generate(DOCUMENT, ["msw"]).manifest.results["msw"]
    assert [name for name, outcome in results.items() if outcome != "success"] == ["GET /pets/{other}"]

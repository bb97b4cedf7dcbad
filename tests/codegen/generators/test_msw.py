"""The handlers, behind msw's own matching."""

import json

import pytest

from tests.support.browser import run_with_msw
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types

STRING = {"type": "string"}


def reply(schema=STRING, media_type="application/json"):
    return {"description": "", "content": {media_type: {"schema": schema}}}


def get(name, responses, **more):
    return {"get": {"operationId": name, "responses": responses, **more}}


PATHS = {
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
USES = """
import { mockAddPet, mockShowPet } from "./msw/index.js";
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


def test_answers_and_resolvers_are_typed(folder):
    (folder / "uses.ts").write_text(USES)
    check_types(folder)


def test_an_operation_that_another_hides_is_not_supported():
    results = generate(DOCUMENT, ["msw"]).manifest.results["msw"]
    assert [name for name, outcome in results.items() if outcome != "success"] == ["GET /pets/{other}"]

"""A value with one-way properties compiles, so `fetch` and `hono` must take them out."""

import json

import pytest

from retinue.codegen.document.model.settings import Names
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types, run_typescript

TEXT = {"type": "string"}
USER = {"content": {"application/json": {"schema": ref("User")}}}


def animal(kind, **more):
    return record(kind={"const": kind}, **more) | {"required": ["kind"]}


DOCUMENT = api(
    {
        "User": record(
            id=TEXT | {"readOnly": True},
            password=TEXT | {"writeOnly": True},
            friends={"type": "object", "additionalProperties": ref("User")},
            pets={"type": "array", "items": {"oneOf": [ref("Cat"), ref("Dog")]}},
        ),
        "Cat": animal("cat", chip=TEXT | {"writeOnly": True}),
        "Dog": animal("dog", chip=TEXT),
    },
    {"/me": {"put": {"operationId": "masks", "requestBody": USER, "responses": {"200": USER}}}},
)
SCRIPT = """
import { masks } from "./fetch/index.js";
import { createApp } from "./hono/index.js";
const pets = [{ kind: "cat", chip: "c" }, { kind: "dog", chip: "d" }];
const row = { id: "1", password: "a", friends: { bo: { id: "2", password: "b" } }, pets };
const seen = {};
const handler = ({ body }) => ((seen.handled = body), { status: 200, body: { toJSON: () => row } });
const app = createApp({ services: { default: { masks: handler } } });
const fetch = (url, init) => {
  seen.sent = JSON.parse(init.body);
  return app.request(url, { ...init, body: JSON.stringify(row) });
};
seen.answered = await masks({ body: row }, { baseUrl: "http://localhost", fetch });
console.log(JSON.stringify({ ...seen, row }));
"""
PETS = [{"kind": "cat", "chip": "c"}, {"kind": "dog", "chip": "d"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write(
        generate(DOCUMENT, ["fetch", "hono"], names=Names(untagged="default")),
        folder := tmp_path_factory.mktemp("masks"),
    )
    return folder


def test_neither_side_passes_on_what_only_goes_the_other_way(folder):
    request = {"password": "a", "friends": {"bo": {"password": "b"}}, "pets": PETS}
    assert json.loads(run_typescript(folder, SCRIPT)) == {
        "sent": request,
        "handled": request,
        "answered": {"id": "1", "friends": {"bo": {"id": "2"}}, "pets": [{"kind": "cat"}, PETS[1]]},
        "row": {"id": "1", "password": "a", "friends": {"bo": {"id": "2", "password": "b"}}, "pets": PETS},
    }


def test_the_masks_pass_tsc(folder):
    check_types(folder)

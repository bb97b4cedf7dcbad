"""A body is written and read as the member that its discriminator selects, by both clients and servers."""

import json

import pytest

from retinue.codegen.document.model.settings import Names
from tests.support.generated import api, check_python, generate, record, ref, run_python, write
from tests.support.node import check_types, run_typescript

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
FILE, BYTES = TEXT | {"format": "binary"}, {"bytes": [137, 255, 0]}
CLOSED, READ_ONLY = {"additionalProperties": False}, {"readOnly": True}
BY_KIND = {"discriminator": {"propertyName": "kind"}}
PARENT = record(kind=TEXT) | {"required": ["kind"]} | CLOSED | BY_KIND


def child(parent, **properties):
    return {"allOf": [ref(parent), record(**properties) | CLOSED]}


def member(kind, **properties):
    return record(kind=kind, **properties) | {"required": ["kind", *properties]}


SCHEMAS = {
    "Parcel": PARENT,
    "Crate": child("Parcel", weight=WHOLE),
    "Letter": child("Parcel", weight=WHOLE | READ_ONLY),
    "Postcard": child("Letter", view=TEXT),
    "Light": record(kind=TEXT, weight=WHOLE | READ_ONLY),
    "Heavy": record(kind=TEXT, weight=WHOLE),
    "Open": {"anyOf": [ref("Light"), ref("Heavy")]} | BY_KIND,
    "Defaulted": {
        "oneOf": [ref("Light"), ref("Heavy")],
        "discriminator": {"propertyName": "kind", "defaultMapping": "Heavy"},
    },
    # No value fits both, so a validator does without the discriminator.
    "Count": member(TEXT, v=WHOLE, weight=WHOLE),
    "Word": member(TEXT, v=TEXT, weight=WHOLE | READ_ONLY),
    "Apart": {"oneOf": [ref("Count"), ref("Word")]} | BY_KIND,
    "Paper": PARENT,
    "Scan": child("Paper", file=FILE, v=WHOLE, about=record(dpi=WHOLE)),
    "Note": child("Paper", file=TEXT, v=TEXT, about=TEXT),
    "Memo": child("Note", urgent={"type": "boolean"}),
    "Tagged": {"oneOf": [member({"const": "n"}, v=WHOLE), member({"const": "a b"}, v=TEXT)]},
}
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
BODIES = {name.lower(): (JSON, ref(name)) for name in ("Parcel", "Open", "Defaulted", "Apart")}
BODIES |= {
    "upload": (MULTIPART, ref("Paper")),
    "form": (FORM, ref("Paper")),
    "tagged": (FORM, ref("Tagged")),
    "either": (FORM, ref("Apart")),
    "files": (MULTIPART, {"type": "object", "additionalProperties": FILE}),
    "album": (MULTIPART, record(title=TEXT) | {"additionalProperties": FILE, "maxProperties": 3}),
}
# An operation, its body, and the properties that must not arrive
CALLS = [
    ("parcel", {"kind": "Crate", "weight": 5}, []),
    ("parcel", {"kind": "Letter", "weight": 5}, ["weight"]),
    ("parcel", {"kind": "Postcard", "weight": 5, "view": "sea"}, ["weight"]),
    ("open", {"kind": "Heavy", "weight": 5}, []),
    ("open", {"kind": "Unknown", "weight": 5}, ["weight"]),
    ("defaulted", {"weight": 5}, []),
    ("defaulted", {"kind": "Light", "weight": 5}, ["weight"]),
    ("apart", {"kind": "Count", "v": 1, "weight": 5}, []),
    ("upload", {"kind": "Scan", "file": BYTES, "v": 7, "about": {"dpi": 300}}, []),
    ("upload", {"kind": "Note", "v": "7"}, []),
    ("upload", {"kind": "Note", "v": "1.50", "file": "none", "about": "{}"}, []),
    ("upload", {"kind": "Memo", "v": "7", "urgent": True}, []),
    ("form", {"kind": "Scan", "v": 7}, []),
    ("form", {"kind": "Note", "v": "7", "about": "a b"}, []),
    ("tagged", {"kind": "n", "v": 7}, []),
    ("tagged", {"kind": "a b", "v": "7"}, []),
    ("either", {"kind": "Word", "v": "7"}, []),
    ("files", {"a": BYTES, "b": BYTES}, []),
    ("album", {"title": "Sea", "a": BYTES}, []),
]
PYTHON = """
import json, sys
from fastapi.testclient import TestClient
from pydantic import BaseModel
from gen.client import Client
from gen.server import create_app

def shown(value):
    if isinstance(value, BaseModel):
        return shown({name: getattr(value, name) for name in value.model_fields_set})
    if isinstance(value, dict):
        return {name: shown(member) for name, member in value.items()}
    return {"bytes": list(value.content)} if hasattr(value, "content") else value

class Service:
    def __getattr__(self, name):
        return lambda *, body: arrived.append(shown(body))

arrived = []
client = Client(base_url="http://testserver", http=TestClient(create_app(default=Service())))
calls = json.load(sys.stdin, object_hook=lambda one: bytes(one["bytes"]) if "bytes" in one else one)
for name, body in calls:
    getattr(client.default, name)(body=body)
print(json.dumps(arrived))
"""
TYPESCRIPT = """
import { readFileSync } from "node:fs";
import * as client from "./gen/fetch/index.js";
import { createApp } from "./gen/hono/index.js";
const withFiles = (_, one) => (one.bytes ? new Blob([Uint8Array.from(one.bytes)]) : one);
const calls = JSON.parse(readFileSync(0, "utf8"), withFiles);
const arrived = [];
async function handler({ body }) {
  for (const [name, one] of Object.entries(body)) {
    if (one instanceof Blob) body[name] = { bytes: [...new Uint8Array(await one.arrayBuffer())] };
  }
  arrived.push(body);
  return { status: 204 };
}
const app = createApp({ services: { default: Object.fromEntries(calls.map(([name]) => [name, handler])) } });
const fetch = (url, init) => app.request(url, init);
for (const [name, body] of calls) await client[name]({ body }, { baseUrl: "http://localhost", fetch });
console.log(JSON.stringify(arrived));
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    paths = {
        f"/{name}": {
            "post": {
                "operationId": name,
                "requestBody": {"required": True, "content": {media_type: {"schema": schema}}},
                "responses": {"204": {}},
            }
        }
        for name, (media_type, schema) in BODIES.items()
    }
    generators = ["python-client", "fastapi", "fetch", "hono"]
    artifacts = generate(api(SCHEMAS, paths), generators, names=Names(untagged="default"))
    write(artifacts, (folder := tmp_path_factory.mktemp("discriminated")) / "gen")
    return folder


@pytest.mark.parametrize(
    ("run", "script"), [(run_python, PYTHON), (run_typescript, TYPESCRIPT)], ids=["python", "typescript"]
)
def test_a_body_arrives_as_the_member_that_it_names(folder, run, script):
    arrived = json.loads(run(folder, script, json.dumps([call[:2] for call in CALLS])))
    assert arrived == [{name: body[name] for name in body if name not in lost} for _, body, lost in CALLS]


def test_the_output_passes_the_type_checkers(folder):
    check_python(folder, "gen")
    check_types(folder)

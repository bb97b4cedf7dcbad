"""Plain dicts as bodies: what mypy and pyright accept and refuse, and what the types cost."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.generated import api, generate, record, ref, run_python, write
from tests.support.node import pyright_errors
from tests.support.tiers import slow_step

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
BINARY = {"type": "string", "format": "binary"}


def required(**properties):
    return record(**properties) | {"required": list(properties)}


def many(items):
    return {"type": "array", "items": items}


def post(name, body, media="application/json", **replies):
    content = {"application/json": {"schema": ref("Receipt")}} | replies
    operation = {
        "operationId": name,
        "tags": ["shop"],
        "requestBody": {"required": True, "content": {media: {"schema": body}}},
        "responses": {"200": {"description": "", "content": content}},
    }
    return {f"/{name}": {"post": operation}}


EVENTS = {"text/event-stream": {"schema": ref("Receipt")}}
SCHEMAS = {
    "Receipt": record(id=TEXT),
    "Size": {"enum": ["small", "large"]},
    "Animal": record(name=TEXT, kind=TEXT) | {"required": ["name"]},
    "Cat": {"allOf": [ref("Animal"), required(kind={"const": "cat"}, lives=INTEGER)]},
    "Dog": {"allOf": [ref("Animal"), required(kind={"const": "dog"})]},
    "Puppy": {"allOf": [ref("Dog"), record(weeks=INTEGER)]},
    "Pet": {"oneOf": [ref("Cat"), ref("Dog")]},
    "Tree": record(label=TEXT, children=many(ref("Tree"))),
    "Json": {"anyOf": [INTEGER, many(ref("Json")), {"type": "object", "additionalProperties": ref("Json")}]},
    "Typed": record(
        **{"class": TEXT, "x-id": INTEGER, "str": TEXT, "models": ref("Tree"), "__a": TEXT, "ok": TEXT}
    )
    | {"required": ["x-id"]},
    "Note": required(text=TEXT) | {"type": ["object", "null"]},
    "Labels": record(main=TEXT) | {"additionalProperties": TEXT},
    "Order": record(
        pets=many(ref("Pet")),
        puppy=ref("Puppy"),
        size=ref("Size"),
        tags=many(TEXT),
        at={"type": "string", "format": "date-time"},
        id={"type": "string", "format": "uuid"},
        tree=ref("Tree"),
        json=ref("Json"),
        odd=ref("Typed"),
        note=ref("Note"),
        labels=ref("Labels"),
        by_name={"type": "object", "additionalProperties": ref("Cat")},
        address=required(street=TEXT),
        prices=many({"type": "number", "format": "decimal"}),
        chats=many(ref("Chat")),
    ),
    "Chat": record(prompt=TEXT, stream={"type": "boolean"}) | {"required": ["prompt"]},
}
PATHS = (
    post("order", ref("Order"))
    | post("adopt", many(ref("Pet")))
    | post("chat", ref("Chat"), **EVENTS)
    | post("upload", record(file=BINARY, more=many(BINARY)), "multipart/form-data")
)
CALLS = """
import datetime
import uuid
from collections.abc import Mapping

from sdk import dicts, models
from sdk.client import Client
from sdk.files import FilePart

shop = Client("http://127.0.0.1").shop
tom = models.Cat(name="Tom", kind="cat", lives=9)
cats: list[dicts.CatDict] = [{"name": "Tom", "kind": "cat", "lives": 9}]
pets: list[dicts.PetDict] = [tom, {"name": "Rex", "kind": "dog"}]
named: Mapping[str, models.Cat] = {"tom": tom}
shop.order({})
shop.order(models.Order())
shop.order({"pets": [tom, {"name": "Rex", "kind": "dog"}], "size": "small", "tags": ("a", "b")})
shop.order({"pets": cats, "by_name": named, "address": {"street": "High"}, "tags": ["a"]})
shop.order({"puppy": {"name": "Rex", "kind": "dog", "weeks": 3}, "note": None})
shop.order({"at": datetime.datetime.now(), "id": uuid.uuid4(), "note": {"text": "a"}})
shop.order({"at": "2020-01-01T00:00:00Z", "labels": {"main": "a", "other": "b"}})
shop.order({"tree": {"children": [models.Tree(), {"children": [{"label": "leaf"}]}]}})
shop.order({"json": [1, {"a": [2]}]})
shop.order({"odd": {"x-id": 1, "class": "a", "str": "b", "models": {"label": "c"}, "__a": "d", "ok": "e"}})
shop.order({"chats": [{"prompt": "a", "stream": True}, {"prompt": "a", "stream": False}]})
shop.adopt(pets)
shop.adopt([{"name": "Rex", "kind": "dog"}])
whole: models.Receipt = shop.chat({"prompt": "a", "stream": False})
shop.upload({"file": FilePart(b"a")})
shop.upload({"file": b"a"})
shop.order({"sise": "small"})  # refused
shop.order({"size": "huge"})  # refused
shop.order({"size": None})  # refused
shop.order({"tags": "ab"})  # refused
shop.order({"at": 1})  # refused
shop.order({"address": {}})  # refused
shop.order({"pets": [{"name": "Tom", "kind": "cat"}]})  # refused
shop.order({"pets": [{"kind": "dog"}]})  # refused
shop.order({"puppy": {"name": "Rex", "kind": "cat"}})  # refused
shop.order({"tree": {"children": [{"children": [{"lable": "leaf"}]}]}})  # refused
shop.order({"json": [1, {"a": [None]}]})  # refused
shop.order({"odd": {"class": "a"}})  # refused
shop.order({"odd": {"x-id": "1"}})  # refused
shop.order({"by_name": {"rex": {"name": "Rex", "kind": "dog"}}})  # refused
plain: dicts.ChatDict = {"prompt": "a", "stream": True}  # refused
streaming: dicts.ChatDictWithStream = {"prompt": "a"}  # refused
"""
REFUSED = {("calls.py", n) for n, line in enumerate(CALLS.splitlines(), 1) if line.endswith("# refused")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicts")
    write(generate(api(SCHEMAS, PATHS), ["python-client"]), folder / "sdk")
    (folder / "calls.py").write_text(CALLS)
    return folder


def test_mypy_refuses_exactly_the_wrong_dicts(folder):
    slow_step("mypy")
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file", "", "calls.py", "sdk"]
    said = subprocess.run(command, cwd=folder, text=True, capture_output=True).stdout
    assert {(name, int(line)) for name, line in re.findall(r"(?m)^(.+?):(\d+): error", said)} == REFUSED, said


def test_pyright_refuses_exactly_the_wrong_dicts(folder):
    errors = pyright_errors(folder, "calls.py", "sdk/dicts")
    assert {error[:2] for error in errors} == REFUSED, errors


def test_a_client_imports_no_dict_and_a_dict_imports_no_model(folder):
    script = """
import sys, typing
from sdk.client import Client
Client("http://127.0.0.1").shop
assert not [name for name in sys.modules if name.startswith("sdk.dicts.")]
from sdk import dicts
for name in dicts.__all__:
    getattr(dicts, name) | None
assert not [name for name in sys.modules if name.startswith("sdk.models.")]
print(sorted(typing.get_type_hints(dicts.TreeDict)), dicts.TreeDict(label="a"))
"""
    assert run_python(folder, script) == "['children', 'label'] {'label': 'a'}\n"


def test_only_what_requests_reach_has_a_dict(folder):
    assert not (folder / "sdk/dicts/receipt.py").exists()
    reading = {"/a": {"get": {"responses": post("a", {})["/a"]["post"]["responses"]}}}
    assert not [path for path in generate(api(SCHEMAS, reading), ["python-client"]).files if "dicts" in path]


def test_a_signature_names_the_model_and_not_an_alias(folder):
    code = (folder / "sdk/client/shop_api.py").read_text()
    assert "body: models.Order | dicts.OrderDict" in code
    assert "-> models.Receipt:" in code


def test_children_that_narrow_a_key_share_their_wide_parent():
    def size(count):
        parent = record(kind=TEXT, **{f"field{n}": TEXT for n in range(count)})
        children = {f"C{n}": {"allOf": [ref("P"), record(kind={"const": f"c{n}"})]} for n in range(count)}
        document = api(SCHEMAS | children | {"P": parent}, post("a", {"anyOf": list(map(ref, children))}))
        files = generate(document, ["python-client"]).files
        return sum(len(content) for path, content in files.items() if path.startswith("dicts/"))

    assert size(200) < 2.3 * size(100)


def test_whatever_type_checks_is_sent_as_json(folder):
    script = """
import collections, datetime, decimal, io, types, httpx2
from sdk import models
from sdk.client import Client

def answer(request):
    print(request.read().decode().replace('\\r\\n', ' '))
    return httpx2.Response(200, json={})

shop = Client("http://127.0.0.1", http=httpx2.Client(transport=httpx2.MockTransport(answer))).shop
tom = models.Cat(name="Tom", kind="cat", lives=9)
order = {
    "pets": (tom, {"name": "Rex", "kind": "dog"}),
    "by_name": types.MappingProxyType({"tom": tom}),
    "tags": collections.UserList(["a"]),
    "at": datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
    "odd": {"x-id": 1},
    "note": None,
}
shop.order(order)
shop.order(order | {"prices": (decimal.Decimal("1.5"),)})
shop.upload({"more": (b"one", io.BytesIO(b"two"))})
"""
    tom = {"name": "Tom", "kind": "cat", "lives": 9}
    plain, priced, uploaded = run_python(folder, script).splitlines()
    assert json.loads(priced) == json.loads(plain) | {"prices": [1.5]}
    assert re.findall(r'name="more".*?  (\w+) --', uploaded) == ["one", "two"]
    assert json.loads(plain) == {
        "pets": [tom, {"name": "Rex", "kind": "dog"}],
        "by_name": {"tom": tom},
        "tags": ["a"],
        "at": "2020-01-02T00:00:00Z",
        "odd": {"x-id": 1},
        "note": None,
    }

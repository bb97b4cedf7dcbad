"""References by `$self`, and those of ASP.NET Core 9."""

import json

import pytest

from retinue.codegen.document.bundle.convert import convert
from retinue.codegen.document.sources import Sources
from retinue.codegen.runner.gather import FetchScope, gather

SCHEMAS = "#/components/schemas"


def document(schemas, **more):
    return {"openapi": "3.2.0", "components": {"schemas": schemas}} | more


def ref(address):
    return {"$ref": address}


def converted(root):
    return convert(Sources("api", {"api": json.dumps(root).encode()}))


@pytest.mark.parametrize("base", ["https://shop.example/api", "/api"])
def test_files_are_found_by_their_self_without_fetching(tmp_path, base):
    files = {
        "api.json": document(
            {
                "A": ref(f"shared/pets{SCHEMAS}/Pet"),
                "B": ref(f"{base}/plain.json"),
                "C": {"discriminator": {"propertyName": "kind", "defaultMapping": "other.json"}},
                "Id": {"type": "integer"},
            },
            **{"$self": f"{base}/openapi"},
        ),
        "shared/pets.json": document(
            {"Pet": {"items": ref(f"../openapi{SCHEMAS}/Id")}}, **{"$self": f"{base}/shared/pets"}
        ),
        "plain.json": {"type": "string"},
        "other.json": {"type": "object"},
    }
    (tmp_path / "shared").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    sources = gather(str(tmp_path / "api.json"), FetchScope(str(tmp_path), lambda: False))
    assert (set(sources.files), sources.failures) == (set(files), {})
    bundle, issues = convert(sources)
    assert issues == []
    assert bundle["components"]["schemas"] == {
        "A": {"items": ref(f"{SCHEMAS}/Id")},
        "B": {"type": "string"},
        "C": {"discriminator": {"propertyName": "kind", "defaultMapping": f"{SCHEMAS}/other"}},
        "Id": {"type": "integer"},
        "other": {"type": "object"},
    }


def test_convert_keeps_all_of_3_2():
    response = {"summary": "Rows", "content": {"application/jsonl": ref("#/components/mediaTypes/Rows")}}
    root = {
        "openapi": "3.2.0",
        "$self": "https://shop.example/openapi",
        "tags": [{"name": "a"}, {"name": "b", "parent": "a", "kind": "nav"}],
        "paths": {"/a": {"additionalOperations": {"COPY": {"responses": {"200": response}}}, "query": {}}},
        "components": {
            "schemas": {"Row": {"type": "string"}},
            "mediaTypes": {"Rows": {"itemSchema": ref(f"openapi{SCHEMAS}/Row")}},
            "examples": {"One": {"dataValue": ref("data"), "serializedValue": "x"}},
        },
    }
    assert converted(root) == (root, [])


def returning(*schemas):
    responses = ({"200": {"content": {"application/json": {"schema": each}}}} for each in schemas)
    return {f"/{number}": {"get": {"responses": each}} for number, each in enumerate(responses)}


@pytest.mark.parametrize(
    ("body", "written", "meant"),
    [
        (ref(f"{SCHEMAS}/Post"), f"{SCHEMAS}/#/properties/tags", "Post/properties/tags"),
        (ref(f"{SCHEMAS}/Post"), "#/properties/link/properties/url", "Link/properties/url"),
        (ref(f"{SCHEMAS}/Post"), f"{SCHEMAS}/#", "Post"),
        (ref(f"{SCHEMAS}/Link"), f"{SCHEMAS}/#", "Link"),
        ({"items": ref(f"{SCHEMAS}/Post")}, "#/items/properties/tags", "Post/properties/tags"),
    ],
)
def test_a_pointer_from_a_body_leads_to_its_evident_target(body, written, meant):
    schemas = {
        "Post": {"properties": {"tags": {"type": "array"}, "link": ref(f"{SCHEMAS}/Link")}},
        "Link": {"properties": {"url": {"type": "string"}, "tags": ref(written)}},
    }
    bundle, issues = converted(document(schemas, paths=returning(body)))
    assert bundle["components"]["schemas"]["Link"]["properties"]["tags"] == ref(f"{SCHEMAS}/{meant}")
    assert [(each.level, each.location) for each in issues] == [
        ("info", "/components/schemas/Link/properties/tags")
    ]


def test_a_pointer_with_two_meanings_stays_an_error():
    schemas = {
        name: {"properties": {"id": {"type": name}, "part": ref(f"{SCHEMAS}/Part")}}
        for name in ("string", "integer")
    }
    paths = returning(*(ref(f"{SCHEMAS}/{name}") for name in schemas))
    schemas["Part"] = {"properties": {"owner": ref(f"{SCHEMAS}/#/properties/id")}}
    assert [each.level for each in converted(document(schemas, paths=paths))[1]] == ["error"]

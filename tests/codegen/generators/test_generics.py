"""`$dynamicRef`."""

import pytest

from tests.support.generated import REFUSED, api, generate, record, ref, run_python, verdicts, write


def page_of(item):
    return ref("Page") | {"$defs": {"item": {"$dynamicAnchor": "item", **item}}}


SCHEMAS = {
    "Parcel": record(id={"type": "string"}) | {"required": ["id"]},
    "Page": record(items={"type": "array", "items": {"$dynamicRef": "#item"}}, next={"$ref": "#"})
    | {"$id": "https://depot.example/page", "$defs": {"item": {"$dynamicAnchor": "item", "not": {}}}},
    "ParcelPage": page_of(ref("Parcel")),
    "CountPage": page_of({"type": "integer"}),
    "Tree": record(children={"type": "array", "items": {"$dynamicRef": "#node"}})
    | {"$id": "https://depot.example/tree", "$dynamicAnchor": "node"},
    "Filter": record(parts={"type": "array", "items": {"$recursiveRef": "#"}}) | {"$recursiveAnchor": True},
    "StrictTree": {"$id": "https://depot.example/strict", "$dynamicAnchor": "node", "$ref": "tree"}
    | {"unevaluatedProperties": False},
}
TRIALS = [
    ("ParcelPage", {"items": [{"id": "a"}], "next": {"items": [{"id": "b"}]}}, True),
    ("ParcelPage", {"items": [1]}, False),
    ("ParcelPage", {"next": {"items": [{}]}}, False),
    ("CountPage", {"items": [1]}, True),
    ("CountPage", {"items": [{"id": "a"}]}, False),
    ("Page", {"items": []}, True),
    ("Page", {"items": [1]}, False),
    ("Filter", {"parts": [{"parts": []}]}, True),
    ("Filter", {"parts": [{"parts": 1}]}, False),
    ("Tree", {"children": [{"other": 1}]}, True),
    ("StrictTree", {"children": [{"children": []}]}, True),
    ("StrictTree", {"children": [{"other": 1}]}, False),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    artifacts = generate(api(SCHEMAS))
    assert artifacts.manifest.issues == []
    write(artifacts, (folder := tmp_path_factory.mktemp("generics")) / "gen")
    return folder


@pytest.mark.parametrize("target", ["pydantic", "valibot", "zod"])
def test_the_outermost_binding_applies(folder, target):
    found = verdicts(target, folder, [("gen", name, value) for name, value, _ in TRIALS])
    assert found == [[value] if valid else REFUSED for _, value, valid in TRIALS]


def test_a_page_has_the_type_of_its_items(folder):
    script = (
        "from gen.models import *; print(type(ParcelPage.model_validate({'items': [{'id': 'a'}]}).items[0]))"
    )
    assert "Parcel'" in run_python(folder, script)
    assert "items?: Parcel[];" in (folder / "gen/types/models/page-of-parcel.ts").read_text()

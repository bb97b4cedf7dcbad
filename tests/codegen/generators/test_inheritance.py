"""Inheritance and discriminators as frameworks write them."""

import json

import jsonschema
import pytest

from tests.support.generated import (
    OF_MODELS,
    REFUSED,
    api,
    check_python,
    generate,
    record,
    ref,
    run_python,
    verdicts,
    write,
)
from tests.support.node import check_types

TEXT, WHOLE, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
CLOSED = {"additionalProperties": False}
KIND = record(kind=TEXT) | {"required": ["kind"]}


def child(parent, extra=None, **properties):
    return {"allOf": [ref(parent), record(**properties) | (extra or {})]}


def by(name, **rule):
    return {"discriminator": {"propertyName": name, **rule}}


SCHEMAS = {
    # springdoc
    "Parcel": KIND | by("kind"),
    "Crate": child("Parcel", slats=WHOLE),
    "Letter": child("Parcel", stamped=FLAG),
    "Postcard": child("Letter", view=TEXT),
    "Post": {"oneOf": [ref("Crate"), ref("Letter")]},
    "Signed": {"allOf": [record(by=TEXT), ref("Post")]},
    "Mapped": {"anyOf": [ref("Crate"), ref("Letter")], "nullable": True}
    | by("kind", mapping={"c": "Crate", "l": "#/components/schemas/Letter"}),
    "Other": record(kind=TEXT, note=TEXT),
    "Defaulted": {"oneOf": [ref("Crate"), ref("Other")]} | by("kind", defaultMapping="Other"),
    # NSwag, and Swashbuckle
    "Entity": record(id=TEXT) | CLOSED,
    "Van": child("Entity", CLOSED, axles=WHOLE),
    "Bike": {"allOf": [ref("Entity")]} | record(gears=WHOLE) | CLOSED,
    "Bare": {"allOf": [ref("Entity")], "type": "object"} | CLOSED,
    "Picked": child("Other", CLOSED, note=TEXT),
    "Animal": KIND | CLOSED | by("kind", mapping={"dog": "Dog", "pug": "Pug"}),
    "Dog": child("Animal", CLOSED, bark=FLAG, friend=ref("Animal")),
    "Pug": child("Dog", CLOSED, snore=FLAG),
    "Kennel": {"oneOf": [ref("Animal"), ref("Dog"), ref("Pug")], "nullable": True},
    "Fleet": {"oneOf": [ref("Entity"), ref("Van"), ref("Bike")]},
    "Owned": {"oneOf": [ref("Animal")], "nullable": True},
}
VALUES = {
    "Post": (
        [
            {"kind": "Crate", "slats": 4},
            {"kind": "Letter"},
            {"kind": "Postcard"},
            {"kind": "x", "slats": "4"},
        ],
        [{"kind": "Crate", "slats": "4"}, {"kind": "x"}, {}, None, "Crate"],
    ),
    "Signed": ([{"kind": "Crate", "by": "a"}], [{"kind": "Crate", "by": 1}, {"kind": "Crate", "slats": "4"}]),
    "Mapped": ([{"kind": "c"}, {"kind": "Crate", "slats": "4"}, None], [{"kind": "l", "stamped": 1}]),
    "Defaulted": ([{}, {"kind": "x"}, {"kind": "Crate", "note": 1}], [{"kind": "x", "note": 1}]),
    "Entity": ([{"id": "a"}], [{"axles": 2}]),
    "Van": ([{"id": "a", "axles": 2}], [{"id": 1}, {"axles": "2"}, {"gears": 2}]),
    "Bike": ([{"id": "a", "gears": 2}], [{"axles": 2}]),
    "Bare": ([{"id": "a"}], [{"axles": 2}]),
    "Picked": ([{"note": "a"}], [{"kind": "a"}]),
    "Animal": (
        [{"kind": "Animal"}, {"kind": "dog", "bark": True, "friend": {"kind": "pug", "snore": True}}],
        [{"kind": "dog", "snore": True}, {"kind": "Animal", "bark": True}],
    ),
    "Dog": ([{"kind": "pug", "bark": True, "snore": True}], [{"kind": "pug", "purr": True}]),
    "Kennel": (
        [None, {"kind": "Animal"}, {"kind": "dog", "bark": True}, {"kind": "pug", "snore": True}],
        [{"kind": "dog", "snore": True}],
    ),
    "Fleet": ([{"id": "a"}, {"id": "a", "axles": 2}], [{"axles": 2, "gears": 2}]),
    "Owned": ([None, {"kind": "pug", "snore": True}], [{"kind": "dog", "snore": True}]),
}
TRIALS = [
    (name, value, valid)
    for name, lists in VALUES.items()
    for valid, values in zip((True, False), lists, strict=True)
    for value in values
]


@pytest.fixture(scope="module")
def artifacts():
    bodies = {name: {"content": {"application/json": {"schema": ref(name)}}} for name in VALUES}
    paths = {f"/{name}": {"put": {"operationId": name, "requestBody": body}} for name, body in bodies.items()}
    return generate(api(SCHEMAS, paths, "3.0.3"), (*OF_MODELS, "tools"))


@pytest.fixture(scope="module")
def folder(artifacts, tmp_path_factory):
    write(artifacts, (folder := tmp_path_factory.mktemp("inheritance")) / "gen")
    return folder


@pytest.mark.parametrize("target", ["pydantic", "valibot", "zod"])
def test_validators_take_the_evident_reading(folder, target):
    found = verdicts(target, folder, [("gen", name, value) for name, value, _ in TRIALS])
    pairs = zip(TRIALS, found, strict=True)
    assert [trial for trial, verdict in pairs if verdict != ([trial[1]] if trial[2] else REFUSED)] == []


def test_a_tool_takes_it_too_and_leaves_an_unknown_tag_to_the_server(artifacts):
    tools = map(json.loads, artifacts.files["tools/catalog.jsonl"].splitlines()[1:])
    judges = {tool["name"]: jsonschema.Draft202012Validator(tool["arguments"]) for tool in tools}
    wrong = [trial for trial in TRIALS if judges[trial[0].lower()].is_valid({"body": trial[1]}) != trial[2]]
    assert wrong == [("Post", {"kind": "x"}, False)]


def test_the_manifest_says_where_without_a_warning(artifacts):
    issues = artifacts.manifest.issues
    assert {issue.level for issue in issues} == {"info"}
    noted = {issue.location.split("/")[3] for issue in issues}
    assert {"Post", "Entity", "Animal"} <= noted and "Picked" not in noted


def test_python_gives_the_class_that_the_value_names(folder):
    script = """
from pydantic import TypeAdapter
from gen.models import Animal, Letter, Post
post, animal, letter = TypeAdapter(Post), TypeAdapter(Animal), Letter(kind="Letter")
values = post.validate_json('{"kind": "Letter", "slats": 4}'), animal.validate_python({"kind": "pug"})
print(*(type(value).__name__ for value in values), post.validate_python(letter) is letter)
"""
    assert run_python(folder, script).split() == ["Letter", "Pug", "True"]


def test_the_output_passes_the_type_checkers(folder):
    check_python(folder, "gen")
    check_types(folder)

"""What the generated code is like to read and to use."""

import pytest

from retinue.codegen.document.model.values import identity
from tests.support.generated import (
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

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
PETS = {
    "Pet": record(petName=STRING | {"description": "What it hears."}, owner=record(age=INTEGER))
    | {"required": ["petName"]},
    "Dog": {"description": "A pet that barks.", "allOf": [ref("Pet"), record(barks={"type": "boolean"})]},
}
BOTH = pytest.mark.parametrize("target", ["pydantic", "zod"])


def body_of(artifacts, path):
    return artifacts.files[path].decode().split("\n", 2)[2]


def judge(target, folder, document, name, *values):
    artifacts = generate(document, [target])
    assert [issue for issue in artifacts.manifest.issues if issue.level == "error"] == []
    write(artifacts, folder / "gen")
    found = verdicts(target, folder, [("gen", name, value) for value in values])
    assert all(one in (REFUSED, [value]) for one, value in zip(found, values, strict=True))
    return [one != REFUSED for one in found]


def test_ordinary_schemas_give_ordinary_code():
    artifacts = generate(api(PETS))
    assert body_of(artifacts, "models/pet.py").endswith('''
class PetOwner(OpenModel):
    age: Omittable[Integer] = None


class Pet(OpenModel):
    pet_name: Annotated[str, Field(alias="petName")]
    """What it hears."""
    owner: Omittable[PetOwner] = None
''')
    assert "\nclass Dog(Pet):\n" in body_of(artifacts, "models/dog.py")
    assert (
        body_of(artifacts, "zod/models/dog.ts")
        == """\
import * as z from "zod";
import { PetSchema } from "./pet.js";

/** A pet that barks. */
export const DogSchema = PetSchema.extend({
  barks: z.boolean().optional(),
});
"""
    )
    assert "export interface Dog extends Pet {\n  barks?: boolean;\n}" in body_of(
        artifacts, "types/models/dog.ts"
    )


def test_python_builds_models_by_their_python_names_and_imports_only_what_it_uses(tmp_path):
    write(generate(api(PETS | {"Other": record(a=STRING)})), tmp_path / "gen")
    script = """
import sys
from gen.models import Dog, PetOwner
print(Dog(pet_name="Rex", owner=PetOwner(age=3)).model_dump_json(), "gen.models.other" in sys.modules)
print(Dog.model_json_schema()["required"])
"""
    assert run_python(tmp_path, script) == '{"petName":"Rex","owner":{"age":3}} False\n[\'petName\']\n'


@BOTH
def test_operations_get_models_for_parameters_bodies_and_responses(tmp_path, target):
    def json_of(schema):
        return {"description": "", "content": {"application/json": {"schema": schema}}}

    shared = [{"name": "id", "in": "path", "schema": STRING}, {"name": "n", "in": "query", "schema": STRING}]
    put = {
        "operationId": "pets/replace",
        "parameters": [{"name": "n", "in": "query", "required": True, "schema": INTEGER}],
        "requestBody": json_of(ref("Pet")),
        "responses": {
            "200": json_of({"type": "array", "items": ref("Dog")}),
            "404": {"$ref": "#/components/responses/Gone"},
        },
    }
    paths = {
        "/pets/{id}": {"parameters": shared, "put": put, "get": {"responses": {"409": json_of(INTEGER)}}}
    }
    document = api(PETS, paths, responses={"Gone": json_of(record(why=STRING))})
    trials = {
        "PetsReplacePath": ({"id": "1"}, {}),
        "PetsReplaceQuery": ({"n": 1}, {"n": "1"}),
        "PetsReplaceBody": ({"petName": "Rex"}, {}),
        "PetsReplaceResponse": ([{"petName": "Rex"}], [{}]),
        "GoneResponse": ({"why": ""}, {"why": 1}),
        "GetPetsById409Response": (1, "1"),
    }
    write(generate(document), tmp_path / "gen")
    found = verdicts(
        target, tmp_path, [("gen", name, value) for name, pair in trials.items() for value in pair]
    )
    assert found == [one for good, _ in trials.values() for one in ([good], REFUSED)]


@BOTH
def test_a_parent_may_list_the_children_that_extend_it(tmp_path, target):
    def child(kind, **properties):
        return {"allOf": [ref("Pet"), record(kind={"enum": [kind]}, **properties)]}

    pet = record(kind=STRING, home=record(floor=INTEGER)) | {
        "required": ["kind"],
        "oneOf": [ref("Cat"), ref("Dog")],
    }
    document = api({"Pet": pet, "Cat": child("cat", lives=INTEGER), "Dog": child("dog")}, version="3.0.3")
    values = [
        {"kind": "cat", "lives": 9},
        {"kind": "cat", "lives": ""},
        {"kind": "dog", "home": 1},
        {"kind": "cow"},
    ]
    assert judge(target, tmp_path, document, "Pet", *values) == [True, False, False, False]


@BOTH
@pytest.mark.parametrize("link", ["property", "alias", "ring"])
def test_chains_of_thousands_of_references_work(tmp_path, target, link):
    length = 2000
    schemas = {
        f"M{n}": ref(f"M{n + 1}") if link == "alias" else record(next=ref(f"M{n + 1}")) for n in range(length)
    }
    schemas[f"M{length}"] = record(next=ref("M0") if link == "ring" else record(next=record()))
    assert judge(target, tmp_path, api(schemas), "M0", {"next": {"next": {}}}, {"next": {"next": 1}}) == [
        True,
        False,
    ]


@BOTH
def test_a_property_that_extends_its_own_model_ends(tmp_path, target):
    document = api(
        {"Node": record(a=STRING, next={"allOf": [ref("Node"), {"required": ["a"], "maxProperties": 2}]})}
    )
    nested = {"next": {"a": "", "next": {"a": "", "next": {"a": ""}}}}
    assert judge(target, tmp_path, document, "Node", nested, {"next": {"a": "", "next": {}}}) == [True, False]


@BOTH
def test_a_model_outside_a_cycle_can_extend_one_inside(tmp_path, target):
    child = {"allOf": [ref("Base"), record(own=STRING)]}
    document = api({"Base": record(other=ref("Other")), "Other": record(base=ref("Base")), "Child": child})
    assert judge(target, tmp_path, document, "Child", {"other": {"base": {}}}, {"other": 1}) == [True, False]


@BOTH
def test_an_inline_schema_may_be_referred_to_only_from_within(tmp_path, target):
    document = api({"Tree": record(root=record(left=ref("Tree/properties/root")))})
    assert judge(target, tmp_path, document, "Tree", {"root": {"left": {}}}, {"root": {"left": 1}}) == [
        True,
        False,
    ]


@BOTH
def test_nullable_before_3_1(tmp_path, target):
    maybe = {"allOf": [ref("Pet")], "nullable": True}
    document = api(
        PETS | {"Box": {"properties": {"a": maybe, "b": ref("Pet")}, "nullable": True}}, version="3.0.3"
    )
    assert judge(target, tmp_path, document, "Box", None, {"a": None}, {"b": None}, 1) == [
        True,
        True,
        False,
        False,
    ]


@BOTH
def test_properties_that_every_javascript_object_has(tmp_path, target):
    document = api({"Subject": record(constructor=STRING, valueOf=INTEGER)})
    assert judge(target, tmp_path, document, "Subject", {}, {"valueOf": 1}, {"constructor": 1}) == [
        True,
        True,
        False,
    ]


def closed(name):
    return {"allOf": [record(**{name: STRING})], "unevaluatedProperties": False}


@BOTH
@pytest.mark.parametrize(
    ("version", "subject", "good", "bad"),
    [
        ("3.1.0", {"oneOf": [ref("A"), ref("B")]}, {"a": "x"}, 1),
        ("3.0.3", {"enum": ["a"], "additionalProperties": False}, "a", "b"),
        ("3.0.3", {"items": STRING, "required": ["a"]}, ["a"], [1]),
        ("3.1.0", {"allOf": [INTEGER, INTEGER | {"format": "int64"}]}, 2**60, 0.5),
        ("3.1.0", INTEGER | {"multipleOf": 10}, 17 * 10**14, 17 * 10**14 + 1),
        ("3.1.0", {"enum": [True, 1]}, 1.0, 0),
    ],
)
def test_corners_of_meaning(tmp_path, target, version, subject, good, bad):
    artifacts = generate(
        api({"Subject": subject, "A": closed("a"), "B": closed("b")}, version=version), [target]
    )
    write(artifacts, tmp_path / "gen")
    (back,), refusal = verdicts(target, tmp_path, [("gen", "Subject", good), ("gen", "Subject", bad)])
    assert (float(back) == good if good == 2**60 else identity(back) == identity(good)) and refusal == REFUSED


def test_required_names_in_yaml_are_the_keys_as_spelled():
    schema = "{type: object, required: [true, null, 010], properties: {true: {}, null: {}, 010: {}}}"
    document = f"openapi: 3.1.0\npaths: {{}}\ncomponents: {{schemas: {{A: {schema}}}}}"
    assert body_of(generate(document), "types/models/a.ts").count(": unknown;") == 3
    assert "?" not in body_of(generate(document), "types/models/a.ts")


def test_recursive_maps_and_constants_pass_tsc(tmp_path):
    tree = {"type": "object", "patternProperties": {"^x": ref("Tree")}, "additionalProperties": False}
    write(
        generate(api({"Tree": tree, "Node": record(next=ref("Node"), a={"enum": [[1], {"a": 1}, [], "x"]})})),
        tmp_path,
    )
    check_types(tmp_path)


def test_hostile_text_stays_text(tmp_path):
    text = '*/ """ \'\'\' \\ `${x}` \x00\x01\x03\u2028\u202e\n@ts-expect-error </script> "'
    names = [
        text,
        "../../x",
        "",
        "東西",
        "İ",
        "\u017f",
        "x" * 400,
        "class",
        "index",
        "__init__",
        "Error",
        "ErrorSchema",
        "①",
    ]
    schemas = {
        name: record(
            **{n: {"enum": [text, name], "description": text, "default": text} for n in names},
            me=ref("Error"),
        )
        | {"description": name + text}
        for name in names
    }
    schemas["Error"]["properties"]["cycle"] = ref("ErrorSchema")
    operation = {"operationId": text, "tags": [text], "parameters": [{"name": text, "in": "query"}]}
    artifacts = generate(api(schemas, {text: {"get": operation}}))
    assert artifacts.manifest.issues == []
    assert all(".." not in path and len(path.encode()) < 255 for path in artifacts.files)
    write(artifacts, tmp_path / "gen")
    value = dict.fromkeys(names, text)
    for target in ("pydantic", "zod"):
        assert verdicts(target, tmp_path, [("gen", "Index", value), ("gen", "Index", {"": "x"})]) == [
            [value],
            REFUSED,
        ]
    run_python(tmp_path, "from gen.models import *; from gen.operations import *")
    check_types(tmp_path)
    check_python(tmp_path, "gen")

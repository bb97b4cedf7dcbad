"""The models as a Python program uses them, on the oldest pydantic and the newest."""

import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from retinue.codegen.document.model.settings import OwnTypes
from tests.support.environments import python_of
from tests.support.generated import api, check_python, generate, record, ref, write

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def formatted(name, kind="string", **more):
    return {"type": kind, "format": name, **more}


def needing(*names, **properties):
    return record(**properties) | {"required": list(names)}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def answering(name, schema, **more):
    content = {"application/json": {"schema": schema}}
    return {"operationId": name, "responses": {"200": {"description": "", "content": content}}, **more}


SCHEMAS = {
    "Owner": record(nickName=TEXT, age=WHOLE),
    "Pet": needing(
        "petName",
        "object",
        petName=TEXT,
        object={"const": "pet"},
        isGood={"type": "boolean"},
        tag={"type": ["string", "null"]},
        legs=WHOLE | {"default": 4, "minimum": 0},
        size={"enum": ["small", "large"], "default": "huge"},
        tags=array(TEXT, default=[]),
        owner=ref("Owner"),
        keeper=ref("Owner") | {"default": {"nickName": "Kim"}},
        toy=ref("Toy"),
        seen=formatted("date-time"),
        born=formatted("date", default="2020-02-29"),
        chipped=formatted("date", default="never"),
        id=formatted("uuid"),
        shouted=formatted("uuid", pattern="^[A-F0-9-]+$"),
        price=formatted("decimal"),
        weight=formatted("decimal", "number", minimum=0),
        debts=array(formatted("decimal", ["number", "null"])),
        speed={"type": "number"},
    ),
    "Ball": needing("kind", "size", kind={"const": "ball"}, size=WHOLE),
    "Rope": needing("kind", kind={"const": "rope"}, knotCount=WHOLE),
    "Toy": {"oneOf": [ref("Ball"), ref("Rope")]},
    "Closed": record(petName=TEXT) | {"additionalProperties": False},
    "Labels": needing("name", name=TEXT) | {"additionalProperties": True},
    "Owners": record(first=ref("Owner")) | {"additionalProperties": ref("Owner")},
    "Headers": record(name=TEXT) | {"patternProperties": {"^x-": TEXT}},
    "Either": {"oneOf": [needing("aB", aB=TEXT), needing("cD", cD=TEXT)]},
    "Both": {"anyOf": [needing("a", a=TEXT), needing("b", b=TEXT)]},
    "Animal": needing("type", type=TEXT, legs=WHOLE | {"default": 4})
    | {"discriminator": {"propertyName": "type"}},
    "Dog": {
        "allOf": [ref("Animal"), record(bark=TEXT, pin=TEXT | {"writeOnly": True}, legs={"enum": [2, 3]})]
    },
    "Tree": {
        "anyOf": [
            record(next=ref("Tree"), leaf=TEXT),
            record(next=ref("Tree"), leaf=WHOLE),
            record(next=ref("Tree"), leaf={"type": "boolean"}),
        ]
    },
}
ANSWERS = ("Pet", "Closed", "Labels", "Owners", "Headers", "Either", "Both", "Animal", "Tree")
PATHS = {f"/{name.lower()}": {"get": answering(f"get{name}", ref(name))} for name in ANSWERS}
PATHS["/pets/{id}"] = {
    "post": answering(
        "echo",
        array(ref("Pet")),
        parameters=[
            {"name": "id", "in": "path", "required": True, "schema": formatted("uuid")},
            {"name": "since", "in": "query", "schema": formatted("date-time")},
            {"name": "weight", "in": "query", "schema": formatted("decimal", "number")},
            {"name": "price", "in": "header", "schema": formatted("decimal")},
        ],
        requestBody={
            "required": True,
            "content": {
                kind: {"schema": ref("Pet")}
                for kind in ("application/json", "application/x-www-form-urlencoded")
            },
        },
    )
}
TYPED = """
from datetime import date, datetime
from typing import assert_type

from gen.models import Labels, Pet

pet = Pet(pet_name="Rex", is_good=None)
assert_type(pet.is_good, bool | None)
assert_type(pet.legs, int)
assert_type(pet.seen, datetime | None)
assert_type(pet.born, date)
Labels(name="a", more=1)
Pet(pet_name="Rex", is_god=True)  # type: ignore[call-arg]
Labels(name=1)  # type: ignore[arg-type]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    document = api(SCHEMAS, PATHS) | {"tags": [{"name": "all"}]}
    for operations in PATHS.values():
        for operation in operations.values():
            operation["tags"] = ["all"]
    write(generate(document, ["python-client", "fastapi"]), folder / "gen")
    return folder


@pytest.mark.parametrize("version", ["oldest", "newest"])
@pytest.mark.parametrize("program", ["using", "reading", "serving"])
def test_a_program_that_uses_the_models(folder, version, program):
    python = python_of("oldest") if version == "oldest" else sys.executable
    script = Path(__file__).with_name("python_models") / f"{program}.py"
    done = subprocess.run([python, "-c", script.read_text()], cwd=folder, text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_type_checkers_see_ordinary_types_and_misspelt_keywords(folder):
    (folder / "typed.py").write_text(TYPED.lstrip())
    check_python(folder, "gen", "typed.py", pyright=True)


@pytest.mark.parametrize(
    ("schema", "is_precise"),
    [
        (formatted("decimal", "number"), True),
        (formatted("decimal", ["number", "null"], minimum=0), True),
        (formatted("double", "number"), False),
        (formatted("decimal"), False),
    ],
)
def test_only_an_api_with_decimal_numbers_reads_all_digits(schema, is_precise):
    document = api({}, {"/sum": {"get": answering("sum", record(total=schema), tags=["all"])}})
    files = generate(document, ["python-client"]).files
    assert (b"parse=parse_precise_json" in files["client/all_api.py"]) == is_precise


def test_a_format_can_keep_its_json_type():
    types = {"formats": {"date-time": {"python": "builtins.str"}}}
    document = api({"Visit": needing("at", at=formatted("date-time"))})
    files = generate(document, ["pydantic"], types=msgspec.convert(types, OwnTypes)).files
    assert b"    at: str\n" in files["models/visit.py"]
    assert "_formats.py" not in files

"""The settings that the manual shows do what it says of them."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from retinue.codegen.engine.settings import EngineSettings
from tests.support import zoo
from tests.support.generated import api, generate, record, ref

TEXT = {"type": "string"}


def json_of(schema):
    return {"content": {"application/json": {"schema": schema}}}


def operation(name, body=None, **parameters):
    page = record(
        data={"type": "array", "items": ref("Pet")}, meta=record(next=TEXT, more={"type": "boolean"})
    )
    return {
        "operationId": name,
        "tags": ["pets"],
        "parameters": [{"name": key, "in": place, "schema": TEXT} for key, place in parameters.items()],
        "responses": {"200": json_of(page)},
    } | ({"requestBody": json_of(body)} if body else {})


ISSUE = record(title=TEXT, labels={"type": "array", "items": TEXT})
SHOP = api(
    {"Pet": record(id=TEXT, name=TEXT, species=TEXT, source=TEXT, notes=TEXT, owner=record(email=TEXT))},
    {
        "/pets": {"get": operation("listPets", cursor="query"), "post": operation("addPet", ref("Pet"))},
        "/search": {"post": operation("searchPets", ref("Pet"))},
        "/{owner}/{repo}": {"post": operation("issues/create", ISSUE), "delete": operation("repos/delete")},
    },
)


@pytest.mark.parametrize(
    ("page", "index", "generator", "expected"),
    [
        ("generate", 0, "pydantic", ["class Pet("]),
        ("generate", 1, "kotlin", ["package com.example.shop.models"]),
        ("generators", 0, "pydantic", ["An animal for sale.", "class PetNew(", "class PetPatch("]),
        ("generators", 1, "tools", ['"name":"report_bug"', "acme"]),
        ("generators", 2, "docs fetch python-client", ['from "@/gen/fetch"', "from shop.gen.client"]),
        ("graphql", 1, "python-client", ["animals(first: $most)"]),
        ("kotlin", 0, "kotlin-spring", ["package com.example.shop.server"]),
        ("names", 0, "python-client", ["class Animal(", "def list_animals(", "CatalogSyncApi", "note_text:"]),
        ("react-stack", 0, "tanstack-query", ["useListPetsInfinite", "searchPetsOptions", '"shop"']),
        ("react-stack", 1, "react-form", ["AddPetQuickForm", "Contact", "Add the pet"]),
        ("react-stack", 2, "react-table", ["ListPetsBriefTable", "Pet's name", '[["owner", "email"]]']),
        ("react-stack", 3, "react-form react-table", ["@/components/ui/input", "@/components/ui/table"]),
        ("typescript-stack", 0, "fetch", ["PetSchema"]),
    ],
)
def test_an_example_of_settings_takes_effect(page, index, generator, expected):
    text = next(Path(__file__).parents[2].glob(f"docs/*/{page}.md")).read_text()
    (table,) = tomllib.loads(re.findall(r"^```toml\n(.*?)^```", text, re.M | re.S)[index])["apis"].values()
    table |= {key: [table[key]] for key in ("include", "skip") if isinstance(table.get(key), dict)}
    settings = msgspec.structs.asdict(msgspec.convert(table, EngineSettings))
    artifacts = generate(
        zoo.SDL if page == "graphql" else SHOP, table.get("generators", generator.split()), **settings
    )
    code = b"".join(artifacts.files.values()).decode()
    assert [issue for issue in artifacts.manifest.issues if issue.level != "info"] == []
    assert [part for part in expected if part not in code] == []

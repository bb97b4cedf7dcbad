import json

import pytest

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.settings import EngineSettings, Filter
from retinue.codegen.generators.registry import load_generator
from tests.support.generated import api, generate, record, ref

ODD, BROKEN = {"type": "string", "pattern": 7}, {"$ref": "#/nowhere"}
PETS = (Filter(tags=("pets",)),)


def returning(tag, schema, **more):
    response = {"description": "", "content": {"application/json": {"schema": schema}}}
    return {"get": {"tags": [tag], "responses": {"200": response}, **more}}


def shop(pet, toy, **schemas):
    paths = {"/pets": returning("pets", ref("Pet")), "/toys": returning("toys", ref("Toy"))}
    return api({"Pet": pet, "Toy": toy, **schemas}, paths)


def places(document, generator="fetch", **filters):
    issues = generate(document, [generator], **filters).manifest.issues
    return {one.location.removeprefix("/components/schemas/") for one in issues if one.level != "info"}


@pytest.mark.parametrize("generator", ["zod", "python-client", "tools"])
def test_warnings_are_those_of_what_is_selected_and_of_all_that_it_is_made_from(generator):
    pet = record(name={"allOf": [ref("Word"), {"maxLength": 3}]})
    document = shop(pet, record(name=ODD), Word=ODD)
    assert places(document, generator) == {"Word", "Toy/properties/name"}
    assert places(document, generator, include=PETS) == {"Word"}


def test_a_component_counts_only_if_it_is_generated():
    document = shop(record(), record(), Spare=ODD, Wreck=BROKEN)
    assert places(document, "tools") == set()
    assert places(document, "zod") == {"Spare", "Wreck"}
    assert places(document, "zod", skip=(Filter(models=("Spare", "Wreck")),)) == set()


def test_a_broken_item_fails_the_run_only_if_it_is_selected():
    document = shop(record(), record(part=BROKEN))
    manifest = generate(document, ["fetch"], include=PETS).manifest
    assert (manifest.issues, manifest.results["fetch"]["GET /toys"]) == ([], "skipped")
    manifest = generate(document, ["fetch"], include=(*PETS, Filter(tags=("toys",)))).manifest
    assert manifest.results["fetch"]["GET /toys"] == "error"
    assert {one.location for one in manifest.issues if one.level == "error"} == {
        *("/components/schemas/Toy/properties/part", "/paths/~1toys/get")
    }


def test_a_broken_operation_is_selected_by_the_parent_of_its_tag():
    document = shop(record(), BROKEN) | {"openapi": "3.2.0"}
    document["tags"] = [{"name": "pets"}, {"name": "toys", "parent": "pets"}]
    assert "/paths/~1toys/get" in places(document, include=PETS)


def test_a_path_whose_tags_cannot_be_read_may_be_selected():
    document = shop(record(), record())
    document["paths"]["/lost"] = BROKEN
    assert places(document, include=PETS) == {"/paths/~1lost"}
    assert places(document, include=(Filter(paths=("/pets",)),)) == set()


def test_a_parent_brings_its_subtypes():
    pet = record(kind={"type": "string"}) | {"required": ["kind"], "discriminator": {"propertyName": "kind"}}
    document = shop(pet, record(), Cat={"allOf": [ref("Pet"), record(name=ODD)]})
    assert places(document, "tools", include=PETS) == {"Cat/allOf/1/properties/name"}


def test_shared_parameters_of_swagger_count_for_the_operations_that_use_them():
    def using(name):
        parameters = [{"$ref": f"#/parameters/{name}"}]
        return {"get": {"tags": [name], "parameters": parameters, "responses": {"204": {"description": ""}}}}

    shared = {name: {"name": "q", "in": "query", **ODD} for name in ("pets", "toys")}
    document = {"swagger": "2.0", "paths": {f"/{name}": using(name) for name in shared}, "parameters": shared}
    assert places(document) == {"/parameters/pets", "/parameters/toys"}
    assert places(document, include=PETS) == {"/parameters/pets"}


def test_other_files_count_only_where_they_are_used():
    document = shop({"$ref": "more.json#/A"}, {"$ref": "more.json#/B"})
    files = {"api": json.dumps(document).encode(), "more.json": json.dumps({"A": ODD, "B": ODD}).encode()}
    artifacts = to_artifacts(Sources("api", files), EngineSettings(include=PETS), [load_generator("fetch")])
    assert [one.location for one in artifacts.manifest.issues] == ["more.json#/A"]


def test_graphql():
    sdl = """type Query { pet: Pet  toy: Toy  lost: Nowhere }
    type Pet { name: String  name: String }  type Toy { size: Int  part: Nowhere }"""
    assert places(sdl) == {"/Pet/name", "/Toy/part", "/Query/lost"}
    assert places(sdl, include=(Filter(paths=("pet",)),)) == {"/Pet/name"}

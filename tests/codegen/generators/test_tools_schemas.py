"""The schemas in a catalog, as the validator of calls reads them."""

import json
import random

import jsonschema
import jsonschema_rs
import pytest

from retinue.codegen.generators.tools import limits
from retinue.codegen.generators.tools.schemas import LOOSENED
from retinue.tools.api.catalog import CATALOG_FILE, ApiCatalog
from tests.codegen.generators.test_random_schemas import MODELS, random_schema, random_value, read_literally
from tests.support.generated import api, generate, record, ref

TEXT = {"type": "string"}


def taking(schemas, version="3.1.0", names=()):
    """The schema of the arguments of an operation for each model, which is its body."""
    paths = {
        f"/{name}": {"post": {"requestBody": {"content": {"application/json": {"schema": ref(name)}}}}}
        for name in names or schemas
    }
    catalog = ApiCatalog(generate(api(schemas, paths, version), ["tools"]).files[CATALOG_FILE])
    return {one.path[1:]: json.loads(bytes(one.arguments)) for one in catalog.operations}


def accepts(schema, value):
    return jsonschema_rs.validator_for(schema, offline=True).is_valid({"body": value})


def trials(seed, ballast=None):
    """Each random model with a random value, and the verdicts of jsonschema and of the catalog."""
    rng = random.Random(seed)
    schemas = {f"M{number}": random_schema(rng, number) for number in range(MODELS)}
    schemas |= dict.fromkeys(list(schemas)[::6], ballast) if ballast else {}
    literal = read_literally(api(schemas), generate(api(schemas), ["zod"]).manifest.issues)
    for name, written in taking(schemas, names=literal).items():
        judge = jsonschema.Draft202012Validator(api(schemas) | ref(name))
        ours = jsonschema_rs.validator_for(written, offline=True)
        for value in (random_value(rng) for _ in range(30)) if "body" in written["properties"] else ():
            yield (name, value), judge.is_valid(value), ours.is_valid({"body": value})


@pytest.mark.parametrize("seed", [1, 2])
def test_a_schema_means_what_the_document_says(seed):
    results = list(trials(seed))
    assert 0.2 < sum(valid for _, valid, _ in results) / len(results) < 0.8
    assert [trial for trial, valid, accepted in results if valid != accepted] == []


def test_a_loosened_schema_refuses_no_valid_value():
    results = list(trials(3, {"enum": ["a", 1, *(f"value {number}" for number in range(3000))]}))
    assert any(accepted and not valid for _, valid, accepted in results)
    assert [trial for trial, valid, accepted in results if valid and not accepted] == []


def test_what_is_used_once_is_inlined_and_the_rest_is_defined():
    schemas = {
        "Order": record(buyer=ref("Buyer"), home=ref("Address"), work=ref("Address"), part=ref("Part")),
        "Buyer": record(name=TEXT),
        "Address": record(city=TEXT),
        "Part": record(inner=ref("Part")),
    }
    order, address, part = taking(schemas)["Order"], {"$ref": "#/$defs/address"}, {"$ref": "#/$defs/part"}
    assert order["properties"]["body"] == record(
        buyer=record(name=TEXT), home=address, work=address, part=part
    )
    assert order["$defs"] == {"address": record(city=TEXT), "part": record(inner=part)}


def test_what_only_the_server_writes_is_left_out():
    pet = record(id=TEXT | {"readOnly": True}, name=TEXT) | {"required": ["id", "name"]}
    assert taking({"Pet": pet})["Pet"]["properties"]["body"] == record(name=TEXT) | {"required": ["name"]}


def test_the_keywords_of_version_3_0_are_translated():
    price = {"type": "number", "minimum": 0, "exclusiveMinimum": True, "nullable": True, "default": 1}
    written = taking({"Price": price}, "3.0.3")["Price"]["properties"]["body"]
    assert written == {"type": ["number", "null"], "exclusiveMinimum": 0, "default": 1}


@pytest.mark.parametrize(
    ("pattern", "valid", "invalid"),
    [(r"\A(?i)[[:alpha:]]x\z", "aX", "1x"), (r"^(?=.*\d)\w+$", "a1", "é1"), (r"^\p{L}/$", "é/", "1/")],
)
def test_a_pattern_of_any_dialect_is_enforced(pattern, valid, invalid):
    written = taking({"Code": TEXT | {"pattern": pattern}})["Code"]
    assert (accepts(written, valid), accepts(written, invalid)) == (True, False)


@pytest.mark.parametrize("pattern", [r"^[^]$", r"^[^\uD800-\uDBFF]$"])
def test_a_pattern_that_the_validator_cannot_run_is_left_out(pattern):
    choice = {"oneOf": [TEXT | {"pattern": pattern}, TEXT | {"minLength": 2}]}
    assert accepts(taking({"Code": choice})["Code"], "ab")


def test_a_web_of_models_is_cut_at_its_deepest_parts():
    schemas = {
        f"M{number}": record(
            name=TEXT, **{f"link{step}": ref(f"M{(number * 20 + step) % 200}") for step in range(20)}
        )
        for number in range(200)
    }
    written = taking(schemas, names=["M1"])["M1"]
    text = json.dumps(written, separators=(",", ":"))
    assert LOOSENED in text and limits.SCHEMA_BYTES / 2 < len(text) < limits.SCHEMA_BYTES * 1.5
    assert not accepts(written, {"link0": {"name": 1}})


def test_a_long_chain_ends_at_the_limit_of_depth():
    schemas = {f"M{number}": record(next=ref(f"M{number + 1}")) for number in range(60)} | {"M60": TEXT}
    text = json.dumps(taking(schemas)["M0"])
    assert (text.count('"next"'), text.count(LOOSENED)) == (limits.SCHEMA_DEPTH, 1)


def test_a_very_wide_body_shows_its_required_properties_first():
    wide = record(**{f"p{number}": TEXT for number in range(5000)})
    written = taking({"Wide": wide | {"required": ["p4999"], "additionalProperties": False}})["Wide"]
    body = written["properties"]["body"]
    assert (next(iter(body["properties"])), body["description"]) == ("p4999", LOOSENED)
    assert len(body["properties"]) < 5000 and accepts(written, {"p4998": "", "p4999": ""})


def test_a_very_wide_body_may_hold_itself():
    wide = record(parent=ref("Wide"), **{f"p{number}": TEXT for number in range(5000)})
    written = taking({"Wide": wide})["Wide"]
    assert (accepts(written, {"parent": {"p0": ""}}), accepts(written, {"parent": {"p0": 1}})) == (
        True,
        False,
    )

"""Sample data fits its schema, or there is a warning. jsonschema and the Zod schemas are the judges."""

import json
import random
import re

import jsonschema
import pytest

from retinue.codegen.document.matching import matches
from retinue.codegen.document.patterns import parse_pattern
from retinue.codegen.engine.settings import Filter
from tests.codegen.generators.test_cases import CASES
from tests.codegen.generators.test_random_schemas import random_schema, read_literally
from tests.support.browser import run_with_msw
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types, node_modules

STRING, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
FORMATS = ["date", "date-time", "time", "email", "ipv4", "ipv6", "uri", "uuid", "duration", "hostname"]


def needing(**properties):
    return record(**properties) | {"required": list(properties)}


def array(items, **more):
    return {"type": "array", "items": items, **more}


HARD = {
    "Bounds": needing(
        narrow=NUMBER | {"exclusiveMinimum": 0, "exclusiveMaximum": 0.001},
        negative=INTEGER | {"exclusiveMaximum": -7, "multipleOf": 7},
        both={"allOf": [INTEGER | {"multipleOf": 4, "minimum": 13}, {"multipleOf": 6}]},
        quarter=NUMBER | {"multipleOf": 0.25, "minimum": 3.1, "maximum": 3.3},
        badDefault=INTEGER | {"minimum": 10, "default": 3},
    ),
    "Lengths": needing(long=STRING | {"minLength": 300}, short=STRING | {"maxLength": 0}),
    "Patterns": needing(
        code=STRING | {"pattern": r"^[A-Z]{3}-\d{4}(?:/[a-f]+)?$"},
        password=STRING | {"pattern": r"^(?=.*[A-Z])(?=.*\d)(?=.*[^\w\s]).{10,}$"},
        twice=STRING | {"pattern": r"^(\w{3})=\1$"},
        exact=STRING | {"pattern": "^arn:[a-z]+:[0-9]+$", "minLength": 40, "maxLength": 40},
        open=STRING | {"pattern": "^x-", "minLength": 12},
        cyrillic=STRING | {"pattern": "^[\u0430-\u044f]+$"},
        explosive=STRING | {"pattern": "^(x+)+y$", "minLength": 60},
    ),
    "Formats": needing(**{name: STRING | {"format": name} for name in FORMATS}),
    "Lists": needing(
        strings=array(STRING | {"maxLength": 3}, minItems=60, uniqueItems=True),
        objects=array(needing(id=INTEGER), minItems=5, uniqueItems=True),
        flags=array({"type": "boolean"}, minItems=2, uniqueItems=True),
        pair={"type": "array", "prefixItems": [STRING, INTEGER], "items": False, "minItems": 2},
        holding=array(INTEGER, contains={"minimum": 500}, minContains=2, maxContains=2, minItems=3),
    ),
    "Tree": needing(name=STRING, children=array(ref("Tree"))),
    "Sum": needing(left=ref("Term"), right=ref("Term")),
    "Term": {"oneOf": [ref("Sum"), INTEGER]},
    "Link": needing(next={"anyOf": [ref("Link"), {"type": "null"}]}),
    "Heir": record(child={"allOf": [ref("Heir"), record(age=INTEGER)]}),
    "Negated": {"type": "object", "not": {"additionalProperties": False}},
    "Twice": record(a=record(b=array(STRING, minItems=1)))
    | {"patternProperties": {"^a": {"type": "object", "additionalProperties": INTEGER}}},
    "Overlap": {"oneOf": [INTEGER, NUMBER | {"minimum": 0}]},
    "Alike": {"oneOf": [record(a=STRING) | {"maxProperties": 9}, record(b=STRING) | {"maxProperties": 9}]},
    "Either": record(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "Conditional": needing(country={"enum": ["US"]}, code=STRING)
    | {"if": {"properties": {"country": {"const": "US"}}}, "then": record(code={"pattern": r"^\d{5}$"})},
    "Map": {"type": "object", "propertyNames": {"pattern": "^[A-Z]{2}$"}, "minProperties": 3},
    "Few": record(a=STRING, b=STRING, c=STRING) | {"maxProperties": 1},
    "Hostile": needing(**{"a b": {"const": '*/ "${x}`\u2028'}, "constructor": STRING}),
    "Blob": needing(x=STRING),
    "Shown": needing(
        one=STRING | {"example": "Rex"},
        second=INTEGER | {"minimum": 5, "examples": [1, "7", 2**60, 7]},
        wrong=STRING | {"example": 5, "default": "usual"},
        listed=array(STRING, default=["a", "b"]),
        whole=record(a=INTEGER, b=INTEGER) | {"example": {"a": 9, "unknown": True}},
        loose={"type": "object", "required": ["any"], "example": {"other": 1}},
    ),
    "Paid": {
        "oneOf": [ref("Card"), ref("Cash")],
        "discriminator": {"propertyName": "by", "mapping": {"visa": "#/components/schemas/Card"}},
    },
    "Card": needing(by=STRING, number=INTEGER),
    "Cash": needing(by=STRING, coins=INTEGER),
    "Animal": needing(kind={"enum": ["Cat", "Dog"]}) | {"discriminator": {"propertyName": "kind"}},
    "Dog": {"allOf": [ref("Animal"), record(barks={"type": "boolean"})]},
    "Avoidable": record(never=STRING | {"pattern": "^a$", "minLength": 2}),
}
CHAIN = {f"C{n}": needing(next=ref(f"C{n + 1}") if n < 399 else STRING) for n in range(400)}
RANDOM = {f"M{n}": random_schema(random.Random(n), n) for n in range(150)}
SCRIPT = """
const found = {};
for (const [name, [mocks, schemas]] of Object.entries(packages)) {
  found[name] = {};
  for (const model of Object.keys(mocks).flatMap((key) => key.match(/(?<=^sample).+/) ?? [])) {
    const value = mocks["sample" + model]();
    found[name][model] = { value, fits: schemas[model + "Schema"].safeParse(value).success };
  }
}
console.log(JSON.stringify(found));
"""


def warnings(artifacts):
    return [one.location for one in artifacts.manifest.issues if one.message.startswith("msw: No value")]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    documents = {"hard": api(HARD), "random": api(RANDOM)} | {k: one["document"] for k, one in CASES.items()}
    for file in sorted(node_modules().glob("@readme/oas-examples/3.*/json/*.json")):
        documents[re.sub(r"\W", "_", f"oas{file.parts[-3]}_{file.stem}")] = file.read_text()
    unfit = {}
    for name, document in documents.items():
        artifacts = generate(document, ["msw", "zod"])
        assert [
            one for one in artifacts.manifest.issues if one.level == "error" and "msw" in one.message
        ] == []
        write(artifacts, folder / name)
        unfit[name] = set(
            re.findall(
                r"does\. \*/\nexport function sample(\w+)", b"".join(artifacts.files.values()).decode()
            )
        )
        assert bool(unfit[name]) == bool(warnings(artifacts))
    imports = [f'import * as {n}_{p} from "./{n}/{p}/index.js";' for n in documents for p in ("msw", "zod")]
    packages = ", ".join(f"{name}: [{name}_msw, {name}_zod]" for name in documents)
    script = f"{''.join(imports)} const packages = {{ {packages} }};{SCRIPT}"
    return folder, json.loads(run_with_msw(folder, script)), unfit


def test_zod_accepts_every_sample_that_has_no_warning(made):
    _, found, unfit = made
    trials = [(name, model, one) for name in found for model, one in found[name].items()]
    assert [trial for trial in trials if not trial[2]["fits"] and trial[1] not in unfit[trial[0]]] == []
    assert len(trials) > 600
    # No value fits a node that requires a parent.
    assert {name: models for name, models in unfit.items() if models and name != "random"} == {
        "oas3_0_circular_request_bodies": {"TreeNode"},
    }


@pytest.mark.parametrize("name", HARD)
def test_jsonschema_accepts_the_sample_of_a_hard_schema(made, name):
    judge = jsonschema.Draft202012Validator(
        api(HARD) | ref(name), format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER
    )
    judge.validate(made[1]["hard"][name]["value"])


def test_jsonschema_accepts_the_samples_of_random_schemas(made):
    _, found, unfit = made
    for name in set(read_literally(api(RANDOM), generate(api(RANDOM)).manifest.issues)) - unfit["random"]:
        jsonschema.Draft202012Validator(api(RANDOM) | ref(name)).validate(found["random"][name]["value"])
    assert len(unfit["random"]) < len(RANDOM) / 5


@pytest.mark.parametrize("name", ["hard", "random"])
def test_the_samples_pass_tsc(made, name):
    check_types(made[0] / name)


def test_a_sample_calls_those_of_other_models_and_shows_one_level_of_a_cycle(made):
    files = generate(api({"Tag": needing(id=INTEGER), "Pet": record(tags=array(ref("Tag")))}), ["msw"]).files
    assert "return { tags: [sampleTag()] };" in files["msw/samples/models/pet.ts"].decode()
    assert made[1]["hard"]["Tree"]["value"] == {
        "name": "name",
        "children": [{"name": "name", "children": []}],
    }


@pytest.mark.parametrize(
    "schema",
    [
        STRING | {"pattern": "^a$", "minLength": 2},
        STRING | {"minLength": 10**9},
        STRING | {"pattern": "^(a{9999}){9999}$"},
        INTEGER | {"minimum": 1, "maximum": 6, "multipleOf": 7},
        array({"type": "boolean"}, minItems=3, uniqueItems=True),
        array(STRING, minItems=10**9),
        record(a=STRING) | {"oneOf": [{"maxProperties": 5}, {"maxProperties": 5, "description": "Same."}]},
        ref("Pet"),
        {"allOf": [ref("Pet"), record(age=INTEGER)]},
    ],
)
def test_where_no_value_is_found_the_warning_names_that_schema(schema):
    artifacts = generate(api({"Pet": needing(fine=STRING, odd=schema)}), ["msw"])
    assert [place.partition("#")[2] or place for place in warnings(artifacts)] == [
        "/components/schemas/Pet/properties/odd"
    ]


def test_a_sample_is_the_first_example_or_default_that_fits(made):
    assert made[1]["hard"]["Shown"]["value"] == {
        "one": "Rex",
        "second": 7,
        "wrong": "usual",
        "listed": ["a", "b"],
        "whole": {"a": 9, "unknown": True},
        "loose": {"any": {}},
    }


def test_a_sample_has_the_value_by_which_a_discriminator_knows_it(made):
    values = {name: one["value"] for name, one in made[1]["hard"].items()}
    assert [values["Paid"]["by"], values["Cash"]["by"], values["Dog"]["kind"]] == ["visa", "Cash", "Dog"]


@pytest.mark.parametrize("version", ["2.0", "3.0.3"])
def test_a_mock_answers_with_the_example_of_its_response_without_what_is_write_only(version):
    user, value = record(name=STRING, secret=STRING | {"writeOnly": True}), {"name": "Ada", "secret": "x"}
    if version == "2.0":
        answer = {"schema": {"$ref": "#/definitions/User"}, "examples": {"application/json": value}}
        document = {"swagger": version, "definitions": {"User": user}}
    else:
        examples = {"one": {"$ref": "#/components/examples/ada"}}
        answer = {"content": {"application/json": {"schema": ref("User"), "examples": examples}}}
        document = api({"User": user}, version=version, examples={"ada": {"value": value}})
    files = generate(document | {"paths": {"/me": {"get": {"responses": {"200": answer}}}}}, ["msw"]).files
    assert b"mocking.json(sampleGetMeResponse)" in files["msw/operations/me.ts"]
    assert b'return { name: "Ada" };' in files["msw/samples/operations/me.ts"]


def test_a_long_chain_gets_samples_and_one_that_doubles_is_cut_off():
    assert generate(api(CHAIN), ["msw"]).manifest.issues == []
    doubling = {f"D{n}": needing(a=ref(f"D{n + 1}"), b=ref(f"D{n + 1}")) for n in range(40)} | {"D40": STRING}
    assert warnings(generate(api(doubling), ["msw"]))


def test_a_sample_does_not_depend_on_what_else_is_generated():
    whole = generate(api(HARD), ["msw"]).files
    part = generate(
        api(dict(reversed(HARD.items()))), ["msw"], include=(Filter(models=("Term", "P*")),)
    ).files
    samples = [path for path in part if "samples" in path and "patterns" in path]
    assert samples and all(whole[path] == part[path] for path in samples)


def test_the_matcher_agrees_with_python_on_random_patterns():
    rng = random.Random(1)
    atoms = ["a", "b", "[^a]", r"\w", ".", "(a|b1)", "(?:ab?)"]
    others = ["^", "$", r"\b", "(?=a)", "(?!b)", "(?<=a)", "(?<!1)", "|"]
    for _ in range(400):
        pieces = [rng.choice(atoms) + rng.choice(["", "", "*", "+", "{2}", "{1,2}"]) for _ in range(3)]
        pieces.insert(rng.randint(0, 3), rng.choice(others))
        source = "".join(pieces)
        for text in ("".join(rng.choices("ab1 ", k=rng.randint(1, 6))) for _ in range(8)):
            assert matches(parse_pattern(source), text) == bool(re.search(source, text)), (source, text)

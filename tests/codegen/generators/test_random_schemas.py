"""Random schemas and values, with jsonschema as the judge."""

import json
import random
import re
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest

from retinue.codegen.document.graph import dependants
from retinue.codegen.document.model.values import identity
from retinue.codegen.generators.python_http.runtime import reading
from tests.support.environments import python_of
from tests.support.generated import REFUSED, api, check_python, generate, ref, run_python, verdicts, write
from tests.support.node import check_types

MODELS = 150
KEYS = ["a", "b", "cD"]
SCALARS = [None, True, False, 0, 1, 2, 1.0, 2.5, -3, "", "a", "ab", "b", "1"]
TYPES = ["object", "array", "string", "integer", "number", "boolean", "null"]
READERS = """
import json, sys, warnings
from gen import models
from runtime.bodies import plain
from runtime.reading import reader
warnings.simplefilter("error")

def is_right(name, value, valid):
    read = reader(getattr(models, name), strict=False)(value)
    return plain(read) == value and (not valid or read == reader(getattr(models, name), strict=True)(value))

print(json.dumps([trial for trial in json.load(sys.stdin) if not is_right(*trial)]))
"""


def random_value(rng, depth=2):
    kind = rng.random() if depth else 0
    if kind < 0.4:
        return rng.choice(SCALARS)
    if kind < 0.55:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {key: random_value(rng, depth - 1) for key in rng.sample([*KEYS, "c_d"], rng.randint(0, 3))}


def random_schema(rng, number, depth=3, inside=False):
    """Only `inside` a property or an item may a reference lead forward, and so round in a cycle."""

    def part():
        return random_schema(rng, number, depth - 1, inside=True)

    def same():
        return random_schema(rng, number, depth - 1, inside)

    def several(make):
        return [make() for _ in range(rng.randint(1, 3))]

    def some_keys():
        return rng.sample(KEYS, rng.randint(1, 2))

    near = range(number - number % 6, number - number % 6 + 6 if inside else number)
    leaves = [
        lambda: {"type": rng.choice(TYPES)},
        lambda: {"type": rng.sample(TYPES, 2)},
        lambda: {"enum": [random_value(rng, rng.choice([0, 0, 1])) for _ in range(3)]},
        lambda: {"const": rng.choice(SCALARS)},
        lambda: {
            rng.choice(["minimum", "maximum", "exclusiveMinimum", "multipleOf"]): rng.choice([0.5, 1, 2])
        },
        lambda: {
            rng.choice(["minLength", "maxLength", "minItems", "maxItems", "minProperties"]): rng.randint(0, 2)
        },
        lambda: {"pattern": "^a"},
        lambda: {"required": some_keys()},
        *[lambda: ref(f"M{rng.choice(near)}") if near else {}] * 3,
    ]
    branches = [
        *[lambda: {"type": "object", "properties": {key: part() for key in some_keys()}}] * 5,
        lambda: {"type": "object", "properties": {"a": {"const": rng.choice("ab")}}, "required": ["a"]},
        lambda: {"properties": {key: part() for key in some_keys()}},
        lambda: {"additionalProperties": rng.choice([False, part()])},
        lambda: {"patternProperties": {"^c": part()}},
        lambda: {"propertyNames": {"maxLength": 1}},
        lambda: {"dependentRequired": {"a": ["b"]}},
        lambda: {"dependentSchemas": {"b": same()}},
        lambda: {"type": "array", "items": part(), "uniqueItems": rng.random() < 0.3},
        lambda: {"prefixItems": several(part), "items": rng.choice([True, False, part()])},
        lambda: {"contains": part()},
        *[lambda: {rng.choice(["allOf", "allOf", "anyOf", "oneOf"]): several(same)}] * 5,
        lambda: {"not": same()},
        *[
            lambda: (
                same()
                | {rng.choice(["unevaluatedProperties", "unevaluatedItems"]): rng.choice([False, part()])}
            )
        ]
        * 3,
        lambda: {"if": same(), "then": same(), "else": same()},
    ]
    schema = {}
    for _ in range(rng.choice([1, 1, 2])):
        schema |= rng.choice(branches if depth and rng.random() < 0.7 else leaves)()
    return schema


def read_literally(document, issues):
    """Return the models that are read just as JSON Schema says, as is everything that they refer to."""
    schemas = document["components"]["schemas"]
    references = {name: re.findall(r"schemas/(M\d+)", json.dumps(schema)) for name, schema in schemas.items()}
    reread = sorted({one.location.split("/")[3] for one in issues if "is read as" in one.message})
    affected = {*reread, *dependants(references, reread)}
    names = [name for name in schemas if name not in affected]
    assert len(names) > 0.8 * len(schemas)
    return names


@pytest.fixture(scope="module", params=[1, 2])
def sample(request, tmp_path_factory):
    rng = random.Random(request.param)
    document = api({f"M{number}": random_schema(rng, number) for number in range(MODELS)})
    artifacts = generate(document)
    issues = [issue for issue in artifacts.manifest.issues if "No value fits" not in issue.message]
    assert {issue.level for issue in issues} <= {"info"}
    folder = tmp_path_factory.mktemp("random")
    write(artifacts, folder / "gen")
    trials = []
    for name in read_literally(document, issues):
        judge = jsonschema.Draft202012Validator(document | ref(name))
        trials += [(name, value, judge.is_valid(value)) for value in (random_value(rng) for _ in range(40))]
    assert 0.2 < sum(valid for *_, valid in trials) / len(trials) < 0.8
    return folder, document["components"]["schemas"], trials


@pytest.mark.parametrize("target", ["pydantic", "oldest pydantic", "valibot", "zod"])
def test_validators_agree_with_jsonschema(sample, target):
    folder, schemas, trials = sample
    found = verdicts(target, folder, [("gen", name, value) for name, value, _ in trials])
    wrong = {
        name: (schemas[name], value, verdict)
        for (name, value, valid), verdict in zip(trials, found, strict=True)
        if identity(verdict) != identity([value] if valid else REFUSED)
    }
    assert not wrong, "\n".join(sorted(map(str, wrong.items()), key=len)[:5])


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_tolerant_reading_equals_strict_for_valid_values_and_loses_nothing(sample, version):
    folder, schemas, trials = sample
    python = python_of("oldest") if version == "oldest" else sys.executable
    runtime = Path(reading.__file__).parent
    shutil.copytree(runtime, folder / "runtime", dirs_exist_ok=True)
    wrong = json.loads(run_python(folder, READERS, json.dumps(trials), python))
    assert not wrong, "\n".join(sorted((str((schemas[one[0]], *one)) for one in wrong), key=len)[:5])


def test_the_python_passes_the_type_checkers_and_ruff(sample):
    check_python(sample[0], "gen", pyright=True)


def test_the_typescript_passes_tsc(sample):
    check_types(sample[0])

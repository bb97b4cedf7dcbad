"""Output grows only as the document does, whatever is nested in it."""

import json
import random
from collections import Counter

import jsonschema
import pytest

from retinue.codegen.generators.registry import STOCK
from tests.support.generated import REFUSED, api, check_python, generate, record, ref, verdicts, write
from tests.support.node import check_types

MULTIPLE = 60
"""The bytes that any generator may write for a byte of the document."""
TEXT, CLOSED = {"type": "string"}, {"additionalProperties": False}


def having(name):
    return record(**{name: TEXT}) | {"required": [name]}


LAYERS = {
    "choice": lambda inner, n: {"allOf": [having(f"a{n}"), {"oneOf": [having(f"b{n}"), inner]}]},
    "product": lambda inner, n: {"allOf": [inner, {"oneOf": [having(f"a{n}"), having(f"b{n}")]}]},
    "shared": lambda inner, n: record(inner=inner) | {"anyOf": [having(f"a{n}"), having(f"b{n}")]},
    "exclusive": lambda inner, n: {"oneOf": [{"type": "array", "items": inner}, {"minItems": n}]},
    "tuple": lambda inner, n: {"type": "array", "prefixItems": [inner]},
    "map": lambda inner, n: record(inner=inner) | {"additionalProperties": TEXT},
    "sealed": lambda inner, n: {
        "anyOf": [record(inner=inner), having(f"a{n}")],
        "unevaluatedProperties": False,
    },
    "typeless": lambda inner, n: {"properties": {"inner": inner}, "not": having(f"a{n}")},
}


def nested(layers):
    schema = having("end")
    for number, layer in enumerate(layers):
        schema = LAYERS[layer](schema, number)
    return schema


def document(schemas):
    content = {"content": {"application/json": {"schema": ref("Subject")}}}
    operation = {"requestBody": content, "responses": {"200": {"description": "Done.", **content}}}
    return api(schemas, {"/": {"put": operation}})


def sizes_by_folder(source):
    manifest, sizes = generate(source, STOCK).manifest, Counter()
    assert not [one for one in manifest.issues if one.level != "info" and "No value fits" not in one.message]
    for path, size in manifest.files.items():
        sizes[path.partition("/")[0]] += size
    return sizes


def assert_bounded(text):
    sizes = sizes_by_folder(text) - sizes_by_folder(document({"Subject": having("a")}))
    assert {name: size for name, size in sizes.items() if size > MULTIPLE * len(text)} == {}


@pytest.mark.parametrize("layer", LAYERS)
def test_one_layer_forty_deep(layer):
    assert_bounded(json.dumps(document({"Subject": nested([layer] * 40)})))


@pytest.mark.parametrize("seed", range(8))
def test_random_layers(seed):
    rng = random.Random(seed)
    assert_bounded(json.dumps(document({"Subject": nested(rng.choices(list(LAYERS), k=rng.randint(8, 30)))})))


def test_references_that_double():
    schemas = {"M0": having("end"), "N0": having("other")}
    for n in range(1, 25):
        below = [ref(f"M{n - 1}"), ref(f"N{n - 1}")]
        schemas |= {f"{name}{n}": having(f"{name}{n}") | {"anyOf": below} for name in "MN"}
    assert_bounded(json.dumps(document(schemas | {"Subject": ref("M24")})))


@pytest.mark.parametrize("rest", [{}, CLOSED], ids=["open", "closed"])
def test_many_children_of_two_wide_parents(rest):
    parents = {
        name: record(**{f"{name}{n}": TEXT for n in range(120)}) | rest for name in ("Subject", "Other")
    }
    schemas = {f"M{n}": {"allOf": [ref("Subject"), ref("Other")]} for n in range(300)}
    assert_bounded(json.dumps(document(schemas | parents)))


WIDE = record(**{f"p{n}": TEXT for n in range(300)})
FAMILIES = {
    "open": (WIDE, lambda own: {"allOf": [ref("Subject"), own]}),
    "closed": (WIDE | CLOSED, lambda own: {"allOf": [ref("Subject"), own | CLOSED]}),
    "beside": (WIDE | CLOSED, lambda own: {"allOf": [ref("Subject")]} | own | CLOSED),
    "nullable": (WIDE | CLOSED | {"type": ["object", "null"]}, lambda own: {"allOf": [ref("Subject"), own]}),
    "redefining": (
        record(**WIDE["properties"], tags={"type": "array"}) | CLOSED,
        lambda own: {"allOf": [ref("Subject"), record(tags={"type": "array", "items": own})]},
    ),
    "sealed": (WIDE, lambda own: {"allOf": [ref("Subject"), own], "unevaluatedProperties": False}),
}


def family(kind, count=300):
    parent, child = FAMILIES[kind]
    return {"Subject": parent} | {f"M{n}": child(having(f"m{n}")) for n in range(count)}


@pytest.mark.parametrize("kind", FAMILIES)
def test_many_children_of_a_wide_parent(kind):
    assert_bounded(json.dumps(document(family(kind))))


@pytest.mark.parametrize("is_recursive", [False, True])
def test_a_closed_child_that_extends_its_parent_validates_exactly_and_compiles(tmp_path, is_recursive):
    schemas = family("closed", 40)
    own = {"id": TEXT | {"readOnly": True}, "next": ref("Last") if is_recursive else TEXT}
    schemas["Subject"] = record(**WIDE["properties"], **own) | CLOSED
    schemas["Bare"] = {"allOf": [ref("M39")], "type": "object"} | CLOSED
    schemas["Last"] = {"allOf": [ref("Bare"), record(p0={"enum": ["a"]}, last=TEXT) | CLOSED]}
    schemas["Sealed"] = {"allOf": [ref("Open"), having("own")], "unevaluatedProperties": False}
    schemas["Open"] = {"allOf": [ref("Root"), having("open")]}
    schemas["Root"] = record(**WIDE["properties"], tags={"type": "array"})
    schemas["Tagged"] = {
        "allOf": [ref("Open"), record(tags={"type": "array", "items": TEXT}, own=TEXT) | CLOSED]
    }
    schemas["Both"] = {"allOf": [ref("M38"), ref("Open"), having("both") | CLOSED]}
    body = {"requestBody": {"content": {"application/json": {"schema": ref("Last")}}}}
    artifacts = generate(api(schemas, {"/": {"put": body}}))
    write(artifacts, tmp_path / "gen")
    assert b"class Last(M39Properties)" in b"".join(artifacts.files.values())
    last = {"p0": "a", "p1": "b", "m39": "c", "last": "d"}
    valid = [("M39", {"p0": "b", "m39": "c"}), ("Last", last), ("LastInput", last)]
    valid += [("Last", last | {"next": last if is_recursive else "e"})]
    valid += [("Sealed", {"p0": "a", "own": "b", "open": "c"}), ("Tagged", {"open": "a", "tags": ["b"]})]
    valid += [("Both", {"p0": "a", "m38": "b", "open": "c", "both": "d", "tags": []})]
    invalid = [(name, value | fault) for name, value in valid for fault in ({"m0": "a"}, {"p1": 1})]
    invalid += [("Last", last | {"p0": "b"}), ("Last", {}), ("M39", last), ("Subject", {"m39": "c"})]
    invalid += [("Last", last | {"next": last | {"m0": "a"}}), ("Sealed", {"own": "b"})]
    invalid += [("Tagged", {"open": "a", "tags": [1]}), ("Tagged", {"tags": []})]
    invalid += [("Both", {"m38": "b", "both": "d"})]
    for target in ("pydantic", "valibot", "zod"):
        found = verdicts(target, tmp_path, [("gen", *trial) for trial in valid + invalid])
        assert found == [[value] for _, value in valid] + [REFUSED] * len(invalid)
    check_python(tmp_path, "gen")
    check_types(tmp_path)


@pytest.mark.parametrize(
    "step",
    [
        "&a{0} {{type: object, properties: {{l: *a{1}, r: *a{1}}}}}",
        "&a{0} {{oneOf: [*a{1}, {{type: array, items: *a{1}}}]}}",
        "{{properties: &a{0} {{l: {{type: object, properties: *a{1}}}, r: {{properties: *a{1}}}}}}}",
    ],
)
def test_yaml_anchors_that_double(step):
    first = "&a0 {type: string}" if step.startswith("&") else "{properties: &a0 {end: {type: string}}}"
    steps = "".join(f"  - {step.format(n, n - 1)}\n" for n in range(1, 16))
    text = f"openapi: 3.1.0\nx-parts:\n  - {first}\n{steps}components:\n  schemas:\n    Subject: "
    assert_bounded(text + step.format(16, 15))


def test_what_is_composed_still_validates_exactly_and_compiles(tmp_path):
    choices = [{"oneOf": [having(f"a{n}"), having(f"b{n}")]} for n in range(8)]
    source = document({"Subject": {"allOf": choices}, "Deep": nested(["choice"] * 40)})
    write(generate(source), tmp_path / "gen")
    rng = random.Random(1)
    trials = [
        ("Subject", {f"{rng.choice('ab')}{n % 8}": "x" for n in range(rng.randint(7, 9))}) for _ in range(40)
    ]
    for depth in (0, 1, 17, 39):
        value = {f"a{n}": "x" for n in range(depth, 40)} | {f"b{depth}": "x"}
        trials += [("Deep", value), ("Deep", value | {"b39": "x"})]
    expected = [
        [value] if jsonschema.Draft202012Validator(source | ref(name)).is_valid(value) else REFUSED
        for name, value in trials
    ]
    assert 10 < expected.count(REFUSED) < 40
    for target in ("pydantic", "valibot", "zod"):
        assert verdicts(target, tmp_path, [("gen", *trial) for trial in trials]) == expected
    check_python(tmp_path, "gen")
    check_types(tmp_path)

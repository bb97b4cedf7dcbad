import json
import random
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.codegen.engine.manifest import GeneratorInfo
from retinue.codegen.engine.projection import Generator, NotSupported, Projection
from retinue.codegen.engine.settings import Filter
from retinue.codegen.generators import kotlin
from retinue.codegen.generators.zod.schema import ZodSchema
from retinue.codegen.lang.typescript.files import TypeScript
from retinue.codegen.limits import SCHEMA_DEPTH
from tests.codegen.generators.test_random_schemas import random_schema
from tests.support.generated import OF_MODELS, REFUSED, api, generate, record, ref, verdicts, write

STRING = {"type": "string"}


def returning(name, tag):
    return {"tags": [tag], "responses": {"200": {"content": {"application/json": {"schema": ref(name)}}}}}


SHOP = api(
    {
        "Pet": record(id=STRING, tag=ref("Tag")) | {"required": ["id"]},
        "Tag": STRING,
        "Order": record(größe=STRING),
    },
    {"/pets": {"get": returning("Pet", "pets")}, "/orders": {"post": returning("Order", "orders")}},
)


def random_document(seed):
    rng = random.Random(seed)
    return api(
        {f"M{number}": random_schema(rng, number) for number in range(12)},
        {"/m": {"get": returning("M1", "m")}},
    )


def definitions(artifacts):
    return {mapping.definition for mapping in artifacts.manifest.mappings}


def test_objects_that_repeat_their_properties_get_the_code_that_each_would_get_alone():
    def user(default, **more):
        return record(id={"type": "integer", "default": default}, fullName={"type": "string"}) | more

    variants = [user(1), user(True), user(1, required=["id"]), user(1, required=["age"]), user(1)]
    extended = {"allOf": [ref("Base"), user(1)]}
    schemas = {f"User{number}": one for number, one in enumerate([*variants, extended])}
    document = api(schemas | {"Base": record(full_name={"type": "string"})})
    assert generate(document).files == generate(document, maps=True).files


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.permutations(OF_MODELS))
def test_neither_the_order_of_generators_nor_maps_change_a_byte(seed, order):
    document = random_document(seed)
    plain, mapped = generate(document), generate(document, order, maps=True)
    assert (plain.files, msgspec.json.encode(plain.manifest)) == (
        mapped.files,
        msgspec.json.encode(mapped.manifest),
    )


def test_hash_seeds_change_no_byte():
    script = """
import hashlib, json, sys, msgspec
from tests.support.generated import generate
results = [generate(one, maps=True) for one in json.load(sys.stdin)]
print(hashlib.sha256(msgspec.json.encode(results)).hexdigest())
"""
    options = {
        "input": json.dumps([SHOP, *map(random_document, range(20))]),
        "text": True,
        "cwd": Path(__file__).parents[3],
    }
    digests = {
        subprocess.check_output([sys.executable, "-c", script], env={"PYTHONHASHSEED": seed}, **options)
        for seed in "123"
    }
    assert len(digests) == 1


@given(
    st.permutations(["line_item", "LineItem", "lineItem", "line-item", "LINEITEM", "line item", "line  item"])
)
def test_clashing_names_are_settled_whatever_their_order(names):
    found = {
        one.item: one.definition
        for one in generate(api(dict.fromkeys(names, STRING)), ["typescript"]).manifest.mappings
    }
    assert (found["LineItem"], found["line_item"], found["lineItem"]) == (
        "LineItem",
        "LineItemSnake",
        "LineItemCamel",
    )
    assert found["line  item"] == "LineItemSpaced" and len({name.lower() for name in found.values()}) == 7


def test_inline_objects_are_named_after_where_they_stand():
    choice = {"anyOf": [record(card=STRING), record(iban=STRING) | {"title": "Bank transfer"}]}
    schemas = {
        "Order": record(lines={"type": "array", "items": record(a=STRING)}, pay=choice, to=record(a=STRING)),
        "OrderTo": STRING,
    }
    assert definitions(generate(api(schemas), ["pydantic"])) == {
        *("Order", "OrderTo", "OrderToObject", "OrderLinesItem", "OrderPayWithCard", "OrderPayBankTransfer")
    }


def nested(depth):
    return json.loads('{"type":"array","items":' * depth + "{}" + "}" * depth)


@pytest.mark.parametrize(
    ("broken", "location", "cause"),
    [
        (ref("Nowhere"), "", "Nowhere"),
        (ref("Tag"), "", "circular"),
        ({"type": "strnig"}, "/type", "strnig"),
        (record(a=5), "/properties/a", "must be an object"),
        ({"allOf": {"a": 1}}, "/allOf", "must be a list"),
        (nested(SCHEMA_DEPTH + 2), "/items" * (SCHEMA_DEPTH + 1), "nested more than"),
    ],
)
def test_a_broken_schema_is_pruned_with_all_that_needs_it(broken, location, cause):
    document = api(SHOP["components"]["schemas"] | {"Tag": broken}, SHOP["paths"])
    artifacts = generate(document, ["zod"])
    issues = {issue.location: issue.message for issue in artifacts.manifest.issues if issue.level == "error"}
    assert issues.keys() == {
        f"/components/schemas/Tag{location}",
        "/components/schemas/Pet",
        "/paths/~1pets/get",
    }
    assert cause in issues[f"/components/schemas/Tag{location}"]
    assert artifacts.manifest.results["zod"] == {
        **dict.fromkeys(["Tag", "Pet", "GET /pets"], "error"),
        **dict.fromkeys(["Order", "POST /orders"], "success"),
    }
    assert definitions(artifacts) == {"OrderSchema", "PostOrdersResponseSchema"}


JUNK = [
    None,
    True,
    0,
    -1,
    1e308,
    "",
    "x",
    "#/components/schemas/M1",
    [],
    [None],
    [[]],
    {},
    {"$ref": "#"},
    {"a": 1},
]


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_any_damage_to_a_document_is_an_issue_and_never_a_crash(seed):
    rng, document, slots = random.Random(seed), json.loads(json.dumps(random_document(seed))), []

    def collect(node):
        for key in (
            list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        ):
            slots.append((node, key))
            collect(node[key])

    collect(document)
    for node, key in rng.sample(slots, 8):
        node[key] = rng.choice(JUNK)
    assert [issue for issue in generate(document).manifest.issues if "Error: " in issue.message] == []


@pytest.mark.parametrize(
    ("schema", "keywords"),
    [
        (
            {"anyOf": [{"contains": {"const": n}} for n in range(5)], "unevaluatedItems": False},
            {"unevaluatedItems"},
        ),
        ({"type": "string", "pattern": "(", "minLength": "three"}, {"pattern", "minLength"}),
        ({"not": {"pattern": "("}}, {"not", "pattern"}),
        (
            {"type": "array", "uniqueItems": "yes", "nullable": "yes", "oneOf": []},
            {"uniqueItems", "nullable", "oneOf"},
        ),
    ],
)
def test_what_is_not_enforced_is_a_warning_that_names_the_keyword(schema, keywords):
    issues = generate(api({"Subject": schema})).manifest.issues
    assert {issue.message.split("`")[1] for issue in issues} == keywords
    assert all(
        issue.level == "warning" and issue.location.startswith("/components/schemas/Subject")
        for issue in issues
    )


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"include": (Filter(tags=("pets",)),)}, {"GetPetsResponse", "Pet", "Tag"}),
        ({"include": (Filter(models=("Or*",)), Filter(models=("Tag",)))}, {"Order", "Tag"}),
        ({"skip": (Filter(methods=("POST",)), Filter(models=("Order",)))}, {"GetPetsResponse", "Pet", "Tag"}),
        ({"skip": (Filter(paths=("/*",)), Filter(generators=("zod",)))}, {"Order", "Pet", "Tag"}),
        ({"skip": (Filter(generators=("typescript",)),)}, set()),
    ],
)
def test_include_and_skip_choose_items_and_what_those_need(chosen, expected):
    artifacts = generate(SHOP, ["typescript"], **chosen)
    assert definitions(artifacts) == expected
    assert "skipped" in artifacts.manifest.results["typescript"].values()


@pytest.mark.parametrize("target", ["pydantic", "zod"])
def test_a_variant_is_a_further_definition(tmp_path, target):
    wishes = {
        "description": "Furry.",
        "variants": {"new": {"omit": ["id"], "closed": True}, "patch": {"partial": True}},
    }
    artifacts = generate(SHOP, [target], enrichments={target: {"Pet": wishes}})
    assert {mapping.variant for mapping in artifacts.manifest.mappings} == {"", "new", "patch"}
    assert sum(b"Furry." in content for content in artifacts.files.values()) == 1
    write(artifacts, tmp_path / "gen")
    trials = [("gen", name, value) for name in ("Pet", "PetNew", "PetPatch") for value in ({}, {"id": ""})]
    assert verdicts(target, tmp_path, trials) == [REFUSED, [{"id": ""}], [{}], REFUSED, [{}], [{"id": ""}]]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"Pte": {}}, "names no model"),
        ({"Pet": {"omitt": []}}, "Did you mean `omit`?"),
        ({"Pet": {"partial": "yes"}}, "Expected `bool`"),
        ({"Pet": {"omit": ["id"]}}, "in a variant"),
        ({"Pet": {"variants": {"new": {"omit": ["idd"]}}}}, "Did you mean `id`?"),
        ({"GET /pets": {"description": "x"}}, "for models"),
    ],
)
def test_a_wrong_enrichment_is_an_error(tables, message):
    issues = generate(SHOP, ["zod"], enrichments={"zod": tables}).manifest.issues
    assert issues and all(issue.level == "error" and message in issue.message for issue in issues)


def test_spans_lead_from_bytes_to_properties():
    artifacts = generate(SHOP, maps=True)
    covered = {
        (
            artifacts.manifest.mappings[span.mapping].generator,
            artifacts.files[path][span.start : span.end].decode(),
        )
        for path, spans in artifacts.spans.items()
        for span in spans
        if span.source == "/components/schemas/Order/properties/größe"
    }
    assert covered == {
        ("pydantic", "größe: Omittable[str] = None"),
        ("typescript", '"größe"?: string;'),
        ("valibot", '"größe": v.optional(v.string()),'),
        ("zod", '"größe": z.string().optional(),'),
    }


class Parser(Projection):
    generator = GeneratorInfo("parsers", "1", "tests")
    language = TypeScript()

    @staticmethod
    def identifier(model):
        return f"parse{model.name.pascal}"

    @staticmethod
    def export_path(model):
        return "parsers/all.ts"

    def render(self, model):
        if model.item == "Tag":
            raise NotSupported("It is only a string.")
        return f"export const {self.identifier(model)} = {self.insert(ZodSchema, model)}.parse;"


def own_generator(*projections):
    def on_model(insert, model):
        for projection in projections:
            insert(projection, model)

    return Generator(info=Parser.generator, language=Parser.language, folders=("parsers",), on_model=on_model)


def test_inserting_a_peer_builds_it_once_and_imports_it():
    artifacts = generate(SHOP, [own_generator(Parser)])
    assert 'import { PetSchema } from "../zod/models/pet.js";' in artifacts.files["parsers/all.ts"].decode()
    assert artifacts.manifest.results == {
        "parsers": {"Pet": "success", "Tag": "not_supported", "Order": "success"}
    }
    assert (
        generate(SHOP, [own_generator(Parser), "zod"]).files["zod/models/pet.ts"]
        == artifacts.files["zod/models/pet.ts"]
    )


def test_two_sources_on_one_key_are_an_error_in_any_order():
    class Rival(Parser):
        pass

    first, second = (generate(SHOP, [own_generator(*order)]) for order in ([Parser, Rival], [Rival, Parser]))
    assert first == second and definitions(first) == set()
    assert "`parseOrder` in parsers/all.ts would be defined twice" in first.manifest.issues[0].message


def test_a_generator_reads_the_options_of_its_peers_alone():
    class Package(ZodSchema):
        generator = GeneratorInfo("mine")

        def render(self, subject):
            return self.options_of("kotlin").package

    def run(*peers, **options):
        mine = Generator(
            info=Package.generator,
            language=Package.language,
            folders=(),
            peers=peers,
            on_model=lambda insert, model: insert(Package, model),
        )
        return generate(api({"Pet": STRING}), [mine], options=options)

    assert b"com.shop" in run(kotlin.GENERATOR, kotlin={"package": "com.shop"}).files["zod/models/pet.ts"]
    assert "Add that generator to `peers`" in run().manifest.issues[0].message


def narrowed_tree(**keywords):
    return {"allOf": [ref("Tree"), keywords]}


@pytest.mark.parametrize(
    "tree",
    [
        {"allOf": [{"prefixItems": [narrowed_tree(minItems=1)]}, {"items": narrowed_tree(maxItems=3)}]},
        record(**{name: narrowed_tree(required=[name]) for name in "abcdefghij"}),
    ],
)
def test_a_schema_that_is_merged_into_its_own_parts_is_unrolled_once(tree):
    artifacts = generate(api({"Tree": {"type": "array"} | tree}))
    assert (artifacts.manifest.issues, max(map(len, artifacts.files.values())) < 40_000) == ([], True)

"""Whatever is done to a schema, the result is code or a clear issue, and never an exception."""

import copy
import json
import re
from contextlib import suppress

import graphql
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.codegen.document.bundle.convert import convert, dump
from retinue.codegen.document.issues import DocumentError, child
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.patterns import parse_pattern
from retinue.codegen.document.sources import Sources
from retinue.codegen.generators.registry import STOCK
from retinue.codegen.lang.python.patterns import for_re
from tests.support import zoo
from tests.support.generated import api, generate, record, ref

BODY = {"content": {"application/json": {"schema": ref("Pet")}}}
PARAMETER = {"name": "id", "in": "path", "schema": {"type": "integer"}}
OPENAPI = api(
    {"Pet": record(name={"type": "string"}, parent=ref("Pet")), "Cat": {"allOf": [ref("Pet"), record()]}},
    {"/{id}": {"put": {"parameters": [PARAMETER], "requestBody": BODY, "responses": {"200": BODY}}}},
)
SWAGGER = {
    "swagger": "2.0",
    "host": "example.com",
    "paths": {"/": {"put": {"parameters": [{"name": "a", "in": "formData", "type": "file"}]}}},
    "definitions": {"Pet": record(parent={"$ref": "#/definitions/Pet"})},
}
ANSWER = graphql.introspection_from_schema(graphql.build_schema("type Query { a(b: [Int!] = [1]): Query }"))
ANSWER["__schema"] |= {
    "directives": [],
    "types": [one for one in ANSWER["__schema"]["types"] if one["name"] in ("Query", "Int")],
}
ODD_VALUES = [None, True, -1, 10**400, "", "\0", "²", "object", [], [None], {}, {"": {}}]
WORDS = re.findall(r'"[^"]*"|\w+|\S', zoo.SDL)
quickly = settings(max_examples=60)


def places(node, at=""):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key, child(at, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], child(at, key))


def check(document, generator):
    text = document if isinstance(document, str) else json.dumps(document)
    issues = generate(text, [generator]).manifest.issues
    assert [one for one in issues if one.traceback or "too deeply" in one.message] == []
    with suppress(DocumentError):
        dump(convert(Sources("api", {"api": text.encode()}))[0], as_yaml=False)


@pytest.mark.parametrize("sound", [OPENAPI, SWAGGER, ANSWER], ids=["openapi", "swagger", "introspection"])
@quickly
@given(chance=st.randoms(use_true_random=True))
def test_values_and_references_in_the_wrong_place(sound, chance):
    document = json.loads(json.dumps(sound))
    references = [{"$ref": f"#{at}"} for at in ["", *(at for _, _, at in places(document))]]
    for _ in range(chance.randint(1, 3)):
        holder, key, _ = chance.choice(list(places(document)))
        holder[key] = copy.deepcopy(chance.choice(chance.choice([ODD_VALUES, references])))
    check(document, chance.choice(STOCK))


@pytest.mark.parametrize(
    "document", [OPENAPI | {"components": {"$ref": "#"}}, SWAGGER | {"$ref": "#/host"}], ids=["to", "from"]
)
def test_a_reference_to_or_from_the_top(document):
    check(document, "zod")


@settings(max_examples=30)
@given(st.randoms(use_true_random=True))
def test_graphql_with_names_in_the_wrong_place(chance):
    words, names = WORDS.copy(), [index for index, word in enumerate(WORDS) if word[0].isupper()]
    for index in chance.sample(names, 3):
        words[index] = WORDS[chance.choice(names)]
    check(" ".join(words), chance.choice(["pydantic", "fetch", "tools"]))


@quickly
@given(st.lists(st.sampled_from([*b"\n\n  ::-?&*!|>[]{},#'\"\\<a1.\t\xff\0"])).map(bytes))
def test_any_bytes_are_plain_data_or_an_error(content):
    with suppress(DocumentError):
        value = decode(content, "", [])
        assert json.loads(json.dumps(value, allow_nan=False)) == value


@quickly
@given(st.lists(st.sampled_from([*"aé()[]^$|*?-&\\", r"\1", r"\b", r"\d", "{2}", "{1,}", "(?<=", "(?i)"])))
def test_any_pattern_compiles_or_is_refused_with_a_reason(parts):
    with suppress(ValueError):
        re.compile(for_re(parse_pattern("".join(parts))))


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_unions_that_share_members_are_not_walked_once_for_each_way(keyword):
    """There are 2 ** 30 ways to the last two."""
    schemas = {f"{x}{n}": {keyword: [ref(f"A{n + 1}"), ref(f"B{n + 1}")]} for n in range(30) for x in "AB"}
    schemas |= {f"{x}30": record(**{x: {"type": "string"}}) for x in "AB"}
    content = {kind: {"schema": ref("A0")} for kind in ("application/json", "multipart/form-data")}
    document = api(schemas, {"/": {"put": {"requestBody": {"content": content}}}})
    results = generate(document, ["kotlin-spring", "react-form"]).manifest.results
    assert list(results.values()) == [{"PUT /": "success"}] * 2


def test_what_needs_the_top_as_a_schema_is_left_out_if_that_is_broken():
    document = OPENAPI | {"type": "odd", "components": {"schemas": {"Pet": {"$ref": "#"}}}}
    manifest = generate(document, ["zod"]).manifest
    assert manifest.results == {"zod": {"Pet": "error", "PUT /{id}": "error"}}
    assert "Left out, because it needs the document, which is broken." in {x.message for x in manifest.issues}

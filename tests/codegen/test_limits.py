"""At each limit a document gets the usual treatment, and one past it the stated one."""

import json

import pytest

from retinue.codegen import limits as model
from retinue.codegen.document import limits as files
from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from retinue.codegen.generators.kotlin import limits as kotlin
from retinue.codegen.generators.msw import limits as msw
from retinue.codegen.generators.react_form import limits as form
from retinue.codegen.generators.tools import limits as tools
from tests.support.generated import api, generate, record, ref

TEXT = {"type": "string"}


def code(document, generator):
    return b"".join(generate(document, [generator]).files.values()).decode()


def issues(document, generator="typescript"):
    return " ".join(issue.message for issue in generate(document, [generator]).manifest.issues)


def models(schemas):
    return parse(Sources("api", {"api": json.dumps(api(schemas)).encode()}))[0].components


def one(schema):
    return api({"A": schema})


def posting(schema, **operation):
    body = {"content": {"application/json": {"schema": schema}}}
    return api(paths={"/a": {"post": {"requestBody": body, "responses": {"200": body}} | operation}})


def nested(levels, inner=TEXT):
    return nested(levels - 1, record(a=inner) | {"required": ["a"]}) if levels else inner


def wide(count, schema=TEXT):
    return record(**{f"p{number}": schema for number in range(count)})


def linked(count, last):
    return {f"M{n}": record(next=ref(f"M{n + 1}") if n + 1 < count else last) for n in range(count)}


def each(count, template):
    return " ".join(template.replace("#", str(number)) for number in range(count))


def holding(count):
    return f"type Query {{ a: A }} type B {{ b: Int }} type A {{ {each(count, 'f#: B')} }}"


def implemented(count):
    return f"type Query {{ a: A }} interface A {{ a: Int }} {each(count, 'type T# implements A { a: Int }')}"


def misspelled(times, among):
    return api(
        {f"Pet{n}": TEXT for n in range(among - 1)} | {"A": {"$ref": "#/components/schemas/Pett0"}}
    ) | {"paths": {f"/{n}": {"$ref": f"#/component{n}"} for n in range(times - 1)}}


def matching(pattern):
    return not issues(one(TEXT | {"pattern": pattern}))


def choice(count):
    return {"oneOf": [record(**{f"p{n}": TEXT}) | {"required": [f"p{n}"]} for n in range(count)]}


CASES = {
    "digits in JSON": (
        files.INTEGER_DIGITS,
        lambda n: not issues(f'{{"openapi": "3.1.0", "x-a": -{"1" * n}}}'),
    ),
    "digits in YAML": (files.INTEGER_DIGITS, lambda n: not issues(f"openapi: 3.1.0\nx-a: -{'1' * n}")),
    "nesting in YAML": (
        files.NESTING_LEVELS,
        lambda n: not issues(f"openapi: 3.1.0\nx-a: {'[' * (n - 1)}{']' * (n - 1)}"),
    ),
    "suggestions": (files.SUGGESTIONS, lambda n: issues(misspelled(n, 2)).count("Did you mean") == n),
    "candidates": (files.SUGGESTION_CANDIDATES, lambda n: "Did you mean" in issues(misspelled(1, n))),
    "held objects": (files.SELECTED_OBJECTS, lambda n: f"f{n - 1} {{ ...B" in code(holding(n), "tools")),
    "members": (files.SELECTED_MEMBERS, lambda n: "...T0Fields" in code(implemented(n), "tools")),
    "schema depth": (model.SCHEMA_DEPTH, lambda n: not issues(posting(nested(n)))),
    "name": (model.NAME_CHARACTERS, lambda n: models({"A" * n: TEXT})[0].name.pascal == "A" * n),
    "cycle": (model.CYCLE_MODELS, lambda n: not models(linked(n, ref("M0")))[0].tangled),
    "chain": (model.CHAIN_MODELS, lambda n: not models(linked(n, TEXT))[0].tangled),
    "pattern": (model.PATTERN_CHARACTERS, lambda n: matching("a" * n)),
    "groups": (model.PATTERN_DEPTH, lambda n: matching("(" * n + ")" * n)),
    "repeats": (model.PATTERN_REPEATS, lambda n: matching(f"a{{{n}}}")),
    "sample string": (msw.STRING_CHARACTERS, lambda n: not issues(one(TEXT | {"minLength": n}), "msw")),
    "sample array": (
        msw.ARRAY_ITEMS,
        lambda n: not issues(one({"type": "array", "items": TEXT, "minItems": n}), "msw"),
    ),
    "form depth": (form.FORM_DEPTH, lambda n: '"json"' not in a_form(nested(n))),
    "variants": (form.VARIANTS, lambda n: f'"p{n - 1}"' in a_form(record(a=choice(n)))),
    "line": (form.LINE_LENGTH, lambda n: "textarea" not in a_form(record(a=TEXT | {"maxLength": n}))),
    "tool name": (
        tools.NAME_CHARACTERS,
        lambda n: f'"name":"{"a" * n}"' in code(posting(TEXT, operationId="a" * n), "tools"),
    ),
    "summary": (
        tools.DESCRIPTION_CHARACTERS,
        lambda n: "a" * n in code(posting(TEXT, summary="a" * n), "tools"),
    ),
    "details": (
        tools.DETAILS_CHARACTERS,
        lambda n: "a" * n in code(posting(TEXT, summary="b", description="a" * n), "tools"),
    ),
    "default": (
        tools.DEFAULT_CHARACTERS,
        lambda n: '"default"' in code(posting(record(a=TEXT | {"default": "a" * (n - 2)})), "tools"),
    ),
    "constructor": (kotlin.CONSTRUCTOR_SLOTS, lambda n: "data class A(" in code(one(wide(n - 1)), "kotlin")),
    "enum": (
        kotlin.ENUM_ENTRIES,
        lambda n: "enum class A" in code(one(TEXT | {"enum": each(n, "v#").split()}), "kotlin"),
    ),
    "title": (
        kotlin.WORD_CHARACTERS,
        lambda n: "T" * n + "(" in code(one({"oneOf": [wide(1) | {"title": "T" * n}, TEXT]}), "kotlin"),
    ),
}


def a_form(schema):
    return generate(posting(schema), ["react-form"]).files["forms/operations/a.ts"].decode()


@pytest.mark.parametrize("name", CASES)
def test_a_limit_holds_exactly(name):
    limit, is_usual = CASES[name]
    assert (is_usual(limit), is_usual(limit + 1)) == (True, False)

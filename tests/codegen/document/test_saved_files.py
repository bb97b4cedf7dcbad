"""A schema as people save it gives the clean file's code, or a message that names the cause."""

import json
import re

import graphql
import pytest

from retinue.codegen.document.bundle.convert import convert
from retinue.codegen.document.load.references import referenced_files
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.generators.registry import load_generator

YAML = """openapi: 3.0.3
components:
  schemas:
    Pet:
      description: Питомец, 宠物
      type: string
"""
JSON = json.dumps(
    {"swagger": "2.0", "definitions": {"Pet": {"description": "Питомец", "type": "string"}}},
    indent=2,
    ensure_ascii=False,
)
SDL = '# Zoo\n"The zoo" schema { query: Query }\n"Питомец"\ntype Query {\n  name: String\n}\n'
ANSWER = {"data": graphql.introspection_from_schema(graphql.build_schema(SDL))}
TEXTS = {"yaml": YAML, "json": JSON, "sdl": SDL, "answer": json.dumps(ANSWER, indent=2, ensure_ascii=False)}
WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "two boms": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: text.encode("utf-16-be"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}
SLIPS = {
    "not UTF-8": lambda text: text.encode().replace("ц".encode(), b"\xf6"),
    "no-break space": lambda text: indented_with("\xa0", text),
    "ideographic space": lambda text: indented_with("\u3000", text),
    "headers of an HTTP response": lambda text: f"HTTP/2 200\r\nserver: a\r\n\r\n{text}".encode(),
    "Markdown fence": lambda text: f"```\n{text}```".encode(),
}


def indented_with(space, text):
    return re.sub(r"(?m)^ +", lambda found: space * len(found[0]), text).encode()


def generated(content, name="schema", **others):
    files = {name: content if isinstance(content, bytes) else content.encode()} | others
    return to_artifacts(Sources(name, files), EngineSettings(), [load_generator("typescript")])


def complaint(content, name="schema"):
    (issue,) = generated(content, name).manifest.issues
    return issue.message


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", TEXTS)
def test_the_encoding_and_line_ends_change_nothing(kind, way):
    clean = generated(TEXTS[kind])
    assert "Питомец" in b"".join(clean.files.values()).decode()
    assert generated(WAYS[way](TEXTS[kind])) == clean


@pytest.mark.parametrize(
    ("encoding", "name", "words"),
    [
        ("cp1251", "Windows-1251", "Питомец, которого можно купить"),
        ("cp932", "Shift-JIS", "価格を表示する前に確認してください"),
        ("cp1252", "Windows-1252", "Le système a été arrêté"),
    ],
)
@pytest.mark.parametrize("kind", TEXTS)
def test_a_legacy_encoding_gives_the_same_code_and_a_warning(kind, encoding, name, words):
    text = TEXTS[kind].replace(", 宠物", "").replace("Питомец", words)
    legacy = generated(text.encode(encoding))
    assert legacy.files == generated(text).files
    (issue,) = legacy.manifest.issues
    assert issue.level == "warning"
    assert re.search(rf"read as {name}, in which line \d+ has '(Питомец|価格|système)", issue.message)


@pytest.mark.parametrize("way", WAYS)
def test_the_encoding_changes_nothing_in_files_that_refer_to_each_other(way):
    root = "openapi: 3.0.3\ncomponents:\n  $ref: parts#/components\n"
    assert referenced_files("schema", WAYS[way](root)) == ["parts"]
    assert generated(WAYS[way](root), parts=WAYS[way](YAML)).files == generated(YAML).files


@pytest.mark.parametrize("cause", SLIPS)
@pytest.mark.parametrize("kind", TEXTS)
def test_a_slip_is_named(kind, cause):
    assert cause in complaint(SLIPS[cause](TEXTS[kind]), "a.graphql" if kind == "sdl" else "schema")


def test_curly_quotes_are_named():
    assert "left double quotation mark" in complaint(JSON.replace('"swagger"', "“swagger”"))


def test_an_odd_space_may_stand_in_text_and_in_a_quoted_key():
    text = YAML.replace("description: ", '"\xa0a": 1\n      description: |\n        \xa0Note: ')
    pet = convert(Sources("api", {"api": text.encode()}))[0]["components"]["schemas"]["Pet"]
    assert pet == {"\xa0a": 1, "description": "\xa0Note: Питомец, 宠物\n", "type": "string"}


@pytest.mark.parametrize(
    "answer",
    [
        ANSWER["data"],
        {"extensions": {"cost": 1}} | ANSWER,
        {"data": {"__typename": "Query"} | ANSWER["data"]},
    ],
)
def test_an_introspection_result_may_have_other_members(answer):
    assert generated(json.dumps(answer)) == generated(TEXTS["answer"])


def test_a_refused_introspection_is_quoted():
    assert "'Not allowed'" in complaint(json.dumps({"data": None, "errors": [{"message": "Not allowed"}]}))


@pytest.mark.parametrize(
    "text", ["openapi: 3.0\ninfo: {version: 1.10}", '{"openapi":3,"info":{"version":1.10}}']
)
def test_a_version_typed_as_a_number_keeps_its_spelling(text):
    document, issues = convert(Sources("api", {"api": text.encode()}))
    assert (document, issues) == ({"openapi": "3.0.0", "info": {"version": "1.10"}}, [])


def test_a_name_typed_as_a_number_is_text():
    text = "openapi: 3.1.0\npaths: {/a: {get: {operationId: 2048, parameters: [{name: b, in: query}]}}}"
    assert generated(text) == generated(text.replace("2048", "'2048'"))


def test_a_server_variable_that_may_have_lost_a_zero_gets_a_warning():
    text = "openapi: 3.1.0\nservers: [{url: '/{v}', variables: {v: {default: 1.10}}}]"
    (issue,) = generated(text).manifest.issues
    assert (issue.location, "put 1.1 in" in issue.message) == ("/servers/0/variables/v/default", True)

"""The Markdown reference, as a Markdown parser and the compilers see it."""

import html
import posixpath
import random
import re
from collections import Counter
from itertools import pairwise
from textwrap import indent
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from retinue.codegen.engine.settings import Filter, GeneratorOutput, Layout, Package
from tests.codegen.python_client import depot
from tests.support.generated import api, check_python, generate, record, ref, write
from tests.support.node import check_types

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ALL = ["docs", "fetch", "python-client"]
TEXT = {"type": "string"}
SDL = """
"A pet."
type Pet { id: ID!, "Its pals." friends("How many." first: Int! = 3): [Pet!]!, kind: Kind }
enum Kind { CAT DOG }
input NewPet { name: String!, kind: Kind }
type Query { "Finds one." pet(id: ID!): Pet }
type Mutation { addPet(pet: NewPet!): Pet! }
type Subscription { born(kind: Kind!): Pet! }
"""


def body(schema, media_type="application/json"):
    return {"description": "Done.", "content": {media_type: {"schema": schema}}}


def shop():
    pets = record(data={"type": "array", "items": ref("Pet")}, next_cursor=TEXT)
    whole = {"type": "integer", "minimum": 1}
    chat = {"content": body(TEXT)["content"] | body(ref("Pet"), "text/event-stream")["content"]}
    listing = {
        "operationId": "listPets",
        "tags": ["pets"],
        "summary": "Lists pets. All of them.",
        "security": [{"key": []}],
        "parameters": [{"name": "cursor", "in": "query", "schema": TEXT, "description": "Where to go on."}],
        "responses": {"200": body(pets), "404": body(record(missing=whole))},
    }
    talk = {
        "operationId": "talk",
        "requestBody": body(record(stream={"type": "boolean"})),
        "responses": {"200": chat},
    }
    source = {
        "oneOf": [record(card=TEXT) | {"required": ["card"]}, record(cash=whole) | {"required": ["cash"]}]
    }
    schemas = {
        "Pet": record(name=TEXT | {"maxLength": 9, "default": "Rex"}, mother=ref("Pet"))
        | {"required": ["name"]},
        "Cat": {"allOf": [ref("Pet"), record(toys={"type": "array", "items": record(source=source)})]},
        "Größe": {"enum": ["s", "l"]},
    }
    paths = {"/pets": {"get": listing}, "/talk": {"post": talk | {"tags": ["größe"]}}}
    return api(schemas, paths, securitySchemes={"key": {"type": "apiKey", "in": "header", "name": "X-Key"}})


def pages_of(artifacts):
    assert [one for one in artifacts.manifest.issues if one.level == "error"] == []
    return {path[5:]: text.decode() for path, text in artifacts.files.items() if path.startswith("docs/")}


def tokens_of(page):
    return [one for token in MARKDOWN.parse(page) for one in (token, *(token.children or ()))]


def rows_of(page):
    """The text that each row of each table shows."""
    rows = re.findall(r"<tr>(.*?)</tr>", MARKDOWN.render(page), re.S)
    cells = (re.findall(r"<td>(.*?)</td>", row) for row in rows)
    return [[html.unescape(re.sub(r"<.*?>", "", cell)) for cell in row] for row in cells if row]


def check_links(pages):
    """Every link leads to a page and a heading, and every page is led to."""
    reached = {"llms.txt"}
    for path, page in pages.items():
        tokens = tokens_of(page)
        headings = [
            two.children[0].content.lower() for one, two in pairwise(tokens) if one.type == "heading_open"
        ]
        for target in (unquote(one.attrs["href"]) for one in tokens if one.type == "link_open"):
            if target.startswith("#"):
                assert headings.count(target[1:]) == 1
            elif not target.startswith(("https://", "http://")):
                reached.add(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
    assert reached == set(pages)


def write_examples(pages, folder):
    """Writes each client's first example, followed by a function for each operation's."""

    def found(language, prefix):
        chosen = (page for path, page in pages.items() if path.startswith(prefix))
        return [one.content for page in chosen for one in MARKDOWN.parse(page) if one.info == language]

    scripts, programs = found("ts", "operations/"), found("python", "operations/")
    functions = [f"export async function example{at}() {{\n{code}}}\n" for at, code in enumerate(scripts)]
    start = "declare const process: { env: Record<string, string> };\n"
    (folder / "docs/examples.ts").write_text(start + found("ts", "clients/")[0] + "".join(functions))
    functions = [
        f"\n\ndef example{at}() -> None:\n{indent(code, '    ')}" for at, code in enumerate(programs)
    ]
    (folder / "docs/examples.py").write_text(
        "# ruff: noqa\n" + found("python", "clients/")[0] + "".join(functions)
    )
    for package in (folder, folder / "docs"):
        (package / "__init__.py").touch()
    return len(scripts), len(programs)


@pytest.fixture(scope="module")
def pages():
    return pages_of(generate(shop(), ALL))


def test_an_operation_has_its_parameters_responses_errors_and_paging(pages):
    page = pages["operations/pets.md"]
    assert rows_of(page) == [
        ["listPets", "GET /pets", "Lists pets."],
        ["cursor", "string", "Where to go on."],
        ["data", "array of Pet"],
        ["next_cursor", "string"],
        ["missing", "integer (at least 1)"],
    ]
    assert "Credentials: `key`." in page
    assert "**Error: 404** Done." in page
    assert "The items are in `data`. For the next page, set `cursor` to `next_cursor`." in page
    assert "for await (const item of client.pets.listPetsAll()) {" in page
    assert "for item in client.pets.list_pets_all():" in page


def test_an_operation_that_may_stream_shows_both_calls(pages):
    page = pages["operations/größe.md"]
    assert "Set `stream` to `true`." in page
    assert "A sequence of server-sent events" in page
    assert [one.content.split()[0] for one in MARKDOWN.parse(page) if one.info] == [
        "const",
        "for",
        "result",
        "for",
    ]


def test_a_model_has_its_own_fields_and_those_nested_in_them(pages):
    assert rows_of(pages["models/pet.md"]) == [
        ["name", "string (at most 9 characters)", "yes", 'Default: "Rex".'],
        ["mother", "Pet", "", ""],
    ]
    assert "extends [Pet](../models/pet.md)" in pages["models/cat.md"]
    assert [row[:2] for row in rows_of(pages["models/cat.md"])] == [
        ["toys", "array of object"],
        ["toys[].source", "<1> or <2>"],
        ["toys[].source<1>", "object"],
        ["toys[].source<1>.card", "string"],
        ["toys[].source<2>", "object"],
        ["toys[].source<2>.cash", "integer (at least 1)"],
    ]


def test_graphql_has_its_text_variables_and_arguments():
    pages = pages_of(generate(SDL, ALL))
    check_links(pages)
    assert ["friends(first:)", "How many. Default: 3."] in [
        [row[0], row[-1]] for row in rows_of(pages["models/pet.md"])
    ]
    operations = "".join(page for path, page in pages.items() if path.startswith("operations/"))
    assert sorted(re.findall(r"```graphql\n(\w+)", operations)) == ["mutation", "query", "subscription"]
    assert ["pet", "NewPet", "yes"] in rows_of(operations)
    assert [path for path, page in pages.items() if "(first:)" in page] == ["models/pet.md"]


def test_links_resolve_whatever_is_selected(pages):
    check_links(pages)
    check_links(pages_of(generate(api(), ALL)))
    part = pages_of(generate(shop(), ["docs"], include=(Filter(tags=("pets",)),)))
    check_links(part)
    assert set(part) == {"index.md", "llms.txt", "models.md", "models/pet.md", "operations/pets.md"}


def test_llms_txt_has_a_title_a_summary_and_lists_of_links(pages):
    section = r"\n## \w+\n\n(- \[[^\]]+\]\([^)]+\): .+\n)+"
    assert re.fullmatch(rf"# Test\n\n> .+\n({section})+", pages["llms.txt"])


def test_only_what_a_client_has_gets_an_example():
    pages = pages_of(generate(shop(), ALL, skip=(Filter(generators=("fetch",), tags=("pets",)),)))
    assert [one.info for one in MARKDOWN.parse(pages["operations/pets.md"]) if one.info] == ["python"]


def test_the_examples_import_the_package_or_what_the_options_say():
    options = {"docs": {"imports": {"fetch": "@/api"}}}
    pages = pages_of(generate(shop(), ALL, package=Package("pet-shop", "1.0.0"), options=options))
    assert 'import { createClient } from "@/api";' in pages["clients/fetch.md"]
    assert "from pet_shop.client import Client" in pages["clients/python-client.md"]


def test_the_examples_import_a_client_from_its_own_folder():
    outputs = {name: GeneratorOutput("web", "@shop/web") for name in ("fetch", "typescript")}
    outputs |= {name: GeneratorOutput("shop", "shop") for name in ("python-client", "pydantic")}
    pages = pages_of(generate(shop(), ALL, layout=Layout("gen", outputs)))
    assert 'from "@shop/web/fetch/index.js";' in pages["clients/fetch.md"]
    assert "from shop.client import Client" in pages["clients/python-client.md"]


def test_the_examples_are_well_typed(tmp_path):
    counts = {}
    for name, document in {"shop": shop(), "depot": depot.DEPOT, "graph": SDL}.items():
        write(artifacts := generate(document, ALL), tmp_path / name)
        counts[name] = write_examples(pages_of(artifacts), tmp_path / name)
    assert (counts["shop"], counts["graph"], min(counts["depot"]) > 10) == ((3, 3), (3, 3), True)
    check_types(tmp_path)
    check_python(tmp_path, *counts)


def described_by(words):
    operation = {
        "summary": words,
        "description": f"{words}\n{words}",
        "responses": {"200": {"description": words}},
    }
    field = TEXT | {"description": words, "default": words}
    schemas = {"Thing": record(**{words: field, "last": TEXT}) | {"description": words}}
    return api(schemas, {"/a": {"get": operation}}) | {"info": {"title": words, "version": words}}


@pytest.mark.parametrize("seed", range(40))
def test_no_text_changes_the_page_around_it(seed):
    pieces = [
        *"`|\\*_[]()<>!#&~-=\n\n \x01",
        "```",
        "    ",
        "<script>",
        "<!--",
        "<code>",
        "</code>",
        "<p>",
        "1. ",
    ]
    pieces += [
        "[a](javascript:b)",
        "![a](https://example.com/b)",
        "[a](gone.md)",
        "[a]: b",
        "&#10;",
        "&lt;b&gt;",
        "**",
    ]
    words = "".join(random.Random(seed).choices(pieces, k=25))
    pages = pages_of(generate(described_by(words), ["docs"]))
    check_links(pages)
    for path, page in pages.items():
        kinds = Counter(one.type for one in tokens_of(page))
        assert (kinds["html_inline"], kinds["image"], kinds["html_block"]) == (0, 0, path.endswith(".md"))
        assert kinds["heading_open"] == {"index.md": 3, "llms.txt": 4, "operations/a.md": 2}.get(path, 1)
    first, last = rows_of(pages["models/thing.md"])[-2:]
    assert (first[0].split(), first[1], last[0]) == (words.replace("\x01", " ").split(), "string", "last")


def test_a_description_keeps_its_code_and_its_links_to_the_web():
    words = "<p>Use `a|b` or <code>c</code>, <b> and *d*: [e](https://example.com/e), [f](/f).</p>"
    page = pages_of(generate(described_by(words), ["docs"]))["models/thing.md"]
    shown = (
        'Use <code>a|b</code> or <code>c</code>, &lt;b&gt; and *d*: <a href="https://example.com/e">e</a>, f.'
    )
    assert MARKDOWN.render(page).count(shown) == 2

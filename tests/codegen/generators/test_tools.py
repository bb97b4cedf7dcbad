"""What the catalog says of operations. `test_tools_schemas` is about their arguments' schemas."""

import json
import math
from datetime import date

import pytest
from msgspec.structs import asdict

from retinue.tools.api.catalog import CATALOG_FILE, ApiCatalog, ArgumentSlot, AuthScheme, Body, Heading
from tests.support.generated import api, generate, record, ref

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
SDL = """
type Pet { id: ID!, name: String }
input Filter { name: String }
type Query { "Finds pets." pets(filter: Filter, select: Int!, body: String): [Pet!]! }
type Mutation { feedAll: Int }
type Subscription { born: Pet }
"""


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def content(schema, media_type="application/json", **more):
    return {"content": {media_type: {"schema": schema, **more}}}


def named(*names):
    return api(paths={f"/{index}": {"get": {"operationId": name}} for index, name in enumerate(names)})


def catalog(document, **tools):
    artifacts = generate(document, ["tools"], enrichments={"tools": tools})
    assert [issue for issue in artifacts.manifest.issues if issue.level == "error"] == []
    assert list(artifacts.files) == [CATALOG_FILE]
    return ApiCatalog(artifacts.files[CATALOG_FILE])


def only(path="/a", method="post", components=None, **operation):
    return catalog(api(paths={path: {method: operation}}, **(components or {}))).operations[0]


def arguments(operation):
    return json.loads(bytes(operation.arguments))


NOTE = record(text=TEXT, author=TEXT) | {"required": ["text", "author"]}
PETS = api(
    {"Pet": record(id=NUMBER, owner=record(login=TEXT))},
    {
        "/pets/{id}/notes?v=2": {
            "post": {
                "operationId": "pets/addNote",
                "summary": "Add a **note**",
                "description": "<p>See [the\nrules](https://example.com/rules).</p>",
                "tags": ["pets"],
                "parameters": [
                    parameter("id", "path", NUMBER),
                    parameter("cc", schema={"type": "array", "items": TEXT}, style="pipeDelimited"),
                ],
                "requestBody": content(NOTE) | {"required": True},
                "responses": {"201": content({"type": "array", "items": ref("Pet")})},
            }
        },
        "/pets": {"get": {"operationId": "listPets"}},
    },
) | {"servers": [{"url": "https://{zone}.example.com/", "variables": {"zone": {"default": "eu"}}}]}


def test_a_line_holds_all_that_a_call_needs():
    found = catalog(PETS)
    operation = found.by_name["pets/addNote"]
    assert found.heading == Heading(1, "Test", server="https://eu.example.com")
    assert {key: value for key, value in asdict(operation).items() if value and key != "arguments"} == {
        "name": "pets_add_note",
        "id": "pets/addNote",
        "description": "Add a note",
        "details": "See the rules.",
        "tags": ("pets",),
        "capabilities": ("network", "external"),
        "method": "POST",
        "path": "/pets/{id}/notes?v=2",
        "parameters": (
            ArgumentSlot("path", "id", style="simple", explode=False),
            ArgumentSlot("query", "cc", style="pipeDelimited", explode=False),
        ),
        "body": Body("json", "application/json"),
        "accept": "application/json",
        "returns": "[{id, owner {login}}]",
    }
    assert arguments(operation) == {
        "type": "object",
        "properties": {
            "id": NUMBER,
            "cc": {"type": "array", "items": TEXT},
            "body": NOTE | {"required": ["author", "text"]},
        },
        "required": ["id", "body"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize("method", ["get", "head", "options", "post", "put", "patch", "delete"])
def test_only_a_safe_method_does_without_external(method):
    assert ("external" in only(method=method).capabilities) == (method not in ("get", "head", "options"))


def test_every_name_is_one_that_a_model_vendor_takes():
    found = catalog(
        named("apiSearch", "get-pet", "getPet", "在庫", "2fa", "long" * 15 + "AaAa", "long" * 15 + "AaAb")
    )
    names = [operation.name for operation in found.operations]
    assert len(set(names)) == 7
    assert all(
        name.isascii() and name.isidentifier() and name.islower() and len(name) <= 64 for name in names
    )
    assert found.by_name["apiSearch"].name == "api_search_"


def test_parameters_that_cannot_keep_their_names_get_others():
    names = ["id", "body", "select", "$filter", "filter", "page[size]", "id_query", "名", "n" * 70]
    operation = only("/{id}", parameters=[*map(parameter, names), parameter("id", "path")])
    chosen = {(slot.place, slot.name): slot.argument or slot.name for slot in operation.parameters}
    assert list(arguments(operation)["properties"]) == list(chosen.values())
    assert (chosen.pop(("path", "id")), len(chosen.pop(("query", "n" * 70)))) == ("id", 64)
    assert chosen.pop(("query", "id")).startswith("id_query_")
    assert list(chosen.values()) == [
        "body_query",
        "select_query",
        "filter_query",
        "filter",
        "page_size",
        "id_query",
        "query",
    ]


def test_credentials_and_the_headers_of_http_are_no_arguments():
    schemes = {
        "key": {"type": "apiKey", "in": "header", "name": "X-Secret"},
        "oauth": {"type": "oauth2"},
        "tls": {"type": "mutualTLS"},
    }
    headers = [
        "Host",
        "content-length",
        "Authorization",
        "Cookie",
        "X-HTTP-Method-Override",
        "X-Secret",
        "If-Match",
    ]
    operation = only(
        components={"securitySchemes": schemes},
        security=[{"tls": []}, {"oauth": []}, {"key": []}],
        parameters=[
            *(parameter(name, "header") for name in headers),
            parameter("token", "header", description="Authentication token."),
            parameter("token", description="The next page's token."),
            parameter("api_key"),
            parameter("host"),
        ],
    )
    assert [slot.name for slot in operation.parameters] == ["If-Match", "token", "host"]
    assert operation.security == (
        AuthScheme("bearer"),
        AuthScheme("key", "header", "X-Secret"),
        AuthScheme("key", "header", "token"),
        AuthScheme("key", "query", "api_key"),
    )


def test_a_multipart_body_lists_the_fields_that_are_not_plain():
    file = {"type": "string", "format": "binary"}
    form = record(name=TEXT, photos={"type": "array", "items": file}, about=record(a=TEXT))
    body = content(form, "multipart/form-data", encoding={"photos": {"contentType": "image/png"}})
    assert only(requestBody=body).body.fields == (
        ArgumentSlot("form", "photos", style="form", explode=True, media_type="image/png", file=True),
        ArgumentSlot("form", "about", style="form", explode=False, json=True),
    )


def test_text_is_given_as_a_string_and_bytes_also_as_a_file():
    text, image = (only(requestBody=content({}, name)) for name in ("text/csv", "image/png"))
    assert (text.body, arguments(text)["properties"]) == (Body("text", "text/csv"), {"body": TEXT})
    by_path, inline = arguments(image)["properties"]["body"]["anyOf"]
    assert (image.body, by_path["required"], inline["type"]) == (
        Body("binary", "image/png"),
        ["file"],
        "string",
    )


def test_a_body_that_can_hold_nothing_is_no_argument():
    operation = only(requestBody=content(record() | {"additionalProperties": False}))
    assert (operation.body, arguments(operation)["properties"]) == (None, {})


def test_long_and_unprintable_prose_becomes_one_short_line():
    operation = only(
        description="Feeds\u202e the\x00\n\npets, as each of them is fed at home on any usual day. "
        + "word " * 999
    )
    assert operation.description == "Feeds the pets, as each of them is fed at home on any usual day."
    assert operation.details.startswith("word word") and len(operation.details) <= 1200


def test_the_outline_of_a_wide_or_endless_response_is_short():
    wide = record(**{f"property_{number}": TEXT for number in range(500)})
    schemas = {"Wide": wide, "Node": record(next=ref("Node"))}
    wide, endless = (
        only(components={"schemas": schemas}, responses={"200": content(ref(name))}).returns
        for name in schemas
    )
    assert wide.startswith("{property_0, ") and wide.endswith(", …}") and len(wide) <= 700
    assert endless == "{next {next {next {next {next {next}}}}}}"


def test_graphql_variables_are_the_arguments():
    found = catalog(SDL)
    pets, feed = found.by_name["pets"], found.by_name["feed_all"]
    assert (pets.method, pets.path, pets.description, pets.capabilities) == (
        "query",
        "pets",
        "Finds pets.",
        ("network",),
    )
    assert (feed.method, feed.id, feed.capabilities) == ("mutation", "feedAll", ("network", "external"))
    assert pets.graphql.startswith("query Pets($filter: Filter, $select: Int!, $body: String)")
    assert [slot.argument or slot.name for slot in pets.parameters] == ["filter", "select_variable", "body"]
    assert ({slot.place for slot in pets.parameters}, pets.body) == ({"variable"}, None)
    assert arguments(pets)["required"] == ["select_variable"]


def test_subscriptions_and_webhooks_are_not_supported():
    hooks = api() | {"webhooks": {"born": {"post": {}}}}
    assert generate(SDL, ["tools"]).manifest.results["tools"]["SUBSCRIPTION born"] == "not_supported"
    assert generate(hooks, ["tools"]).manifest.results["tools"] == {"POST born": "not_supported"}


def test_each_line_is_traced_to_its_operation():
    artifacts = generate(PETS, ["tools"], maps=True)
    text = artifacts.files[CATALOG_FILE]
    traced = {
        x.source: json.loads(text[x.start : x.end])["name"] for x in artifacts.spans[CATALOG_FILE] if x.source
    }
    assert traced == {
        "/paths/~1pets/get": "list_pets",
        "/paths/~1pets~1{id}~1notes?v=2/post": "pets_add_note",
    }
    assert text == generate(PETS, ["tools"]).files[CATALOG_FILE]


def test_an_enrichment_renames_describes_and_hides():
    [note] = catalog(
        PETS, listPets={"hide": True}, **{"pets/addNote": {"name": "jot", "description": "Jot."}}
    ).operations
    assert (note.name, note.id, note.description, note.details) == ("jot", "pets/addNote", "Jot.", "")


def test_what_is_pinned_leaves_the_schema():
    pin = {"id": 7, "body": {"author": "bot"}}
    whole = {"pin": {"body": {"author": "bot", "text": "Fed."}}}
    found = catalog(PETS, **{"pets/addNote": {"pin": pin, "variants": {"fed": whole}}})
    note, fed = found.by_name["pets/addNote"], found.by_name["pets_add_note_fed"]
    assert (note.pinned, [slot.name for slot in note.parameters]) == (pin, ["id", "cc"])
    assert arguments(note)["required"] == ["body"]
    assert arguments(note)["properties"] == {
        "cc": {"type": "array", "items": TEXT},
        "body": record(text=TEXT) | {"required": ["text"]},
    }
    assert (list(arguments(fed)["properties"]), fed.body) == (["id", "cc"], Body("json", "application/json"))


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"pin": {"idd": 1}}, "`pin.idd` names no argument. Did you mean `id`?"),
        (
            {"pin": {"body": {"autor": ""}}},
            "`pin.body.autor` names no property of the body. Did you mean `author`?",
        ),
        ({"pin": {"body": "text"}}, "`pin.body` must be a table"),
        ({"pin": {"id": "7"}}, '`pin.id` does not fit its schema: "7" is not of type "integer".'),
        ({"pin": {"cc": [math.nan]}}, "`pin.cc` is not JSON."),
        ({"pin": {"body": {"text": date(2026, 1, 1)}}}, "`pin.body.text` is not JSON."),
        ({"name": "two words"}, "`name` must be 1 to 64 letters"),
        ({"name": "api_call"}, "The name `api_call` belongs to one of Retinue's own tools."),
    ],
)
def test_an_operation_whose_enrichment_is_wrong_is_left_out(wish, message):
    artifacts = generate(PETS, ["tools"], enrichments={"tools": {"pets/addNote": wish}})
    [issue] = artifacts.manifest.issues
    assert issue.level == "error" and message in issue.message
    assert [one.name for one in ApiCatalog(artifacts.files[CATALOG_FILE]).operations] == ["list_pets"]


def test_two_tools_with_one_name_are_an_error():
    artifacts = generate(PETS, ["tools"], enrichments={"tools": {"pets/addNote": {"name": "list_pets"}}})
    [issue] = artifacts.manifest.issues
    assert "`pets/addNote` and `listPets` would both be the tool `list_pets`" in issue.message
    assert artifacts.files == {}

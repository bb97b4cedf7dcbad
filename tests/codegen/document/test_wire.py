import json

import pytest

from retinue.codegen.document.model.shapes import Shape
from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from tests.support.generated import api, record, ref

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def read(operation, path="/things", method="post", schemas=None, **top):
    text = json.dumps(api(schemas, {path: {method: operation}}) | top)
    document, issues = parse(Sources("api", {"api": text.encode()}))
    return document, document.operations[0], issues


def wire(*arguments, **options):
    document, operation, _ = read(*arguments, **options)
    return document.wire(operation)


def body(media_type, schema, **media):
    return {"requestBody": {"content": {media_type: {"schema": schema, **media}}}}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"in": "query"}, ("form", True, False)),
        ({"in": "cookie", "explode": False}, ("form", False, False)),
        ({"in": "header"}, ("simple", False, False)),
        ({"in": "header", "style": "matrix"}, ("simple", False, False)),
        ({"in": "query", "style": "pipeDelimited"}, ("pipeDelimited", False, False)),
        ({"in": "query", "style": "deepObject"}, ("deepObject", True, False)),
        ({"in": "query", "content": {"application/json": {"schema": TEXT}}}, ("form", False, True)),
    ],
)
def test_a_parameter_gets_the_style_of_its_place(written, expected):
    (slot,) = wire({"parameters": [{"name": "a", "schema": TEXT, **written}]}).parameters
    assert (slot.style, slot.explode, slot.json) == expected


def test_the_path_is_escaped_and_has_exactly_the_parameters_that_it_names():
    stray = {"name": "stray", "in": "path", "schema": TEXT}
    found = wire({"parameters": [stray]}, "/été 1/{id}.json?kind=a b#second")

    assert [getattr(part, "name", part) for part in found.path] == ["/%C3%A9t%C3%A9%201/", "id", ".json"]
    assert [(slot.name, slot.shape) for slot in found.parameters] == [("id", Shape("string"))]
    assert found.query == "kind=a%20b"


def test_a_shape_tries_a_string_last():
    schema = {"oneOf": [TEXT, {"type": "array", "items": ref("Count")}, INTEGER]}
    (slot,) = wire(
        {"parameters": [{"name": "a", "in": "query", "schema": schema}]}, schemas={"Count": INTEGER}
    ).parameters
    assert slot.shape.options == (Shape("integer"), Shape("array", Shape("integer")), Shape("string"))


@pytest.mark.parametrize(
    ("media_type", "schema", "medium", "sent"),
    [
        ("application/vnd.api+json; v=2", record(a=TEXT), "json", "application/vnd.api+json; v=2"),
        ("*/*", record(a=TEXT), "json", "application/json"),
        ("*/*", TEXT, "text", "text/plain"),
        ("*/*", TEXT | {"format": "binary"}, "binary", "application/octet-stream"),
        ("application/xml", record(a=TEXT), "text", "application/xml"),
        ("image/*", {}, "binary", "application/octet-stream"),
        ("application/x-www-form-urlencoded", record(a=TEXT), "form", "application/x-www-form-urlencoded"),
    ],
)
def test_a_media_type_says_how_a_body_is_written(media_type, schema, medium, sent):
    (payload,) = wire(body(media_type, schema)).bodies
    assert (payload.medium, payload.content_type) == (medium, sent)


def test_the_fields_of_a_multipart_body_are_text_json_or_files():
    file = TEXT | {"contentMediaType": "image/png"}
    lists = {"files": {"type": "array", "items": file}, "rows": {"type": "array", "items": record(a=TEXT)}}
    schema = record(note=TEXT, meta=record(a=TEXT), styled=record(a=TEXT), **lists)
    encoding = {"styled": {"style": "deepObject"}, "files": {"contentType": "image/png, image/gif"}}
    (payload,) = wire(
        body("multipart/form-data", ref("Form"), encoding=encoding), schemas={"Form": schema}
    ).bodies

    assert [(one.name, one.json, one.explode, one.media_type) for one in payload.fields] == [
        ("note", False, True, ""),
        ("meta", True, False, ""),
        ("styled", False, True, ""),
        ("files", False, True, "image/png"),
        ("rows", True, True, ""),
    ]
    assert payload.fields[3].shape == Shape("array", Shape("file"))


def test_replies_are_matched_from_the_most_exact():
    content = {"content": {"application/json": {"schema": TEXT}}}
    replies = wire({"responses": dict.fromkeys(["default", "4xx", "404", "204", "oops"], content)}).replies
    assert [(one.status, one.success, len(one.payloads)) for one in replies] == [
        ("204", True, 0),
        ("404", False, 1),
        ("4XX", False, 1),
        ("default", False, 1),
    ]
    assert wire({"responses": {"default": content}}).replies[0].success


def test_an_operation_has_the_documents_security_unless_it_states_its_own():
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "k"}, "login": {"type": "oauth2"}}
    top = {"security": [{"key": []}], "components": {"securitySchemes": schemes}}

    def security(operation):
        _, found, issues = read(operation, **top)
        listed = [
            [(one.scheme.kind, one.scheme.parameter, one.scopes) for one in all_] for all_ in found.security
        ]
        return listed, [issue.location for issue in issues]

    assert security({}) == ([[("key", "k", ())]], [])
    assert security({"security": []}) == ([], [])
    assert security({"security": [{"login": ["read"]}, {}]}) == (
        [[("bearer", "Authorization", ("read",))], []],
        [],
    )
    assert security({"security": [{"lost": []}]})[1] == ["/paths/~1things/post/security"]


def test_a_server_has_its_variables_defaults():
    server = {
        "url": "https://{region}.example.com:{port}/",
        "variables": {"region": {"enum": ["eu"]}, "port": {"default": 8}},
    }
    document, operation, _ = read({"servers": [{"url": "/own"}]}, servers=[server])
    assert [one.default_url for one in (*document.servers, *operation.servers)] == [
        "https://eu.example.com:8",
        "/own",
    ]


def test_a_literal_path_comes_first_and_the_second_of_two_equal_ones_is_hidden():
    paths = ["/a/{x}", "/a/{x}.json", "/a/mine", "/a/{y}#again"]
    text = json.dumps(api(paths={path: {"get": {}} for path in paths}))
    document, _ = parse(Sources("api", {"api": text.encode()}))
    ordered = sorted(document.operations, key=lambda one: document.wire(one).precedence)
    assert [(one.path, document.wire(one).hidden_by) for one in ordered] == [
        ("/a/mine", ""),
        ("/a/{x}.json", ""),
        ("/a/{x}", ""),
        ("/a/{y}#again", "GET /a/{x}"),
    ]


def test_basic_and_bearer_at_once_come_last_and_alone_are_a_warning():
    schemes = {kind: {"type": "http", "scheme": kind} for kind in ("basic", "bearer")}
    both, top = {"basic": [], "bearer": []}, {"components": {"securitySchemes": schemes}}
    _, operation, issues = read({"security": [both, {"basic": []}]}, **top)
    assert (list(map(len, operation.security)), issues) == ([1, 2], [])
    assert "No request can meet this" in read({"security": [both]}, **top)[2][0].message


def test_a_response_has_its_headers_and_a_broken_one_is_a_warning():
    headers = {
        "X-Left": {"required": True, "schema": ref("Count")},
        "X-Tags": {"content": {"text/plain": {"schema": {"type": "array", "items": TEXT}}}},
        "X-Lost": {"schema": ref("Nowhere")},
        "Content-Type": {"schema": TEXT},
    }
    document, operation, issues = read(
        {"responses": {"200": {"headers": headers}}}, schemas={"Count": INTEGER}
    )

    found = [(one.name, one.required, type(one.schema).__name__) for one in operation.responses[0].headers]
    assert found == [("X-Left", True, "Number"), ("X-Tags", False, "Array"), ("X-Lost", False, "Anything")]
    assert operation.responses[0].headers[0].at == "/paths/~1things/post/responses/200/headers/X-Left"
    assert ([one.level for one in issues], len(document.models)) == (["warning"], 1)


@pytest.mark.parametrize(
    ("placeholder", "pattern", "segments"),
    [
        ("name", "^projects/[^/]+/topics/[^/]+$", "projects/*/topics/*"),
        ("name", "operations/.+", "operations/**"),
        ("name", ".*/.*", ""),
        ("name", "^arn:aws:.+/.+$", ""),
        ("name", "[^/]+", ""),
        ("name=*", "", ""),
        ("name:int", "", ""),
        ("name:.+", "", "**"),
        ("**name", "", "**"),
    ],
)
def test_a_placeholder_keeps_its_parameter_and_says_what_it_spans(placeholder, pattern, segments):
    declared = {"name": "name", "in": "path", "required": True, "type": "string", "pattern": pattern}
    paths = {f"/v1/{{{placeholder}}}": {"get": {"parameters": [declared]}}}
    text = json.dumps({"swagger": "2.0", "info": {}, "paths": paths})  # as grpc-gateway writes it
    document, _ = parse(Sources("api", {"api": text.encode()}))
    found = document.wire(document.operations[0])
    assert (found.template, [one.segments for one in found.parameters]) == ("/v1/{name}", [segments])


@pytest.mark.parametrize(
    ("item", "location"),
    [
        ({"additionalOperations": {'CO"PY': {}}}, '/additionalOperations/CO"PY'),
        ({"additionalOperations": {"GET": {}}}, "/additionalOperations/GET"),
        ({"additionalOperations": ["COPY"]}, "/additionalOperations"),
        ({"put": {"parameters": [{"name": "a", "in": "querystring"}]}}, "/put/parameters/0"),
    ],
)
def test_a_broken_operation_is_an_error_with_its_place_and_leaves_the_others(item, location):
    text = json.dumps(api(paths={"/a": {"get": {}, **item}}))
    document, issues = parse(Sources("api", {"api": text.encode()}))
    assert [(one.level, one.location) for one in issues] == [("error", f"/paths/~1a{location}")]
    assert [one.route for one in document.operations] == ["GET /a"]

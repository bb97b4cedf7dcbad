"""What the document says about retrying, streaming and paging an operation."""

import json

import pytest

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.schemas import Object
from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from tests.support.generated import api, generate, record, ref

TEXT, FLAG, WHOLE = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
PETS = {"type": "array", "items": ref("Pet")}
SCHEMAS = {"Pet": record(id=TEXT, name=TEXT)}


def operation(result, method="get", headers=(), content=None, body=None, **query):
    extensions = {name.replace("_", "-"): query.pop(name) for name in list(query) if name.startswith("x_")}
    response = {"content": content or {"application/json": {"schema": result}}}
    written = {
        "operationId": "list",
        "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in query.items()],
        "responses": {"200": response | {"headers": {name: {"schema": TEXT} for name in headers}}},
    }
    if body:
        written["requestBody"] = {"content": {"application/json": {"schema": body}}}
    return {method: written | extensions}


def read(item, **settings):
    text = json.dumps(api(SCHEMAS, {"/pets": item})).encode()
    return parse(Sources("api", {"api": text}), clients={"list": settings} if settings else None)


def call(item, **settings):
    document, _ = read(item, **settings)
    return document.call(document.operations[0])


def summary(paging):
    if paging is None:
        return None
    names = ("items", "parameter", "next", "item_cursor", "has_next", "total_pages")
    parts = [f"{name}={'.'.join(getattr(paging, name))}" for name in names if getattr(paging, name)]
    return " ".join([paging.style, *parts, *([f"first={paging.first}"] if paging.first else [])])


# fmt: off
PAGED = [
    (operation(record(data=PETS, has_more=FLAG), starting_after=TEXT),
     "cursor items=data parameter=query.starting_after item_cursor=id has_next=has_more"),
    (operation(record(data=PETS, has_more=FLAG, last_id=TEXT), after=TEXT),
     "cursor items=data parameter=query.after next=last_id item_cursor=id has_next=has_more"),
    (operation(record(pets=PETS, errors=PETS, nextPageToken=TEXT), pageToken=TEXT),
     "cursor items=pets parameter=query.pageToken next=nextPageToken"),
    (operation(record(pets=PETS, meta=record(next_cursor=TEXT)), "post", body=record(cursor=TEXT)),
     "cursor items=pets parameter=body.cursor next=meta.next_cursor"),
    (operation(record(results=PETS, next=TEXT | {"format": "uri"}), cursor=TEXT),
     "url items=results next=next"),
    (operation(record(data=PETS, links=record(next=TEXT))), "url items=data next=links.next"),
    (operation(PETS, headers=["Link"], page=WHOLE | {"default": 1}), "link"),
    (operation(record(data=PETS, count=WHOLE), skip=WHOLE, limit=WHOLE),
     "offset items=data parameter=query.skip"),
    (operation(record(content=PETS, totalPages=WHOLE), page=WHOLE | {"default": 0}),
     "page items=content parameter=query.page total_pages=totalPages"),
    (operation(PETS, page=WHOLE | {"minimum": 1}), "page parameter=query.page first=1"),
    (operation(PETS, offset=WHOLE | {"default": 1}, limit=WHOLE), "offset parameter=query.offset first=1"),
    # Each of these leaves a doubt.
    (operation(PETS, offset=WHOLE | {"minimum": 1}, limit=WHOLE), None),
    (operation(record(tags=PETS, id=TEXT, name=TEXT, kind=TEXT, age=WHOLE, by=TEXT, links=record(next=TEXT))),
     None),
    (operation(PETS, page=WHOLE), None),
    (operation(PETS, offset=WHOLE), None),
    (operation(record(data=PETS), after=TEXT), None),
    (operation(record(data=PETS, next=TEXT), cursor=TEXT), None),
    (operation(record(cats=PETS, dogs=PETS, next_cursor=TEXT), cursor=TEXT), None),
    (operation(record(photos=PETS, young=record(items=PETS, next_url=TEXT))), None),
    (operation(PETS, "post", offset=WHOLE, limit=WHOLE), None),
    # Extensions settle it.
    (operation(record(cats=PETS, dogs=PETS), since=TEXT, x_speakeasy_pagination={
        "type": "cursor", "inputs": [{"name": "since", "in": "parameters", "type": "cursor"}],
        "outputs": {"nextCursor": "$.dogs[(@length-1)].name"}}),
     "cursor items=dogs parameter=query.since item_cursor=name"),
    (operation(record(cats=PETS, dogs=PETS, n=WHOLE), p=WHOLE, x_speakeasy_pagination={
        "type": "offsetLimit", "inputs": [{"name": "p", "in": "parameters", "type": "page"}],
        "outputs": {"results": "$.cats", "numPages": "$.n"}}),
     "page items=cats parameter=query.p total_pages=n first=1"),
    (operation(record(cats=PETS, to=TEXT), at=TEXT, x_fern_pagination={
        "cursor": "$request.at", "next_cursor": "$response.to", "results": "$response.cats"}),
     "cursor items=cats parameter=query.at next=to"),
    (operation(record(value=PETS, **{"@odata.more": TEXT}), x_ms_pageable={"nextLinkName": "@odata.more"}),
     "url items=value next=@odata.more"),
    (operation(record(value=PETS, nextLink=TEXT), x_ms_pageable={"nextLinkName": None}), None),
]
# fmt: on


@pytest.mark.parametrize(("item", "expected"), PAGED)
def test_paging_is_detected_only_where_it_is_sure(item, expected):
    assert summary(call(item).paging) == expected


def test_the_users_settings_win_and_the_rest_is_detected():
    item = operation(record(cats=PETS, dogs=PETS, next_cursor=TEXT, on=FLAG), cursor=TEXT, page=WHOLE)
    assert (
        summary(call(item, items="dogs").paging)
        == "cursor items=dogs parameter=query.cursor next=next_cursor"
    )
    paging = call(item, items="cats", page_param="page", first_page=0, has_next="on").paging
    assert summary(paging) == "page items=cats parameter=query.page has_next=on"
    assert call(PAGED[0][0], paging="none").paging is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"page_param": "afer"}, "`page_param` names `afer`, which the operation lacks. Did you mean"),
        ({"items": "has_more"}, "is not a list"),
        ({"paging": "url"}, "does not say enough"),
        ({"paging": "pages"}, "Invalid enum value"),
        ({"stream_param": "after"}, "a sequence or a whole body"),
        ({"retry": True}, "unknown key"),
    ],
)
def test_a_setting_that_does_not_fit_is_an_error(settings, message):
    with pytest.raises(DocumentError, match=message):
        call(PAGED[1][0], **settings)


def test_an_extension_that_does_not_fit_is_noted_and_dropped():
    document, (issue,) = read(operation(PETS, headers=["Link"], x_ms_pageable={"nextLinkName": "next"}))
    assert "extension for paging is ignored" in issue.message
    assert summary(document.call(document.operations[0]).paging) == "link"


def test_a_write_is_repeatable_only_by_a_key_or_a_setting():
    keyed = operation(PETS, "post")
    keyed["post"]["parameters"] = [{"name": "X-Idempotency-Key", "in": "header", "schema": TEXT}]
    calls = [
        call(operation(PETS, "put")),
        call(operation(PETS, "post")),
        call(keyed),
        call(operation(PETS, "post"), idempotency_header="Once"),
        call(operation(PETS, "post"), repeatable=True),
        call(operation(PETS), repeatable=False),
    ]
    expected = [
        (True, ""),
        (False, ""),
        (False, "X-Idempotency-Key"),
        (False, "Once"),
        (True, ""),
        (False, ""),
    ]
    assert [(one.repeatable, one.idempotency_header) for one in calls] == expected


@pytest.mark.parametrize("schema", [WHOLE, TEXT | {"maxLength": 32}, TEXT | {"pattern": "^[a-z0-9]+$"}])
def test_a_key_that_cannot_be_a_uuid_is_left_to_the_caller(schema):
    item = operation(PETS, "post")
    item["post"]["parameters"] = [{"name": "Idempotency-Key", "in": "header", "schema": schema}]
    assert call(item).idempotency_header == ""


@pytest.mark.parametrize(
    ("media_type", "schema", "expected"),
    [
        ("text/event-stream", ref("Pet"), ("data", (), {"id", "name"})),
        ("text/event-stream", PETS, ("data", (), {"id", "name"})),
        ("text/event-stream", TEXT, ("events", (), {"event", "id", "retry", "data"})),
        ("text/event-stream", record(event={"const": "pet"}, data=ref("Pet")),
         ("events", ("pet",), {"event", "data"})),
        ("application/x-ndjson", ref("Pet"), ("lines", (), {"id", "name"})),
        ("application/x-ndjson", TEXT, None),
    ],
)  # fmt: skip
def test_a_sequential_response_without_an_item_schema_has_items(media_type, schema, expected):
    document, _ = read(operation(None, content={media_type: {"schema": schema}}))
    (payload,) = document.wire(document.operations[0]).replies[0].payloads
    framing, item = payload.framing, payload.item and document.resolve(payload.item)
    assert (framing and (framing.kind, framing.json_events, set(item.properties))) == expected


def test_a_flag_or_a_format_switches_a_call_to_its_stream():
    content = {"application/json": {"schema": PETS}, "text/event-stream": {"schema": ref("Pet")}}
    bodies = [record(stream=FLAG), record(stream_format={"enum": ["audio", "sse"]}), record(live=FLAG)]
    switches = [call(operation(None, "post", content=content, body=body)).switch for body in bodies]
    assert [one and (one.parameter, one.value) for one in switches] == [
        (("body", "stream"), True),
        (("body", "stream_format"), "sse"),
        None,
    ]
    assert call(operation(None, content=content, live=FLAG), stream_param="live").switch.value is True


@pytest.mark.parametrize("is_also_json", [False, True])
def test_a_component_that_only_uploads_use_is_defined_once(is_also_json):
    def post(media_type):
        return {"post": {"requestBody": {"content": {media_type: {"schema": ref("Upload")}}}}}

    paths = {"/a": post("multipart/form-data"), "/b": post("multipart/form-data")}
    paths |= {"/c": post("application/json")} if is_also_json else {}
    document = api({"Upload": record(file={"type": "string", "format": "binary"})}, paths)
    parsed, _ = parse(Sources("api", {"api": json.dumps(document).encode()}))
    assert sum(isinstance(one.schema, Object) for one in parsed.models.values()) == (3 if is_also_json else 1)
    assert (b"FilePart" in generate(document, ["pydantic"]).files["models/upload.py"]) != is_also_json

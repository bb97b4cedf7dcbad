"""Calls with the very requests that they make, and responses with what they mean."""

from msgspec import Struct

from tests.codegen.wire import streams, undeclared
from tests.support.generated import api, record, ref

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
TEXTS = {"type": "array", "items": TEXT}
FORM = "application/x-www-form-urlencoded"
SCHEMAS = {
    "Pageable": record(page=INTEGER, sort=TEXTS, ids={"type": "array", "items": INTEGER}),
    "Scan": record(town=TEXT) | {"required": ["town"]},
    "Event": record(event=TEXT, id=TEXT, retry=INTEGER, data=TEXT)
    | {
        "required": ["data"],
        "oneOf": [
            record(event={"const": "note"}),
            record(
                event={"const": "scan"},
                data={"contentMediaType": "application/json", "contentSchema": ref("Scan")},
            ),
        ],
    },
}


class Call(Struct):
    """A call of an operation. One whose id starts with `echo` is answered with its own body."""

    id: str
    route: str
    parameters: list
    input: dict
    target: str | None
    """The path and query that are sent, or None if a client must refuse the call."""
    headers: dict = {}
    media: dict = {}
    content: str = ""

    @property
    def method(self):
        return self.route.split()[0]

    @property
    def arguments(self):
        groups = (values for place, values in self.input.items() if place != "body")
        body = {"body": self.input["body"]} if "body" in self.input else {}
        return {name: value for values in groups for name, value in values.items()} | body

    @property
    def sent_headers(self):
        return self.headers | ({"Content-Type": next(iter(self.media))} if self.media else {})


def parameter(place, name, schema=TEXT, **more):
    return {"name": name, "in": place, "required": True, "schema": schema} | more


def in_path(id, route, value, target, name="name", schema=TEXT, **more):
    return Call(id, route, [parameter("path", name, schema, **more)], {"path": {name: value}}, target)


def in_query(id, route, value, target, name="it", schema=TEXT):
    return Call(id, route, [parameter("query", name, schema)], {"query": {name: value}}, target)


def whole_query(id, media_type, media, value, query):
    declared = {"name": "it", "in": "querystring", "content": {media_type: media}}
    return Call(id, f"GET /{id}", [declared], {"query": {"it": value}}, f"/{id}?{query}")


def with_body(id, method, media_type, media, value, content):
    return Call(id, f"{method} /{id}", [], {"body": value}, f"/{id}", {}, {media_type: media}, content)


def in_cookie(id, schema, value, sent):
    declared = parameter("cookie", "it", schema, style="cookie")
    return Call(id, f"GET /{id}", [declared], {"cookies": {"it": value}}, sent and f"/{id}", {"Cookie": sent})


def by_target(id, name):
    declared, headers = parameter("header", "Target", {"enum": [name]}), {"Target": name}
    return Call(id, f"POST /rpc#Target={name}", [declared], {"headers": headers}, "/rpc", headers)


PAGE, PARCEL = {"page": 1, "sort": ["weight,asc", "id,desc"], "ids": [7]}, "GET /v1/{name=depots/*/parcels/*}"
SORTED = "page=1&sort=weight%2Casc&sort=id%2Cdesc&ids=7"
SCANS = [{"town": "Oslo"}, {"town": "Å\u2028s"}]
EVENTS = [
    {"event": "scan", "id": "1", "data": {"town": "Oslo"}},
    {"event": "note", "retry": 5, "data": "12\n 3"},
]
CALLS = [
    Call("stable", "GET /parcels", [], {}, "/parcels"),
    in_query(
        "beta", "GET /parcels?beta=true", {"a": "b"}, "/parcels?beta=true&a=b", schema={"type": "object"}
    ),
    Call("uploads", "GET /parcels?uploads", [], {}, "/parcels?uploads"),
    in_query("start", "GET /aws#Action=Start", "Start", "/aws?Action=Start", "Action"),
    in_query("halt", "GET /aws#Action=Halt", "Halt", "/aws?Action=Halt", "Action"),
    by_target("first", "Depot.First"),
    by_target("second", "Depot.Second"),
    in_query("page", "GET /page", PAGE, f"/page?{SORTED}", schema=ref("Pageable")),
    in_query("page", "GET /page", {"sort": ["[]"]}, "/page?sort=%5B%5D", schema=ref("Pageable")),
    in_query("dotted", "GET /dotted", "a b+", "/dotted?filter.town=a%20b%2B", "filter.town"),
    in_path("parcel", PARCEL, "depots/7/parcels/é ?:%2F", "/v1/depots/7/parcels/%C3%A9%20%3F%3A%252F"),
    in_path("parcel", PARCEL, "depots/7", None),
    in_path("parcel", PARCEL, "depots/../parcels/9", None),
    in_path("parcel", PARCEL, "depots/7/parcels/9/scans", None),
    in_path("depot", "GET /v1/{name=depots/*}", "depots/7", "/v1/depots/7"),
    in_path("track", f"{PARCEL}:track", "depots/7/parcels/9", "/v1/depots/7/parcels/9:track"),
    in_path(
        "vans", "GET /v1/{name}/vans", "towns/3", "/v1/towns/3/vans", schema=TEXT | {"pattern": "towns/[^/]+"}
    ),
    in_path(
        "arn", "GET /tags/{name}", "arn:a/b", "/tags/arn%3Aa%2Fb", schema=TEXT | {"pattern": "^arn:.+/.+$"}
    ),
    in_path("blob", "GET /blobs/{name=**}", "a/b/c.txt", "/blobs/a/b/c.txt"),
    *(in_path("blob", "GET /blobs/{name=**}", value, None) for value in ("a/../b", "./a", "a/..", "/a", "/")),
    in_path("acl", "GET /blobs/{name=**}/acl", "a/b", "/blobs/a/b/acl"),
    in_path("proxy", "GET /proxy/{proxy+}", "a/b", "/proxy/a/b", "proxy"),
    in_path("plus", "GET /plus/{+name}", "a/b", "/plus/a/b"),
    in_path("reserved", "GET /reserved/{name}", "a/b#c", "/reserved/a/b%23c", allowReserved=True),
    whole_query("form", FORM, {"schema": ref("Pageable")}, PAGE, SORTED),
    whole_query(
        "styled",
        FORM,
        {"schema": ref("Pageable"), "encoding": {"ids": {"explode": False}}},
        {"page": 1, "ids": [7, 8]},
        "page=1&ids=7,8",
    ),
    whole_query(
        "json",
        "application/json",
        {"schema": ref("Scan")},
        {"town": "a=&"},
        "%7B%22town%22%3A%22a%3D%26%22%7D",
    ),
    whole_query("text", "application/jsonpath", {"schema": TEXT}, "$.a[1]", "%24.a%5B1%5D"),
    in_cookie("cookie", TEXT, "a%20b=/", "it=a%20b=/"),
    in_cookie("cookie", TEXT, "a; admin=1", None),
    in_cookie("cookies", record(a=INTEGER, b=TEXT), {"a": 1, "b": "%41"}, "a=1; b=%41"),
    Call("copy", "COPY /parcels", [], {}, "/parcels"),
    with_body("find", "QUERY", "application/json", {"schema": ref("Scan")}, SCANS[0], '{"town":"Oslo"}'),
    with_body(
        "spread",
        "POST",
        FORM,
        {"schema": record(it=ref("Pageable")), "encoding": {"it": {"explode": True}}},
        {"it": PAGE},
        SORTED,
    ),
    *(
        with_body(name, "POST", FORM, {"schema": record(it={"anyOf": [TEXT, ref("Scan")]})}, {"it": it}, sent)
        for name, it, sent in [("mixedtext", "auto", "it=auto"), ("mixed", SCANS[0], "it%5Btown%5D=Oslo")]
    ),
    with_body("echoplain", "POST", "text/plain", {"schema": ref("Scan")}, SCANS[0], '{"town":"Oslo"}'),
    with_body(
        "echojson", "POST", "text/json", {"$ref": "#/components/mediaTypes/Scan"}, SCANS[0], '{"town":"Oslo"}'
    ),
    with_body(
        "echolines",
        "POST",
        "application/jsonl",
        {"itemSchema": ref("Scan")},
        SCANS,
        '{"town":"Oslo"}\n{"town":"Å\u2028s"}\n',
    ),
    with_body(
        "echorecords",
        "POST",
        "application/json-seq",
        {"schema": {"type": "array", "items": INTEGER}},
        [1, 2],
        "\x1e1\n\x1e2\n",
    ),
    with_body(
        "echoevents",
        "POST",
        "text/event-stream",
        {"itemSchema": ref("Event")},
        EVENTS,
        'event: scan\nid: 1\ndata: {"town":"Oslo"}\n\nevent: note\nretry: 5\ndata: 12\ndata:  3\n\n',
    ),
]
SENT = [call for call in CALLS if call.target]


class Answer(Struct):
    """A response as a real server sends it, and the result that a client makes of it."""

    id: str
    declared: dict
    content_type: str
    content: str
    result: object
    status: int = 200


SCAN, OSLO = {"schema": ref("Scan")}, '{"town":"Oslo"}'
ANSWERS = [
    Answer("spring", {"*/*": SCAN}, "application/json", OSLO, SCANS[0]),
    Answer("string", {"*/*": {"schema": TEXT}}, "text/plain", '"a"', '"a"'),
    Answer("uuid", {"*/*": {"schema": TEXT}}, "application/json", '"a"', "a"),
    Answer(
        "aspnet",
        dict.fromkeys(["text/plain", "application/json", "text/json"], SCAN),
        "text/plain",
        OSLO,
        SCANS[0],
    ),
    Answer("suffix", {"text/csv": {}, "application/*+json": SCAN}, "application/vnd.a+json", OSLO, SCANS[0]),
    Answer("empty", {"application/json": {"schema": {"type": ["object", "null"]}}}, "", "", None),
    Answer("created", {"application/json": SCAN, "text/csv": {}}, "text/html", OSLO, SCANS[0], 201),
    Answer(
        "ndjson",
        {"application/x-ndjson": {"itemSchema": INTEGER}},
        "application/x-ndjson",
        "1\r\n\n2",
        [1, 2],
    ),
    Answer("none", {"application/jsonl": {"itemSchema": INTEGER}}, "application/jsonl", "", []),
    Answer(
        "events",
        {"text/event-stream": {"itemSchema": record(data=TEXT | {"contentSchema": ref("Scan")})}},
        "text/event-stream; charset=utf-8",
        f"\ufeff: ping\r\n\r\ndata:{OSLO}\r\nother: 1\r\n\r\n: pi",
        [{"data": SCANS[0]}],
    ),
    Answer(
        "data",
        {"text/event-stream": SCAN},
        "text/event-stream",
        f": ping\n\nevent: scan\ndata: {OSLO}\n\ndata: {{\ndata: {OSLO[1:]}\n\ndata: [DONE]\n\ndata: 1\n\n",
        [SCANS[0], SCANS[0]],
    ),
    Answer(
        "untyped",
        {"text/event-stream": {"schema": TEXT}},
        "text/event-stream",
        f"id: 1\ndata: {OSLO}\n\n",
        [{"id": "1", "data": OSLO}],
    ),
    Answer("implied", {"application/jsonl": SCAN}, "application/jsonl", f"{OSLO}\n", [SCANS[0]]),
]


def document(server="http://127.0.0.1:1"):
    paths = dict(streams.PATHS)
    for call in CALLS:
        method, path = call.route.split()
        reply = (
            {"200": {"content": call.media}} if call.id.startswith("echo") else {"204": {"summary": "Taken."}}
        )
        operation = {
            "operationId": call.id,
            "tags": ["all"],
            "parameters": call.parameters,
            "responses": reply,
        }
        if call.media:
            operation["requestBody"] = {"required": True, "content": call.media}
        item = (
            {"additionalOperations": {method: operation}} if method == "COPY" else {method.lower(): operation}
        )
        paths.setdefault(path, {}).update(item)
    for answer in ANSWERS:
        operation = {
            "operationId": answer.id,
            "tags": ["answers"],
            "responses": {"200": {"content": answer.declared}},
        }
        paths[f"/answers/{answer.id}"] = {"get": operation}
    return api(SCHEMAS | streams.SCHEMAS | undeclared.SCHEMAS, paths, "3.2.0", mediaTypes={"Scan": SCAN}) | {
        "servers": [{"url": server}]
    }

"""Operations that stream, and what every server must do with the same service behind them.

The service is in `streams_server.py`, `streams_server.mjs` and `server.kt`. Each visitor that it gives
has fields that must not be sent.
"""

import json

import httpx2
import pytest

from tests.codegen.wire import undeclared
from tests.support.generated import record, ref

TEXT = {"type": "string"}
EVENTS, BYTES = "text/event-stream", "application/octet-stream"
SCHEMAS = {
    "Visitor": record(name=TEXT, password=TEXT | {"writeOnly": True}, pet=ref("Animal"))
    | {"required": ["name"]},
    "Animal": record(kind=TEXT),
    "Arrival": record(event=TEXT, data=TEXT | {"contentSchema": ref("Visitor")}) | {"required": ["data"]},
}
VISITOR = {"schema": ref("Visitor")}
FAILED = 'event: error\ndata: {"error":{"message":"The server failed."}}\n\n'
# The media type, how it is described, how a visitor is framed, and how a failure is
FEEDS = {
    "feedevents": (EVENTS, {"itemSchema": ref("Arrival")}, "event: in\ndata: %s\n\n", FAILED),
    "feeddata": (EVENTS, VISITOR, "data: %s\n\n", FAILED),
    "feedlines": ("application/jsonl", VISITOR, "%s\n", '{"error":'),
    "feedrecords": ("application/json-seq", VISITOR, "\x1e%s\n", '\x1e{"error":'),
}
FILE = bytes(range(256)) * 1000


def operation(name, content, **more):
    responses = {"200": {"content": content}} if content else {"204": {}}
    return {f"/{name}": {"post": {"operationId": name, "tags": ["streams"], "responses": responses, **more}}}


def taking(**properties):
    return {"required": True, "content": {"application/json": {"schema": record(**properties)}}}


DECLARED = {"application/json": {"schema": ref("Declared")}}
MODE = [{"name": "mode", "in": "query", "required": True, "schema": TEXT}]
PATHS = {
    **operation("proceed", None),
    **operation("stopped", None),
    **operation("reflect", DECLARED, requestBody={"required": True, "content": DECLARED}),
    **operation("download", {BYTES: {}}),
    **operation(
        "chat", {"application/json": VISITOR, EVENTS: VISITOR}, requestBody=taking(stream={"type": "boolean"})
    ),
    **operation(
        "speak", {BYTES: {}, EVENTS: VISITOR}, requestBody=taking(stream_format={"enum": ["audio", "sse"]})
    ),
}
for name, (media_type, media, *_) in FEEDS.items():
    PATHS |= operation(name, {media_type: media}, parameters=MODE)


def shown(name):
    return json.dumps({"name": name, "pet": {"kind": "cat"}}, separators=(",", ":"))


def take(chunks, text):
    """Read as many bytes as `text` has, and compare them."""
    content = b""
    while len(content) < len(text):
        content += next(chunks)
    assert content.decode()[: len(text)] == text


def check_feed(http, name):
    media_type, _, frame, failure = FEEDS[name]
    first, second = frame % shown("Ada"), frame % shown("Bo")

    with http.stream("POST", f"/{name}?mode=live") as response:
        chunks = response.iter_bytes()
        take(chunks, first)
        http.post("/proceed")  # the service has been waiting for this
        assert b"".join(chunks).decode() == second
    assert response.headers["content-type"].partition(";")[0] == media_type
    assert response.headers["cache-control"] == "no-cache, no-transform"
    assert response.headers["x-accel-buffering"] == "no"

    assert http.post(f"/{name}?mode=list").text == first + second

    with http.stream("POST", f"/{name}?mode=endless") as response:
        take(response.iter_bytes(), first * 3)
    assert http.post("/stopped").status_code == 204  # it answers once the generator has been closed

    content = b""
    with http.stream("POST", f"/{name}?mode=fail") as response, pytest.raises(httpx2.TransportError):
        for chunk in response.iter_bytes():
            content += chunk
    assert content.decode() == first + failure


def check_server(address, untyped=()):
    """`untyped` names the cases for whose values the server has no model, and so sends them whole."""

    def answer(name, **body):
        response = http.post(f"/{name}", json=body, headers={"Accept": "application/json"})
        return response.headers["content-type"].partition(";")[0], response.text

    with httpx2.Client(base_url=address, timeout=60, trust_env=False) as http:
        for name in FEEDS:
            check_feed(http, name)
        events = EVENTS, f"data: {shown('Ada')}\n\n"
        assert [answer("chat"), answer("chat", stream=True)] == [("application/json", shown("Ada")), events]
        assert [answer("speak"), answer("speak", stream_format="sse")] == [(BYTES, "ab"), events]
        assert [http.post("/download").content == FILE for _ in range(2)] == [True, True]
        sent = undeclared.SENT | {name: undeclared.GIVEN[name] for name in untyped}
        assert (reflected := http.post("/reflect", json=undeclared.GIVEN).json()) == sent, reflected

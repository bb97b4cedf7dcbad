"""An API with each feature of the Python client, and a server that answers as it is told."""

import hashlib
import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support.generated import api, record, ref

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
BINARY = {"type": "string", "format": "binary"}
SCANS = {"type": "array", "items": ref("Scan")}
EVENTS, LINES = "text/event-stream", "application/jsonl"


def content(schema, media_type="application/json", key="schema"):
    return {"description": "", "content": {media_type: {key: schema}}}


def several(*bodies):
    return {
        "description": "",
        "content": {name: one for body in bodies for name, one in body["content"].items()},
    }


def query(**schemas):
    return [{"name": name, "in": "query", "schema": schema} for name, schema in schemas.items()]


def operation(name, result, parameters=(), body=None, status="200", **more):
    responses = {status: result, "404": content(ref("Problem"))}
    more |= {"requestBody": body | {"required": True}} if body else {}
    return {"operationId": name, "tags": ["depot"], "parameters": parameters, "responses": responses, **more}


def event(name):
    schema = record(type={"const": name}, data=ref("Scan")) | {"required": ["type", "data"]}
    return {"post": {"requestBody": content(schema), "responses": {"200": {"description": ""}}}}


SCAN = content(ref("Scan"))
_IN_EVENT = TEXT | {"contentMediaType": "application/json", "contentSchema": ref("Scan")}
_KEY = {"name": "Idempotency-Key", "in": "header", "required": True, "schema": TEXT}
_HEADERS = {
    "X-Left": {"schema": INTEGER},
    "X-Gates": {"schema": {"type": "array", "items": INTEGER}},
    "X-Seen": {"schema": TEXT | {"format": "date-time"}},
    "X-Final": {"schema": FLAG},
}
_OPERATIONS = {
    "get /scan": operation("getScan", SCAN | {"headers": _HEADERS}),
    "post /scan": operation("addScan", SCAN, body=SCAN),
    "post /pay": operation("pay", SCAN, [_KEY]),
    "get /check": operation("check", SCAN, query(strict=FLAG)),
    "get /vault": operation("openVault", SCAN, security=[{"oauth": ["write", "read"]}]),
    "get /window": operation("peek", SCAN, security=[{"oauth": ["read"]}]),
    "get /label": operation("downloadLabel", {"description": ""}, status="302"),
    "get /photo": operation("getPhoto", content(BINARY, "image/png")),
    "put /photo": operation("putPhoto", SCAN, body=content(BINARY, "image/*")),
    "get /note": operation("getNote", content(TEXT, "text/plain")),
    "get /files/content": operation("fetchFile", content(TEXT)),
    "put /form": operation(
        "putForm", SCAN, body=several(content(ref("Scan")), content(ref("Form"), "multipart/form-data"))
    ),
    "put /lines": operation("putLines", SCAN, body=content(ref("Scan"), LINES, "itemSchema")),
    "get /lines": operation("watchLines", content(ref("Scan"), LINES, "itemSchema")),
    "get /events": operation(
        "watchEvents", content(record(data=_IN_EVENT) | {"required": ["data"]}, EVENTS, "itemSchema")
    ),
    "get /log": operation("watchLog", content(TEXT, EVENTS)),
    "get /job": operation(
        "watchJob", content(record(event={"enum": ["error"]}, data=TEXT), EVENTS, "itemSchema")
    ),
    "post /order": operation("order", SCAN) | {"responses": {"200": SCAN, "302": {"description": ""}}},
    "get /either": operation("either", several(SCAN, content(ref("Scan"), LINES))),
    "post /chat": operation("chat", several(SCAN, content(ref("Delta"), EVENTS)), body=content(ref("Ask"))),
    "post /speech": operation(
        "speak",
        several(content(BINARY, "application/octet-stream"), content(ref("Delta"), EVENTS)),
        body=content(record(stream_format={"enum": ["sse", "audio"]})),
    ),
    "get /tail": operation(
        "tail", several(SCAN, content(ref("Scan"), LINES)), query(stream=FLAG | {"default": True})
    ),
    "get /cursor": operation("byCursor", content(record(items=SCANS, next_cursor=TEXT)), query(cursor=TEXT)),
    "get /cursor/all": operation("byCursorAll", SCAN),
    "post /search": operation(
        "search",
        content(record(searchHits=SCANS, next_cursor=TEXT)),
        [_KEY],
        content(record(cursor=TEXT, text=TEXT)),
    ),
    "get /after": operation("byItem", content(record(data=SCANS, has_more=FLAG)), query(starting_after=TEXT)),
    "get /url": operation("byUrl", content(record(value=SCANS, nextLink=TEXT))),
    "get /link": operation("byLink", content(SCANS) | {"headers": {"Link": {"schema": TEXT}}}),
    "get /offset": operation("byOffset", content(SCANS), query(offset=INTEGER, limit=INTEGER)),
    "get /page": operation(
        "byPage", content(record(results=SCANS, total_pages=INTEGER)), query(page=INTEGER | {"default": 1})
    ),
}
_PATHS = {}
for _route, _operation in _OPERATIONS.items():
    _PATHS.setdefault(_route.split()[1], {})[_route.split()[0]] = _operation
DEPOT = api(
    {
        "Scan": record(gate=INTEGER, id=TEXT) | {"required": ["gate"]},
        "Problem": record(detail=TEXT),
        "Ask": record(text=TEXT, stream=FLAG),
        "Delta": record(text=TEXT) | {"required": ["text"]},
        "Form": record(file=BINARY, more={"type": "array", "items": BINARY}, title=TEXT),
    },
    _PATHS,
    securitySchemes={
        "token": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "query", "name": "key"},
        "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}},
    },
) | {
    "security": [{"token": [], "key": []}, {"token": []}],
    "webhooks": {"arrived": event("arrived"), "left": event("left")},
}


@dataclass
class Answer:
    """A response. Its body is bytes, a function that yields chunks, or else data for JSON."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    media_type: str = "application/json"


HANG_UP = Answer(status=0)
OK = Answer({"gate": 1})


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn, the last one for ever, and adds each request to its `seen`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        seen = Request(self.command, self.path, self.headers)
        for chunk in self.chunks():
            seen.add(chunk)
        self.server.seen.append(seen)
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(seen) if callable(answer) else answer
        try:
            self.reply(answer)
        except OSError:
            self.close_connection = True

    do_GET = do_POST = do_PUT = answer

    def chunks(self):
        left = int(self.headers.get("content-length", 0))
        while left and (chunk := self.rfile.read(min(left, 2**16))):
            left -= len(chunk)
            yield chunk
        while self.headers["transfer-encoding"] and (line := self.rfile.readline()):
            yield self.rfile.read((size := int(line, 16)) + 2)[:-2]
            if not size:
                return

    def reply(self, answer):
        if answer is HANG_UP:
            raise OSError
        self.send_response(answer.status)
        for name, value in {"content-type": answer.media_type, **answer.headers}.items():
            self.send_header(name, value)
        if not callable(answer.body):
            whole = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            self.send_header("content-length", str(len(whole)))
            self.end_headers()
            self.wfile.write(whole)
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in answer.body(self):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass


class Request:
    """A request, with no more than the start of its body."""

    def __init__(self, method, path, headers):
        self.method, self.path, self.headers = method, path, headers
        self.body, self.size, self.hash = b"", 0, hashlib.sha256()

    def add(self, chunk):
        self.body += chunk if self.size < 2**16 else b""
        self.size += len(chunk)
        self.hash.update(chunk)

"""A small API that OpenAI's SDKs can call too: its schema, and a loopback server that records requests."""

import json
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.support.generated import api, record, ref
from tests.support.loopback import serve_http

AUDIO = bytes(range(256)) * 64
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
_PAGE_SIZE = 2


def _whole(*optional, **properties):
    return record(**properties) | {"required": [name for name in properties if name not in optional]}


def _list(items):
    return {"type": "array", "items": items}


def _operation(name, tag, answers, body=None, **parameters):
    places = {name: "path" if name.endswith("_id") else "query" for name in parameters}
    listed = [
        {"name": name, "in": places[name], "required": places[name] == "path", "schema": schema}
        for name, schema in parameters.items()
    ]

    def content(schemas):
        return {"content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}

    written = {
        "operationId": name,
        "tags": [tag],
        "parameters": listed,
        "responses": {"200": content(answers)},
    }
    return written | ({"requestBody": content(body) | {"required": True}} if body else {})


def _completion(kind, **choice):
    reason = {"enum": ["stop", "length", None]}
    choices = _list(_whole(index=WHOLE, finish_reason=reason, **choice))
    usage = _whole(prompt_tokens=WHOLE, completion_tokens=WHOLE, total_tokens=WHOLE)
    return _whole(
        "usage", id=TEXT, object={"const": kind}, created=WHOLE, model=TEXT, choices=choices, usage=usage
    )


def document():
    in_json, binary = "application/json", TEXT | {"format": "binary"}
    purpose = {"enum": ["batch", "user_data"]}
    messages = {"oneOf": [_whole(role={"const": role}, content=TEXT) for role in ("system", "user")]}
    schemas = {
        "ChatRequest": _whole("stream", model=TEXT, messages=_list(messages), stream={"type": "boolean"}),
        "Chat": _completion(
            "chat.completion", message=_whole(role=TEXT, content={"type": ["string", "null"]})
        ),
        "ChatChunk": _completion("chat.completion.chunk", delta=record(role=TEXT, content=TEXT)),
        "StoredFile": _whole(
            id=TEXT, object={"const": "file"}, bytes=WHOLE, created_at=WHOLE, filename=TEXT, purpose=purpose
        ),
        "FilePage": _whole(data=_list(ref("StoredFile")), has_more={"type": "boolean"}, last_id=TEXT),
        "Upload": _whole(file=binary, purpose=purpose),
        "SpeechRequest": _whole(model=TEXT, input=TEXT, voice=TEXT),
    }
    chat = {in_json: ref("Chat"), "text/event-stream": ref("ChatChunk")}
    stored, upload = {in_json: ref("StoredFile")}, {"multipart/form-data": ref("Upload")}
    speech = {"application/octet-stream": binary}, {in_json: ref("SpeechRequest")}
    paths = {
        "/chat/completions": {
            "post": _operation("createChatCompletion", "Chat", chat, {in_json: ref("ChatRequest")})
        },
        "/files": {
            "get": _operation("listFiles", "Files", {in_json: ref("FilePage")}, after=TEXT, limit=WHOLE),
            "post": _operation("createFile", "Files", stored, upload),
        },
        "/files/{file_id}": {"get": _operation("retrieveFile", "Files", stored, file_id=TEXT)},
        "/audio/speech": {"post": _operation("createSpeech", "Audio", *speech)},
    }
    schemes = {"ApiKeyAuth": {"type": "http", "scheme": "bearer"}}
    return api(schemas, paths, securitySchemes=schemes) | {"security": [{"ApiKeyAuth": []}]}


def _file(number, name="notes.txt", size=5):
    described = {"id": f"file-{number}", "object": "file", "bytes": size, "created_at": 1}
    return described | {"filename": name, "purpose": "user_data", "status": "processed"}


def _answer(kind, reason, **choice):
    choices = [{"index": 0, "finish_reason": reason, "logprobs": None, **choice}]
    return {"id": "chat-1", "object": kind, "created": 1, "model": "small", "choices": choices}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        path, query = self._record(None)
        if path != "/v1/files":
            self._fail(404, "No such file.")
            return
        start = int(query.get("after", "file-0").removeprefix("file-")) + 1
        files = [_file(number) for number in range(start, min(start + _PAGE_SIZE, 6))]
        ends = {"first_id": files[0]["id"], "last_id": files[-1]["id"]}
        self._send_json({"object": "list", "data": files, "has_more": start + _PAGE_SIZE < 6, **ends})

    def do_POST(self):
        body = self._body()
        path, _ = self._record(body)
        if path == "/v1/files":
            name, _, content = body["file"]
            self._send_json(_file(9, name, len(content)))
        elif path == "/v1/audio/speech":
            self._send(AUDIO, "audio/mpeg")
        elif body["model"] == "busy" and self.server.requests.count(self.server.requests[-1]) == 1:
            self._fail(429, "Slow down.", **{"Retry-After": "0", "retry-after-ms": "1"})
        elif body.get("stream"):
            self._stream()
        else:
            message = {"role": "assistant", "content": "Grüße!", "refusal": None}
            usage = {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}
            self._send_json(_answer("chat.completion", "stop", message=message) | {"usage": usage})

    def _stream(self):
        deltas = [{"role": "assistant"}, *({"content": f"wörd {n} "} for n in range(self.server.words))]
        chunks = [_answer("chat.completion.chunk", None, delta=delta) for delta in deltas]
        chunks.append(_answer("chat.completion.chunk", "stop", delta={}))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for text in [*(json.dumps(chunk, ensure_ascii=False) for chunk in chunks), "[DONE]"]:
            event = f"data: {text}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")

    def _body(self):
        if length := self.headers["Content-Length"]:
            content = self.rfile.read(int(length))
        else:
            content = b"".join(iter(self._chunk, b""))
        if self.headers.get_content_type() == "application/json":
            return json.loads(content)
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        return {
            part.get_param("name", header="content-disposition"): (
                part.get_filename(),
                part.get_content_type(),
                part.get_payload(decode=True),
            )
            for part in message_from_bytes(head + content, policy=policy.HTTP).iter_parts()
        }

    def _chunk(self):
        return self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]

    def _record(self, body):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        media_type = body and self.headers.get_content_type()
        self.server.requests.append(
            (self.command, url.path, query, self.headers["Authorization"], media_type, body)
        )
        return url.path, query

    def _fail(self, status, message, **headers):
        self._send_json({"error": {"message": message, "type": "error"}}, status, **headers)

    def _send_json(self, value, status=200, **headers):
        self._send(json.dumps(value).encode(), "application/json", status, **headers)

    def _send(self, content, media_type, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": media_type, "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serve_chat_api(words=3):
    """Yield a server with its `url` and its `requests`. A streamed answer has as many events as `words`."""
    with serve_http(_Handler) as server:
        server.url, server.requests, server.words = f"http://127.0.0.1:{server.server_port}/v1", [], words
        yield server

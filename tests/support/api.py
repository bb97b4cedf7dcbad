"""A small API on loopback that records what it is sent, and a workspace that knows it."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t/+key=of-the-notes"
_TEXT = {"type": "string"}
_ID = {"name": "id", "in": "path", "required": True, "schema": _TEXT}
_NOTE = {"type": "object", "required": ["text"], "properties": {"text": _TEXT, "team": _TEXT}}
_CLOCK = """
import asyncio, os, time
skipped = os.path.join(os.path.dirname(__file__), "skipped")
asyncio.BaseEventLoop.time = lambda _: time.monotonic() + os.path.getsize(skipped)
"""


def operation(identifier, summary, *parameters, body=None):
    reply = {"description": "Done", "content": {"application/json": {"schema": _NOTE}}}
    given = {"requestBody": {"required": True, "content": body}} if body else {}
    return {
        "operationId": identifier,
        "summary": summary,
        "parameters": parameters,
        "responses": {"200": reply},
    } | given


def document(server, *, padding=0, paths=None, **more):
    """With `padding` further operations, it is too large for a tool each."""
    tags = {"name": "tags", "in": "query", "explode": False, "schema": {"type": "array", "items": _TEXT}}
    paths = paths or {
        "/notes": {
            "get": operation("listNotes", "List notes", tags),
            "post": operation("createNote", "Create a note", body={"application/json": {"schema": _NOTE}}),
        },
        "/notes/{id}": {
            "get": operation("getNote", "Get a note", _ID),
            "delete": operation("deleteNote", "Delete a note", _ID),
        },
    }
    paths |= {
        f"/things{n}/{{id}}": {"get": operation(f"getThing{n}", "Get a thing", _ID)} for n in range(padding)
    }
    heading = {"openapi": "3.1.0", "info": {"title": "Notes", "version": "1"}}
    return heading | {"servers": [{"url": server}] if server else [], "paths": paths} | more


def declare(project, schema, settings="", source="notes.json"):
    project.write(source, schema if isinstance(schema, str) else json.dumps(schema))
    table = f'[apis.notes]\nsource = "{source}"\ngenerators = ["typescript"]\noutput = "out"\n'
    project.write("retinue.toml", table + settings)
    project.environ["RETINUE_TRUST"] = "1"


def bind_secret(project, origin, more=""):
    project.configure(f'[credentials.notes]\norigin = "{origin}"\nenv = "NOTES_TOKEN"\n{more}')
    project.environ["NOTES_TOKEN"] = SECRET


def fast_forward(project):
    """Gives a function that puts the event loop of the project's commands ahead by some seconds."""
    folder = project.on_startup(_CLOCK)
    skipped = project.write(folder / "skipped", "")
    return lambda seconds: os.truncate(skipped, skipped.stat().st_size + seconds)


@dataclass
class Received:
    method: str
    target: str
    headers: object
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(request := Received(self.command, self.path, self.headers, body))
        with suppress(OSError):
            self.server.respond(self, request)

    do_GET = do_POST = do_PUT = do_DELETE = do_COPY = do_QUERY = answer

    def send(self, body, status=200, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body, indent=1).encode()
        self.send_response(status)
        for name, text in ({"content_type": "application/json"} | headers).items():
            self.send_header(name.replace("_", "-"), text)
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def serve_api():
    """`respond(handler, request)` can be replaced. `closing` is set at the end, for one that hangs."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.received, server.closing = [], threading.Event()
        server.respond = lambda handler, _: handler.send({"text": "hello"})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()

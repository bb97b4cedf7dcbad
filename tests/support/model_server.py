"""A scripted model on loopback that speaks Anthropic Messages, OpenAI Responses, Chat Completions and Gemini.

    with ModelServer() as server:
        server.script = [call("read", path="README.md"), say("It is a parser.")]

A request gets the step whose index is its number of assistant turns, so a repeated request gets the same
step. A step, or the whole script, may be a function from `Received` to a step.
"""

import json
import re
import select
import socket
import sys
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from tests.support.model_replies import error_body, reply_to
from tests.support.model_requests import Received, Refused
from tests.support.model_steps import (
    Dropped,
    Error,
    Hang,
    Raw,
    Turn,
    call,
    dropped,
    error,
    events,
    frame,
    hang,
    raw,
    say,
    turn,
)

__all__ = [
    "WIRES",
    "ModelServer",
    "Received",
    "call",
    "dropped",
    "error",
    "events",
    "hang",
    "raw",
    "say",
    "turn",
]

_PATHS = {"/v1/messages": "anthropic", "/v1/responses": "openai", "/v1/chat/completions": "openai-chat"}
_OWN_PREFIXES = re.compile("^/(backend-api/codex|inference/openai/v1|zen/v1)/")  # ChatGPT's and opencode's
WIRES = tuple(_PATHS.values())


class ModelServer(ThreadingTCPServer):
    """`record=False` keeps no requests, for long runs. `tls` is a server's `SSLContext`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script=(), *, record=True, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.script = script
        self.record = record
        self.requests = []
        self.accepted = 0
        self.clients = set()
        """The connections that are open now."""
        self.tunnels = {}
        """As a proxy, it answers each of these `HOST:PORT` itself, with that `SSLContext`."""
        self._faults = []

    @property
    def environ(self):
        """The variables that point a client of either vendor at this server."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy-anthropic-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy-openai-key",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        if self._faults:
            raise self._faults[0]

    def process_request(self, request, client_address):
        self.accepted += 1
        self.clients.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.clients.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request, client_address):
        """A client may vanish. Anything else, such as a script's failed assertion, fails the test."""
        if not isinstance(fault := sys.exception(), OSError):
            self._faults.append(fault)

    def step_for(self, request):
        step = self.script  # before a test can see the request, and go on to its next script
        try:
            request.read()
        except Refused as refusal:
            return error(400, str(refusal))
        finally:
            if self.record:
                self.requests.append(request)
        if not callable(step):
            if request.turn >= len(step):
                return error(400, f"the script has no step for turn {request.turn}")
            step = step[request.turn]
        while callable(step):
            step = step(request)
        return step


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # A client waits only a moment for an error's body or a stream's end, so neither is sent by itself.
    wbufsize = 2**16

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        if not (tls := self.server.tunnels.get(self.path)):
            self.send_error(501)
            return
        self._send_head(200, {})
        self.wfile.flush()
        with tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        if self.path == "/backend-api/wham/accounts/check":  # Codex asks this first on a login
            routing = dict.fromkeys(["workspace_backend_origin", "account_routing_override"], "NO_CONSTRAINT")
            self._send_json(200, {"accounts": [{"id": self.headers["chatgpt-account-id"], **routing}]})
            return
        status = 426 if "upgrade" in self.headers else 404  # Codex then does without a WebSocket
        self._send_json(status, {"error": {"type": "not_found_error", "message": "Not found"}})

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionAbortedError
        path = _OWN_PREFIXES.sub("/v1/", urlsplit(self.path).path)
        if path == "/oauth/token":  # a made-up login cannot be refreshed
            self._send_json(401, {"error": {"code": "refresh_token_expired", "message": "Sign in again."}})
            return
        if not (wire := "gemini" if path.lower().endswith("generatecontent") else _PATHS.get(path)):
            self.do_GET()
            return
        request = Received(wire, self.path, {k.lower(): v for k, v in self.headers.items()}, content)
        match step := self.server.step_for(request):
            case Error(status=status, headers=headers):
                self._send_json(status, error_body(wire, step), headers)
            case Turn() if not (request.body.get("stream") or path.endswith(":streamGenerateContent")):
                self._send_json(200, reply_to(request, step)[0])
            case Turn() | Raw():
                self._send_stream(request, step, whole=True)
            case Dropped(step=begun):
                self._send_stream(request, begun, whole=False)
            case Hang(after=begun):
                if begun:
                    self._send_stream(request, begun, whole=False)
                self.wfile.flush()
                select.select([self.connection], [], [])
                self.close_connection = True
            case _:
                raise TypeError(f"not a step: {step!r}")

    def _send_head(self, status, headers):
        self.send_response(status, None if status in list(HTTPStatus) else "Error")
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_json(self, status, value, headers=None):
        content = json.dumps(value).encode()
        usual = {"content-type": "application/json", "content-length": len(content)}
        self._send_head(status, usual | (headers or {}))
        self.wfile.write(content)

    def _send_stream(self, request, step, *, whole):
        if isinstance(step, Turn):
            frames = [frame(event) for event in reply_to(request, step)[1]]
            step = raw(*(frames if whole else frames[: len(frames) // 2]))
        self._send_head(step.status, step.headers | {"transfer-encoding": "chunked"})
        for number, chunk in enumerate(filter(None, step.chunks)):
            if number:
                self.wfile.flush()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if whole:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

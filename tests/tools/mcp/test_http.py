"""What only HTTP can get wrong, against a small server on loopback."""

import asyncio
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from retinue.core.settings.mcp import ServerSettings
from retinue.tools.mcp.connection import McpConnection
from retinue.tools.mcp.link import ServerFailure

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shop", "version": "1"},
    },
    "tools/list": {"tools": []},
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((message["method"], self.headers))
        if message["method"] == "tools/call":
            with suppress(OSError):
                self.misbehave(**message["params"]["arguments"])
        elif result := self.result_for(message):
            self.begin(200)
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode())
        else:
            self.begin(400 if "id" in message else 202)

    def result_for(self, message):
        if message["method"] == "tools/list" and (pages := self.server.pages):
            return pages[message.get("params", {}).get("cursor")]
        return RESULTS.get(message["method"])

    def misbehave(self, status=None, headers=None, body="", endless=False):
        if status:
            self.begin(status, headers)
            self.wfile.write(body.encode())
        while endless:
            self.wfile.write(body.encode() * 1000)

    def begin(self, status, headers=None):
        self.send_response(status)
        for name, value in ({"content-type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.pages = [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def failure_of(shop, arguments, meanwhile=lambda: None):
    url = f"http://127.0.0.1:{shop.server_port}/mcp"
    settings = ServerSettings(url=url, token_env="TOKEN", headers={"X-A": "1"}, headers_env={"X-Key": "KEY"})

    async def attempt():
        connection = McpConnection(settings, {"TOKEN": "dummy-token\n", "KEY": "dummy-key"}, str)
        try:
            await connection.open(None)
            meanwhile()
            with pytest.raises(ServerFailure) as raised:
                await connection.call("act", arguments)
        finally:
            await connection.close()
        return raised.value

    return asyncio.run(attempt())


EVENTS = {"content-type": "text/event-stream"}
NOTICE = 'data: {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}\n\n'


@pytest.mark.parametrize(
    ("arguments", "problem", "in_doubt"),
    [
        ({}, "dropped the connection", True),
        ({"status": 200, "headers": EVENTS}, "dropped the connection", True),
        ({"status": 504}, "HTTP 504", True),
        ({"status": 202}, "202 Accepted", True),
        ({"status": 200, "body": "{"}, "Failed to parse", True),
        ({"status": 200, "body": "x" * 99, "endless": True}, "16,777,216 bytes", True),
        ({"status": 200, "headers": EVENTS, "body": NOTICE, "endless": True}, "10,000 messages", True),
        ({"status": 200, "headers": {"content-encoding": "gzip"}, "body": "x"}, "compressed", True),
        ({"status": 401}, "refused the credentials", False),
        ({"status": 429}, "HTTP 429", False),
    ],
)
def test_a_call_is_posted_once_and_is_in_doubt_unless_refused(shop, arguments, problem, in_doubt):
    failure = failure_of(shop, arguments)
    assert problem in failure.problem
    assert failure.in_doubt == in_doubt
    assert [method for method, _ in shop.seen].count("tools/call") == 1


def test_a_call_that_found_no_server_is_not_in_doubt(shop):
    failure = failure_of(shop, {}, lambda: (shop.shutdown(), shop.server_close()))
    assert (failure.problem, failure.in_doubt) == ("cannot be reached: Connection refused", False)


def test_credentials_are_sent_and_follow_no_redirect_to_another_origin(shop, project):
    failure = failure_of(shop, {"status": 307, "headers": {"location": project.server.url}})
    assert "not followed" in failure.problem
    assert project.server.accepted == 0
    sent = {(headers["authorization"], headers["x-a"], headers["x-key"]) for _, headers in shop.seen}
    assert sent == {("Bearer dummy-token", "1", "dummy-key")}


def listed_by(shop, **environ):
    async def attempt():
        connection = McpConnection(
            ServerSettings(url=f"http://127.0.0.1:{shop.server_port}/mcp"), environ, str
        )
        try:
            return [tool.name for tool in await connection.open(None)]
        finally:
            await connection.close()

    return asyncio.run(attempt())


def page(tool, cursor):
    return {"tools": [{"name": tool, "inputSchema": {"type": "object"}}], "nextCursor": cursor}


@pytest.mark.parametrize(
    "pages",
    [
        {None: page("a", ""), "": page("b", None)},
        {None: page("a", "2"), "2": page("b", ""), "": page("a", "2")},
    ],
    ids=["as a cursor", "as the end"],
)
def test_an_empty_cursor_loses_no_tool(shop, pages):
    shop.pages = pages
    assert listed_by(shop) == ["a", "b"]


@pytest.mark.parametrize(
    ("environ", "problem"),
    [
        ({"CURL_CA_BUNDLE": "/no-such-file"}, "Correct CURL_CA_BUNDLE"),
        (
            {"ALL_PROXY": "ftp://127.0.0.1", "NO_PROXY": "intranet"},
            "ALL_PROXY is not the address of an HTTP proxy",
        ),
    ],
)
def test_a_setting_of_the_network_that_cannot_be_used_is_named(shop, environ, problem):
    with pytest.raises(ServerFailure, match=problem):
        listed_by(shop, **environ)

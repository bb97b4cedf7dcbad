"""The server, as outside tools judge it."""

import asyncio
import http.client
import json
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.loopback import serve_http
from tests.support.model_server import say
from tests.support.node import node_environment, node_modules
from tests.support.serving import PETS

# The suite's other scenarios call tools of its own, or need sessions, resources, prompts, logging or
# completion, which the server does not declare.
SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "dns-rebinding-protection",
)


SCHEMATHESIS = Path(sys.prefix) / "schemathesis/bin/schemathesis"


@pytest.mark.skipif(not SCHEMATHESIS.exists(), reason="schemathesis is not installed")
def test_schemathesis_finds_no_server_error_and_no_undeclared_response(project, served):
    project.server.script = lambda _: say("Done.")
    run = served.post("/runs", 202, agent="scout", prompt="go")["id"]
    served.settled(run, "completed")
    served.post("/schemas/0/versions", 201, schema=PETS)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [SCHEMATHESIS, "run", f"{served.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {served.secret}", "--checks", checks, "--seed", "1"]
    command += [
        "--max-examples",
        "10",
        "--phases",
        "coverage,fuzzing",
        "--no-color",
        "--suppress-health-check",
        "all",
    ]
    done = subprocess.run(command, cwd=project.home, env=project.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:]


@contextmanager
def with_token(served):
    """The suite cannot send a token, so this adds one and changes nothing else."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            connection = http.client.HTTPConnection("127.0.0.1", served.port)
            connection.request(
                self.command, self.path, body, {**self.headers, "Authorization": f"Bearer {served.secret}"}
            )
            response = connection.getresponse()
            self.send_response(response.status)
            self.send_header("Content-Type", response.getheader("Content-Type", ""))
            self.end_headers()
            self.wfile.write(response.read())
            connection.close()

        do_GET = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with serve_http(Relay) as relay:
        yield f"http://127.0.0.1:{relay.server_port}/mcp"


def test_the_official_mcp_suite_passes_for_what_is_declared(served, tmp_path):
    with with_token(served) as url:
        for scenario in SCENARIOS:
            command = [
                node_modules() / ".bin/conformance",
                "server",
                "--url",
                url,
                "--scenario",
                scenario,
                "-o",
                tmp_path / "mcp",
            ]
            done = subprocess.run(
                command, cwd=tmp_path, env=node_environment(), capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
    results = [json.loads(file.read_text()) for file in (tmp_path / "mcp").rglob("checks.json")]
    assert [{check["status"] for check in checks} - {"INFO"} for checks in results] == [{"SUCCESS"}] * len(
        SCENARIOS
    )


def test_an_mcp_client_asks_an_agent_over_http(project, served):
    project.server.script = lambda _: say("A shop.")

    async def ask():
        headers = {"Authorization": f"Bearer {served.token('run')}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
            Client(streamable_http_client(f"{served.url}/mcp", http_client=http)) as client,
        ):
            declared = client.server_capabilities.model_dump(exclude_none=True)
            return declared, await client.call_tool("ask", {"agent": "scout", "prompt": "What is this?"})

    declared, result = asyncio.run(ask())
    assert ({name for name, value in declared.items() if value}, result.structured_content["output"]) == (
        {"tools"},
        "A shop.",
    )

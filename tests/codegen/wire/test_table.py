"""Every client, server, mock and tool, held to the one table of calls."""

import http.client
import json
import shutil
import subprocess
import sys

import httpx2
import pytest

from tests.codegen.wire import streams
from tests.codegen.wire.table import ANSWERS, CALLS, SENT, document
from tests.codegen.wire.test_interop import HERE, bundle, in_any_case, serving
from tests.support.api import declare, serve_api
from tests.support.browser import run_with_msw
from tests.support.generated import check_python, generate, write
from tests.support.kotlin import BOOT_JARS, compile_kotlin, start_kotlin
from tests.support.model_server import say
from tests.support.model_steps import turn
from tests.support.node import check_types, node_environment
from tests.tools.api.test_calls import OPEN, api_call

HEADERS = ("Content-Type", "Cookie", "Target")
REQUESTS = [(call.method, call.target, call.sent_headers, call.content) for call in SENT]


def echoed(call):
    return call.content if call.id.startswith("echo") else ""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    artifacts = generate(
        document(), ["python-client", "fastapi", "fetch", "tanstack-query", "hono", "express", "msw"]
    )
    assert artifacts.manifest.issues == []
    write(artifacts, (folder := tmp_path_factory.mktemp("wire")) / "table")
    return folder


@pytest.fixture
def recorder():
    """A server that answers as the table says, and keeps what it is sent."""

    def respond(handler, request):
        if answer := next((one for one in ANSWERS if request.target == f"/answers/{one.id}"), None):
            handler.send(answer.content.encode(), answer.status, content_type=answer.content_type)
        elif request.target.startswith("/echo"):
            handler.send(request.body, content_type=request.headers["Content-Type"])
        else:
            handler.send(b"", 204)

    with serve_api() as server:
        server.respond = respond
        yield server


def recorded(server):
    return [
        (
            one.method,
            one.target,
            {name: one.headers[name] for name in HEADERS if name in one.headers},
            one.body.decode(),
        )
        for one in server.received
        if not one.target.startswith("/answers/")
    ]


def exchange(port, prefix, call):
    """Sends the table's request as it is written, and returns the status and the body."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(call.method, prefix + call.target, call.content.encode(), call.sent_headers)
    with connection.getresponse() as response:
        answer = call.id, response.status, response.read().decode()
    connection.close()
    return answer


def answer_to(call):
    return call.id, 200 if echoed(call) else 204, echoed(call)


@pytest.mark.parametrize("client", ["python", "fetch"])
def test_a_client_sends_the_requests_and_reads_the_answers(folder, recorder, client):
    is_python = client == "python"
    command = (
        [sys.executable, HERE / "client.py"]
        if is_python
        else bundle(folder, "client.mjs", "fetch", ["table"])
    )
    shared = {"package": "table", "address": recorder.url, "credentials": {}, "for_data": True}
    made = [shared | {"id": call.id, "input": call.input} for call in CALLS]
    made += [shared | {"id": answer.id, "input": {}, "tag": "answers"} for answer in ANSWERS]

    printed = subprocess.check_output(
        command, input=json.dumps(made), cwd=folder, env=node_environment(), text=True
    )

    assert recorded(recorder) == REQUESTS
    results = [(call.input["body"] if echoed(call) else None) if call.target else "refused" for call in CALLS]
    assert json.loads(printed) == [*results, *(answer.result for answer in ANSWERS)]


def test_an_agents_tool_sends_the_requests(project, recorder):
    declare(project, document(recorder.url))

    calls = [api_call(call.id, **call.arguments).calls[0] for call in CALLS]
    project.server.script = [turn(calls=calls[:25]), turn(calls=calls[25:]), say("Done.")]

    project.run("ask", "coder", "Go.", "--api", "notes", *OPEN)

    results = project.results
    starts = ["HTTP 20" if call.target else "Not sent" for call in CALLS]
    assert [
        result for result, start in zip(results, starts, strict=True) if not result.startswith(start)
    ] == []
    assert sorted(recorded(recorder), key=repr) == sorted(REQUESTS, key=repr)


@pytest.mark.parametrize("server", ["fastapi", "hono", "express"])
def test_a_server_reads_the_requests(folder, server):
    is_python = server == "fastapi"
    command = (
        [sys.executable, HERE / "server.py", "table"]
        if is_python
        else bundle(folder, "server.mjs", server, ["table"])
    )
    with serving(command, folder) as started:
        address = httpx2.URL(started())
        assert [exchange(address.port, "/table", call) for call in SENT] == list(map(answer_to, SENT))
        received = httpx2.get(address.join("/received"), trust_env=False).json()
        documented = httpx2.get(address.join("/openapi.json"), trust_env=False)

    expected = [{"id": call.id, "arguments": call.arguments, "credentials": {}} for call in SENT]
    assert list(map(in_any_case, received)) == list(map(in_any_case, expected))
    assert documented.status_code == (200 if is_python else 404)


@pytest.mark.parametrize("server", ["fastapi", "hono", "express"])
def test_a_server_streams(folder, server):
    (folder / "file.bin").write_bytes(streams.FILE)
    command = (
        [sys.executable, HERE / "streams_server.py"]
        if server == "fastapi"
        else bundle(folder, "streams_server.mjs", server, ["table"])
    )
    with serving(command, folder) as started:
        streams.check_server(started())


def test_an_agents_tool_shows_a_sequence_as_its_items(project, recorder):
    declare(project, document(recorder.url))
    answers = [answer for answer in ANSWERS if answer.id in ("data", "ndjson", "implied")]
    calls = [*(api_call(answer.id) for answer in answers), api_call("data", select="town")]
    project.server.script = [turn(calls=[call.calls[0] for call in calls]), say("Done.")]

    project.run("ask", "coder", "Go.", "--api", "notes", *OPEN)

    shown = [json.loads(result.removeprefix("HTTP 200 OK")) for result in project.results]
    assert shown == [*(answer.result for answer in answers), answers[1].result]


def test_the_mocks_tell_the_requests_apart(folder):
    script = 'import * as mocks from "./table/msw/index.js";\n'
    made = [
        {
            "id": call.id,
            "url": f"http://127.0.0.1:1{call.target}",
            "init": {"method": call.method, "headers": call.sent_headers, "body": call.content or None},
            "data": call.input.get("body"),
        }
        for call in SENT
    ]

    seen = run_with_msw(folder, script + (HERE / "mocks.mjs").read_text(), json.dumps(made))

    assert json.loads(seen) == [[call.id, call.input.get("path", {}), echoed(call)] for call in SENT]


def test_spring_reads_the_requests_and_streams(tmp_path):
    options = {"kotlin": {"package": "table", "jackson": 3 if BOOT_JARS else 2}}
    artifacts = generate(document(), ["kotlin", "kotlin-spring"], options=options)
    assert artifacts.manifest.issues == []
    write(artifacts, tmp_path / "src")
    shutil.copy(HERE / "server.kt", tmp_path / "src")
    shutil.copy(
        HERE.parent / "generators" / f"kotlin_{'boot' if BOOT_JARS else 'jetty'}.kt", tmp_path / "src"
    )
    compile_kotlin(tmp_path / "src", tmp_path / "classes")

    with start_kotlin(tmp_path / "classes", "program.ServerKt") as process:
        port = int(process.stdout.readline())
        assert [exchange(port, "/v1", call) for call in SENT] == list(map(answer_to, SENT))
        received = [json.loads(process.stdout.readline()) for _ in SENT]
        streams.check_server(f"http://127.0.0.1:{port}/v1", untyped=["matched"])

    assert received == [[call.id, list(call.input.values())] for call in SENT]


def test_the_code_for_the_table_is_well_typed(folder):
    check_types(folder / "table")
    check_python(folder, "table")

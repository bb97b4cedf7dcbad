"""Multipart bodies that are a list of parts. The standard library's MIME parser judges what is written."""

import json
import random
import shutil
import sys
from email import message_from_bytes, policy

import httpx2
import pytest

from retinue.codegen.generators.python_http.runtime.parts import Part, Parts
from tests.codegen.wire.test_interop import HERE, bundle, serving
from tests.support.api import declare, serve_api
from tests.support.browser import run_with_msw
from tests.support.generated import api, check_python, generate, record, ref, run_python, write
from tests.support.kotlin import BOOT_JARS, compile_kotlin, start_kotlin
from tests.support.node import check_types, run_typescript
from tests.tools.api.test_calls import api_call, ask

TEXT, INTEGER, BINARY = {"type": "string"}, {"type": "integer"}, {"type": "string", "format": "binary"}
PHOTO = b"\r\n--\r\n" + bytes(range(256)) + b"\r\n"
FILE, OSLO = {"bytes": list(PHOTO)}, {"town": "Oslo"}
JSON, BYTES, SCAN = "application/json", "application/octet-stream", b'{"town":"Oslo"}'
SCHEMAS = {
    "Scan": record(town=TEXT, secret=TEXT | {"writeOnly": True}) | {"required": ["town"]},
    "Pair": {"type": "array", "prefixItems": [ref("Scan"), {}], "minItems": 2, "items": False},
}


def typed(name):
    return {"contentType": name}


# By operation: the media type, its description, a value, and the parts that it is sent as.
BODIES = {
    "echoscans": ("multipart/mixed", {"itemSchema": ref("Scan")}, [OSLO] * 2, [(JSON, SCAN)] * 2),
    "echopair": (
        "multipart/related",
        {"schema": ref("Pair"), "prefixEncoding": [{}, typed("image/*")]},
        [OSLO, FILE],
        [(JSON, SCAN), (BYTES, PHOTO)],
    ),
    "echoframes": (
        "multipart/x-mixed-replace",
        {"itemSchema": {}, "itemEncoding": typed("image/jpeg")},
        [FILE, {"bytes": []}],
        [("image/jpeg", PHOTO), ("image/jpeg", b"")],
    ),
    "echopage": (
        "multipart/mixed",
        {
            "schema": {"prefixItems": [TEXT, INTEGER, TEXT, ref("Scan")]},
            "prefixEncoding": [{}, {}, typed(JSON), typed("application/xml")],
            "itemEncoding": typed("text/css, image/*"),
        },
        ["Å\n", 7, "7", "<a/>", "", FILE],
        [
            ("text/plain", "Å\n".encode()),
            ("text/plain", b"7"),
            (JSON, b'"7"'),
            ("application/xml", b"<a/>"),
            ("text/css", b""),
            (BYTES, PHOTO),
        ],
    ),
    "echoeither": (
        "multipart/mixed",
        {"itemSchema": {"anyOf": [ref("Scan"), INTEGER, TEXT | {"maxLength": 1}, BINARY]}},
        [FILE, "7", 7, OSLO],
        [(BYTES, PHOTO), ("text/plain", b"7"), (JSON, b"7"), (JSON, SCAN)],
    ),
}
ALBUM = {"type": "object", "patternProperties": {"^photo": BINARY}, "additionalProperties": INTEGER}
# What other programs send: an operation, the type, the content, and its value or None if it is refused.
FOREIGN = [
    (
        "echoscans",
        'Multipart/Mixed; Boundary="a.b c"',
        b"first\r\n--a.b c \t\r\ncontent-TYPE:\r\n application/json\r\n\r\n%s\r\n--a.b c--\r\nlast" % SCAN,
        [OSLO],
    ),
    ("echoscans", "multipart/mixed; boundary=-", b"---\n\n%s\n-----" % SCAN, [OSLO]),
    ("echoscans", "multipart/mixed; boundary=b", b"--b--\r\n", []),
    (
        "echoeither",
        "multipart/mixed; boundary=b",
        b"--b\r\nContent-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: Quoted-Printable"
        b"\r\n\r\n=C5\r\n--b\r\nContent-Type: application/json\r\nContent-Transfer-Encoding: base64"
        b"\r\n\r\nNw==\r\n--b--",
        ["Å", 7],
    ),
    ("echoscans", "multipart/mixed; boundary=b", b"--b\r\n\r\n%s\r\n--b\r\n\r\n{" % SCAN, None),
    ("echoscans", "multipart/mixed", b"--b\r\n\r\n%s\r\n--b--" % SCAN, None),
    ("echoscans", "multipart/mixed; boundary=b", b"--b\r\n\r\n{}\r\n--b--", None),
    ("echoeither", "multipart/mixed; boundary=b", b"--b\r\n\r\n1\r\n" * 10_001 + b"--b--", None),
]
NESTED = "multipart/mixed; boundary=AbC"


def document(server="http://127.0.0.1:1"):
    def operation(name, content, responses):
        body = {"required": True, "content": content}
        return {"post": {"operationId": name, "tags": ["all"], "requestBody": body, "responses": responses}}

    paths = {
        f"/{name}": operation(name, {kind: media}, {"200": {"content": {kind: media}}})
        for name, (kind, media, *_) in BODIES.items()
    }
    paths["/album"] = operation("album", {"multipart/form-data": {"schema": ALBUM}}, {"204": {}})
    return api(SCHEMAS, paths, "3.2.0") | {"servers": [{"url": server}]}


def message(content_type, content):
    parsed = message_from_bytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + content, policy=policy.HTTP
    )
    assert parsed.defects == []
    return parsed


def parts_in(content_type, content):
    parts = message(content_type, content).iter_parts()
    return [(one.get_content_type(), one.get_payload(decode=True)) for one in parts]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    artifacts = generate(document(), ["python-client", "fastapi", "fetch", "hono", "msw"])
    assert artifacts.manifest.issues == []
    write(artifacts, (folder := tmp_path_factory.mktemp("parts")) / "parts")
    return folder


@pytest.fixture
def mirror():
    with serve_api() as server:
        server.respond = lambda handler, sent: handler.send(
            sent.body, content_type=sent.headers["Content-Type"]
        )
        yield server


@pytest.fixture(scope="module", params=["fastapi", "hono"])
def address(request, folder):
    is_python = request.param == "fastapi"
    python = [sys.executable, HERE / "server.py", "parts"]
    with serving(python if is_python else bundle(folder, "server.mjs", "hono", ["parts"]), folder) as started:
        yield started()


PYTHON = """
import json, sys
from pydantic_core import to_jsonable_python
from parts.client import Client, InvalidResponseError
from parts.files import FilePart

def result(name, body):
    try:
        items = getattr(client.all, name)(body=body) or []
    except InvalidResponseError:
        return None
    return list(map(plain, items))

def plain(item):
    return {"bytes": list(item.content)} if isinstance(item, FilePart) else to_jsonable_python(item)

def revive(value):
    return FilePart(bytes(value["bytes"])) if "bytes" in value else value

url, calls = json.load(sys.stdin, object_hook=revive)
with Client(url) as client:
    print(json.dumps([result(*call) for call in calls]))
"""
FETCH = """
import { readFileSync } from "node:fs";
import * as client from "./parts/fetch/index.js";
const revive = (_, one) => (one?.bytes ? new Blob([new Uint8Array(one.bytes)]) : one);
const plain = async (one) => (one instanceof Blob ? { bytes: [...(await one.bytes())] } : one);
const [baseUrl, calls] = JSON.parse(readFileSync(0, "utf8"), revive);
const results = [];
for (const [name, body] of calls) {
  const { data = [], error } = await client[name]({ body }, { baseUrl }).settled();
  if (error && error.kind !== "response") throw error;
  results.push(error ? null : await Promise.all(data.map(plain)));
}
console.log(JSON.stringify(results));
"""
CALLS = [(name, value) for name, (_, _, value, _) in BODIES.items()]


@pytest.fixture(params=["python", "fetch"])
def results(request, folder):
    run, script = (run_python, PYTHON) if request.param == "python" else (run_typescript, FETCH)
    return lambda url, calls: json.loads(run(folder, script, json.dumps([url, calls])))


def test_a_client_writes_each_part_in_its_media_type_and_reads_it_back(results, mirror):
    assert results(mirror.url, CALLS) == [value for _, value in CALLS]

    sent = [(one.headers["Content-Type"], one.body) for one in mirror.received]
    assert [parts_in(*one) for one in sent] == [parts for *_, parts in BODIES.values()]
    assert [message(*one).get_content_type() for one in sent] == [kind for kind, *_ in BODIES.values()]
    assert message(*sent[1]).get_param("type") == JSON


def test_a_client_reads_what_others_write(results, mirror):
    answers = iter(FOREIGN)

    def respond(handler, _):
        _, content_type, content, _ = next(answers)
        handler.send(content, content_type=content_type)

    mirror.respond = respond

    # The client of `fetch` does not validate unless asked to, so the part that lacks a property is left out.
    found = results(mirror.url, [(name, []) for name, *_ in FOREIGN])
    assert found[:6] + found[7:] == [value for *_, value in FOREIGN[:6] + FOREIGN[7:]]


def test_a_server_gets_and_returns_what_a_client_was_given(results, address):
    album = ("album", {"photo1": FILE, "count": 7})
    httpx2.get(f"{address}/received", trust_env=False)

    assert results(f"{address}/parts", [*CALLS, album]) == [*(value for _, value in CALLS), []]

    received = httpx2.get(f"{address}/received", trust_env=False).json()
    assert [(one["id"], one["arguments"]["body"]) for one in received] == [*CALLS, album]


def post(address, name, content_type, content):
    headers = {"Content-Type": content_type}
    return httpx2.post(f"{address}/parts/{name}", content=content, headers=headers, trust_env=False)


def test_a_server_reads_what_others_write(address):
    httpx2.get(f"{address}/received", trust_env=False)

    statuses = [post(address, *request).status_code for *request, _ in FOREIGN]

    assert statuses == [200, 200, 200, 200, 400, 400, 422, 400]
    received = httpx2.get(f"{address}/received", trust_env=False).json()
    assert [one["arguments"]["body"] for one in received] == [value for *_, value in FOREIGN[:4]]


def test_a_file_keeps_its_name_type_and_headers_and_an_endless_body_its_whole_parts(address):
    head = f"Content-Type: {NESTED}\r\nContent-Range: bytes 0-1/9\r\n"
    head += "Content-Disposition: inline; filename*=UTF-8''%C3%A9%20a.jpg\r\n"
    content = f"--b\r\n{head}\r\n--AbC\r\n\r\nx\r\n--AbC--\r\n--b\r\n\r\ncut".encode()

    answer = post(address, "echoframes", "multipart/x-mixed-replace; boundary=b", content)

    [part] = message(answer.headers["Content-Type"], answer.content).iter_parts()
    assert (part.get_boundary(), part["Content-Range"], part.get_filename()) == (
        "AbC",
        "bytes 0-1/9",
        "é a.jpg",
    )


def test_a_server_strips_what_is_write_only_from_a_part_beside_a_file(address):
    content = b'--b\r\n\r\n{"town":"Oslo","secret":"s"}\r\n--b\r\nContent-Type: image/png\r\n\r\nx\r\n--b--'

    answer = post(address, "echopair", "multipart/related; boundary=b", content)

    assert parts_in(answer.headers["Content-Type"], answer.content) == [(JSON, SCAN), ("image/png", b"x")]


SPRING = """
package program

import java.lang.reflect.Proxy
import parts.server.*

val service = Proxy.newProxyInstance(Call::class.java.classLoader, arrayOf(AllService::class.java)) {
    _, method, given ->
    val reply = method.returnType.declaredClasses.single().constructors.single { !it.isSynthetic }
    reply.newInstance(given[0], (given[1] as Call).request.getHeader("Content-Type"))
} as AllService

val controllers = mapOf("all" to AllController(service))

fun main() = serving { port ->
    println(port)
    readlnOrNull()
}
"""


def test_spring_passes_the_parts_on_as_bytes(folder, tmp_path):
    options = {"kotlin": {"package": "parts", "jackson": 3 if BOOT_JARS else 2}}
    write(generate(document(), ["kotlin", "kotlin-spring"], options=options), source := tmp_path / "src")
    (source / "server.kt").write_text(SPRING)
    shutil.copy(HERE.parent / "generators" / f"kotlin_{'boot' if BOOT_JARS else 'jetty'}.kt", source)
    compile_kotlin(source, tmp_path / "classes")

    with start_kotlin(tmp_path / "classes", "program.ServerKt") as process:
        given = json.dumps([f"http://127.0.0.1:{int(process.stdout.readline())}/v1", CALLS])
        found = [run_python(folder, PYTHON, given), run_typescript(folder, FETCH, given)]

    assert list(map(json.loads, found)) == [[value for _, value in CALLS]] * 2


def test_a_mock_answers_with_parts(folder):
    script = """
    import { getResponse } from "msw";
    import * as mocks from "./parts/msw/index.js";
    const request = new Request("http://127.0.0.1:1/echopair", { method: "POST" });
    const response = await getResponse(mocks.handlers, request);
    console.log(JSON.stringify([response.headers.get("Content-Type"), await response.text()]));
    """

    content_type, text = json.loads(run_with_msw(folder, script))

    (first, scan), (second, _) = parts_in(content_type, text.encode())
    assert (first, second, list(json.loads(scan))) == (JSON, BYTES, ["town"])


def test_an_agent_sends_parts_and_sees_those_that_are_text(project, mirror):
    declare(project, document(mirror.url))
    project.write("p.png", "").write_bytes(PHOTO)
    photo = {"file": "p.png"}

    ask(
        project,
        api_call("echopair", body=[OSLO, photo]),
        api_call("echoeither", body=["7", 7, photo]),
        api_call("album", body={"photo1": photo, "count": 7}),
    )

    assert [parts_in(one.headers["Content-Type"], one.body) for one in mirror.received] == [
        [(JSON, SCAN), ("image/png", PHOTO)],
        [("text/plain", b"7"), (JSON, b"7"), ("image/png", PHOTO)],
        [("image/png", PHOTO), ("text/plain", b"7")],
    ]
    assert SCAN.decode() in project.results[0]
    assert f"[{len(PHOTO)} bytes that are not text.]" in project.results[0]


def test_parts_are_the_same_however_the_chunks_fall():
    draw, framing = random.Random(1), Parts([Part(file=BYTES)])
    for _ in range(200):
        files = [bytes(draw.choices(b"\r\n-ab", k=draw.randrange(400))) for _ in range(draw.randrange(4))]
        content, content_type = framing.write(files, "multipart/mixed")
        size = draw.choice([1, 2, 7, 150])
        chunks = (content[at : at + size] for at in range(0, len(content), size))
        decoder = framing.decoder(content_type, len(content))
        assert [item for chunk in chunks for item in decoder.feed(chunk)] == files


def test_a_document_with_no_sequence_gets_no_code_for_one():
    plain = document() | {"paths": {"/album": document()["paths"]["/album"]}}

    files = generate(plain, ["python-client", "fastapi", "fetch", "hono", "msw"]).files

    assert [path for path in files if "parts." in path or "sequences." in path] == []


def test_the_code_is_well_typed(folder):
    check_types(folder / "parts")
    check_python(folder, "parts")

"""The real wheel and npm package: built, installed, type-checked, and used as their README says."""

import base64
import hmac
import json
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import time
import venv
import zipfile
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import urlsplit

import jsonschema
import pytest

from retinue.codegen.engine.settings import Package
from retinue.codegen.runner.ownership import OutputFolder
from tests.support.generated import api, check_python, generate, record, ref, write
from tests.support.loopback import serve_http
from tests.support.node import check_types, node_modules
from tests.support.tiers import slow_step

TEXT = {"type": "string"}
PACKAGE = Package("@acme/shop", "1.2.0-beta.1", license="MIT")
CLIENTS = ["python-client", "fetch"]


def required(**properties):
    return record(**properties) | {"required": list(properties)}


def content(schema, media="application/json"):
    return {"description": "", "content": {media: {"schema": schema}}}


def operation(name, reply, body=None, parameters=(), tag="orders"):
    sent = {"requestBody": {"required": True, "content": body["content"]}} if body else {}
    return {
        "operationId": name,
        "tags": [tag],
        "parameters": list(parameters),
        "responses": {"200": reply},
        **sent,
    }


def parameter(name, place, schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


NEW_ORDER = required(
    code={"type": "string", "pattern": "^[A-Z]{3}-[0-9]{2}$"},
    note={"type": "string", "examples": ['```\n"; </script> ${x}']},
    due={"type": "string", "format": "date-time"},
    lines={"type": "array", "items": required(**{"unit-count": {"type": "integer", "minimum": 5}})},
)
QUESTION = record(prompt=TEXT, stream={"type": "boolean"}) | {"required": ["prompt"]}
ORDER = content(ref("Order"))
PAGE = content(record(data={"type": "array", "items": ref("Order")}, next_cursor=TEXT))
BINARY = {"type": "string", "format": "binary"}
ID = parameter("id", "path", {"type": "integer", "minimum": 7, "maximum": 7}, required=True)
KEY = parameter("Idempotency-Key", "header", required=True)
CLASS = parameter("class", "query", {"enum": ["a"]}, required=True)
EITHER = {
    "description": "",
    "content": ORDER["content"] | content(ref("Order"), "text/event-stream")["content"],
}
PATHS = {
    "/orders": {
        "get": operation("listOrders", PAGE, parameters=[parameter("cursor", "query")]),
        "post": operation("addOrder", ORDER, content(NEW_ORDER), [KEY, CLASS]),
    },
    "/ask": {"post": operation("ask", EITHER, content(QUESTION), tag="close")},
    "/files": {"post": operation("addFile", ORDER, content(required(file=BINARY), "multipart/form-data"))},
    "/files/{id}": {"get": operation("getFile", content(BINARY, "image/png"), parameters=[ID])},
}
SHOP = api(
    {"Order": required(id=TEXT)}, PATHS, securitySchemes={"token": {"type": "http", "scheme": "bearer"}}
) | {
    "security": [{"token": []}],
    "webhooks": {"paid": {"post": {"requestBody": {"content": ORDER["content"]}}}},
}
SECRET = b"a secret"
SECRETS = {"TOKEN": "open-sesame", "WEBHOOK_SECRET": "whsec_" + base64.b64encode(SECRET).decode()}
LISTED = "GET /orders"


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(b"")

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, body):
        self.server.requests.append(
            SimpleNamespace(line=f"{self.command} {self.path}", headers=self.headers, body=body)
        )
        status, media, reply = 200, "application/json", '{"id": "added"}'
        if len(self.server.requests) == self.server.refused:
            status, reply = 404, '{"message": "No such shop."}'
        elif self.path == "/orders":
            reply = '{"data": [{"id": "first"}], "next_cursor": "next"}'
        elif self.path == "/orders?cursor=next":
            reply = '{"data": [{"id": "second"}]}'
        elif self.path == "/ask":
            media, reply = "text/event-stream", 'data: {"id": "streamed"}\n\ndata: [DONE]\n\n'
        elif urlsplit(self.path).path == "/files/7":
            media, reply = "image/png", "picture"
        self.send_response(status)
        self.send_header("Content-Type", media)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with serve_http(Shop) as server:
        yield server


@pytest.fixture(scope="module")
def output(tmp_path_factory, server):
    """An output with both packages, in a repository that ignores it."""
    root = tmp_path_factory.mktemp("packages")
    document = SHOP | {"servers": [{"url": f"http://127.0.0.1:{server.server_port}"}]}
    artifacts = generate(document, CLIENTS, package=PACKAGE)
    assert [one for one in artifacts.manifest.issues if one.level != "info"] == []
    write(artifacts, root / "sdk")
    (root / ".gitignore").write_text("sdk\nmodels\n")
    for name in (".retinue/manifest.json", "LICENSE", "notes.py", "notes.ts"):
        (root / "sdk" / name).parent.mkdir(exist_ok=True)
        (root / "sdk" / name).write_text(str(root) if name != "LICENSE" else "MIT")
    yield root / "sdk"
    assert not OutputFolder(str(root / "sdk"), artifacts.files).changes


def run(folder, *command, **environment):
    environment |= {"PATH": os.environ["PATH"], "HOME": str(folder), "npm_config_update_notifier": "false"}
    done = subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True, timeout=300)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def examples(readme, language):
    return "\n".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```$", readme))


def signed(body):
    now = str(int(time.time()))
    signature = base64.b64encode(hmac.digest(SECRET, f"1.{now}.{body}".encode(), "sha256")).decode()
    return json.dumps({"webhook-id": "1", "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"})


def check_calls(requests, printed):
    """The examples made these calls after the ones that list orders, and showed what came back."""
    by_line = {one.line: one for one in requests}
    rest = ["POST /orders?class=a", "GET /orders?cursor=next", "POST /ask", "POST /files", "GET /files/7"]
    assert list(by_line) == [LISTED, *rest]
    senders = {(one.headers["Authorization"], one.headers["User-Agent"]) for one in requests}
    assert senders == {("Bearer open-sesame", "acme-shop/1.2.0-beta.1")}
    jsonschema.validate(json.loads(by_line[rest[0]].body), NEW_ORDER)
    assert by_line[rest[0]].headers["Idempotency-Key"]
    assert json.loads(by_line["POST /ask"].body)["stream"] is True
    assert b'filename="example.txt"' in by_line["POST /files"].body
    assert re.search(r"(?s)first.*added.*404 .*No such shop.*first.*second.*streamed.*paid", printed)


def test_the_wheel_from_the_sdist_installs_and_its_readme_works(output, server, tmp_path):
    slow_step("pip")
    run(output, sys.executable, "-m", "hatchling", "build", "--target", "sdist")
    sdist = output / "dist/acme_shop-1.2.0b1.tar.gz"
    with tarfile.open(sdist) as archive:
        top = {name.split("/")[1] for name in archive.getnames()}
    assert top - {".gitignore"} == {"acme_shop", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir")
    run(tmp_path, *pip, "wheel", "--no-index", "--no-deps", "--no-build-isolation", sdist)
    wheel = tmp_path / "acme_shop-1.2.0b1-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {
            "acme_shop",
            "acme_shop-1.2.0b1.dist-info",
        }
        assert not any(str(output.parent).encode() in archive.read(name) for name in archive.namelist())
        metadata = archive.read("acme_shop-1.2.0b1.dist-info/METADATA").decode()
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    # With no index, pip fails unless the libraries at hand have the versions that the wheel asks for.
    run(tmp_path, *pip, "--python", python, "install", "--no-index", "--no-compile", wheel)
    body = '{"id": "paid"}'
    (tmp_path / "example.txt").write_text("Hello")
    (tmp_path / "main.py").write_text(
        f"{examples(metadata, 'python')}\non_webhook({body.encode()}, {signed(body)})"
    )
    server.requests, server.refused = [], 4
    printed = run(tmp_path, python, "main.py", **SECRETS)
    check_calls(server.requests, printed)
    assert (tmp_path / "download.bin").read_text() == "picture"
    run(tmp_path, sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "main.py")


def test_the_npm_package_installs_and_its_readme_works(output, server, tmp_path):
    tools = node_modules() / ".bin"
    (output / "node_modules/.bin").mkdir(parents=True)
    (output / "node_modules/.bin/tsc").symlink_to((tools / "tsc").resolve())
    (output / "dist-js").mkdir()
    (output / "dist-js/stale.js").write_text("")
    run(output, "npm", "pack", "--offline", "--cache", tmp_path / "cache", "--pack-destination", tmp_path)
    tarball = tmp_path / "acme-shop-1.2.0-beta.1.tgz"
    with tarfile.open(tarball) as archive:
        names = [name.removeprefix("package/") for name in archive.getnames()]
        assert not any(str(output.parent).encode() in archive.extractfile(one).read() for one in archive)
    built = re.compile(r"dist-js/(fetch|types)/.*\.(js|d\.ts)")
    assert {name for name in names if not built.fullmatch(name)} == {"LICENSE", "README.md", "package.json"}
    (tmp_path / "package.json").write_text('{"type": "module"}')
    run(tmp_path, "npm", "install", "--offline", "--no-audit", "--no-fund", tarball)
    body = '{"id": "paid"}'
    (tmp_path / "main.ts").write_text(
        f"""{examples((tmp_path / "node_modules/@acme/shop/README.md").read_text(), "ts")}
declare const process: {{ env: Record<string, string | undefined> }};
const sent = {{ method: "POST", body: '{body}', headers: {signed(body)} }};
await onWebhook(new Request("http://127.0.0.1", sent));
import type {{ Order }} from "@acme/shop/types";
// @ts-expect-error
const wrong: Order = {{ id: 1 }};
"""
    )
    run(
        tmp_path,
        tools / "tsc",
        "--strict",
        "--module",
        "nodenext",
        "--target",
        "es2022",
        "--types",
        "",
        "main.ts",
    )
    server.requests, server.refused = [], 3
    printed = run(tmp_path, "node", "main.js", **SECRETS)
    check_calls(server.requests, printed)
    script = "process.features.require_module && console.log(typeof require('@acme/shop').listOrders)"
    assert run(tmp_path, "node", "--input-type=commonjs", "-e", script) in ("function\n", "")
    (tmp_path / "one.js").write_text('export { getFile } from "@acme/shop";')
    bundle = run(tmp_path, tools / "esbuild", "--bundle", "--format=esm", "one.js")
    assert "/files/" in bundle and "/ask" not in bundle


def headings(document, **settings):
    readme = generate(document, CLIENTS, package=PACKAGE, **settings).files["README.md"].decode()
    return set(re.findall(r"(?m)^### (.*)", readme)), readme


def test_a_readme_covers_only_what_the_api_has():
    basic = {"Install", "Calling the API", "Async", "Errors", "Retries"}
    assert headings(SHOP)[0] == basic | {"Pages", "Streams", "Uploads", "Downloads", "Webhooks"}
    found, readme = headings(api({"Order": required(id=TEXT)}, {"/a": {"get": operation("getOrder", ORDER)}}))
    assert found == basic
    assert 'Client("https://api.example.com")' in readme and "idempotency" not in readme


def test_the_examples_type_check_for_other_kinds_of_api(tmp_path):
    flows = {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}
    schemes = {
        "o-auth": {"type": "oauth2", "flows": flows},
        "login": {"type": "http", "scheme": "basic"},
        "1 key": {"type": "apiKey", "in": "query", "name": "key"},
    }
    wide = parameter("id", "path", {"type": "integer", "format": "int64"}, required=True)
    switch = parameter("stream", "query", {"type": "boolean"}, required=True)
    paths = {
        "/a/{id}": {"get": operation("delete", ORDER, parameters=[wide], tag="inner")},
        "/b": {"put": operation("putFile", ORDER, content(BINARY, "image/*"))},
        "/c": {"get": operation("watch", EITHER, parameters=[switch])},
        "/d": {"post": operation("addNote", ORDER, content(TEXT, "text/plain"))},
    }
    rest = api({"Order": required(id=TEXT)}, paths, version="3.2.0", securitySchemes=schemes) | {
        "security": [{name: [] for name in schemes}],
        "tags": [{"name": "outer"}, {"name": "inner", "parent": "outer"}],
    }
    graphql = """
        type Query { pet(petId: ID!, from: Int!): Pet }
        type Mutation { addPet(input: NewPet!): Pet }
        type Subscription { born(kind: String!): Pet }
        type Pet { name: String }
        input NewPet { name: String!, age: Int }
    """
    for name, document in (("shop", rest), ("pets", graphql)):
        options = {"typescript": {"int64": "bigint"}}
        artifacts = generate(document, CLIENTS, package=Package(name, "1.0.0"), options=options)
        readme = artifacts.files["README.md"].decode()
        assert readme.count("result = ") == readme.count("reply = ") == 2
        write(artifacts, tmp_path / name)
        (tmp_path / name / name).rename(tmp_path / f"lib_{name}")
        python = examples(readme, "python").replace(f"from {name}.", f"from lib_{name}.")
        (tmp_path / f"use_{name}.py").write_text(f"# ruff: noqa\n{python}")
        typescript = examples(readme, "ts").replace(f'from "{name}"', 'from "./fetch/index.js"')
        (tmp_path / name / "use.ts").write_text(f"declare const process: any;\n{typescript}")
    check_python(tmp_path, "use_shop.py", "use_pets.py")
    check_types(tmp_path)

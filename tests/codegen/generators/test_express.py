"""What Express adds to the shared server. `tests/codegen/wire` holds it to the table of calls."""

import re
from pathlib import Path

import pytest

from retinue.codegen.document.model.settings import Names
from tests.codegen.generators.test_hono import FORM, JSON, TEXT, WHOLE, array, content, operation, parameter
from tests.support.generated import api, generate, record, write
from tests.support.node import check_types
from tests.support.node_console import node_console

MANUAL = (Path(__file__).parents[3] / "docs/guides/typescript-stack.md").read_text()
PRELUDE = """
import express from "express";
import { createRouter, keepBody } from "./express/index.js";

const scope = { replies: [], errors: [] };
const text = (value) => JSON.stringify(value, (_, one) => (typeof one === "bigint" ? `${one}n` : one));
const handler = (request, req, res) => (scope.replies.shift() ?? (() => res.send(text(request))))(req, res);
const services = { default: new Proxy({}, { get: () => handler }) };
const router = createRouter({ services, bodyLimit: 100_000, authenticate: (_, req) => req.get("X-User") });
const parsers = (more) => [express.json(more), express.urlencoded(more), express.text(more)];
const app = express()
  .use("/plain/admin", (_, res) => res.sendStatus(403))
  .use("/plain", router)
  .use("/t/:tenant", router)
  .use("/parsed", parsers({ strict: false }), router)
  .use("/extended", parsers({ extended: true }), router)
  .use("/kept", parsers({ verify: keepBody }), router)
  .use("/raw", express.raw({ type: "*/*" }), router)
  .use("/text", express.text({ type: "*/*" }), router)
  .use("/drained", (req, _, next) => req.on("end", next).resume(), router)
  .use("/own", createRouter({ services, authenticate() {}, onRefusal: (_, __, res) => res.sendStatus(418) }))
  .use((_, res) => res.status(404).send("passed on"))
  .use((error, _, res, __) => (scope.errors.push(error.message), res.status(500).end(error.message)));
const server = app.listen(0, "127.0.0.1");
await new Promise((resolve) => server.on("listening", resolve));
scope.get = (path, init) => fetch(`http://127.0.0.1:${server.address().port}${path}`, init);
"""
BYTES = {"200": {"content": {"application/octet-stream": {}}}}


def document():
    thing = record(name=TEXT, id=WHOLE | {"format": "int64"}, size={"type": ["number", "null"]})
    form = record(count=WHOLE, tags=array(TEXT), words=array(TEXT), deep=record(ids=array(WHOLE)))
    encoding = {"words": {"explode": False}, "deep": {"style": "deepObject", "explode": True}}
    bodies = {
        JSON: {"schema": {"oneOf": [thing, TEXT]}},
        FORM: {"schema": form, "encoding": encoding},
        "text/plain": {"schema": TEXT},
    }
    paths = {
        "/": {"get": operation("root", parameter("limit", WHOLE))},
        "/admin": {"get": operation("admin", security=[{"key": []}])},
        "/send": {"post": operation("send", requestBody={"required": True, "content": bodies})},
        "/json": {"post": operation("json", requestBody=content(thing))},
        "/file": {"get": operation("file", responses=BYTES)},
    }
    return api({}, paths, securitySchemes={"key": {"type": "apiKey", "in": "header", "name": "X-Key"}})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = {"typescript": {"int64": "bigint"}}
    artifacts = generate(document(), ["express"], names=Names(untagged="default"), options=options)
    write(artifacts, folder := tmp_path_factory.mktemp("express"))
    with node_console(folder, PRELUDE) as console:
        yield console


@pytest.fixture
def ask(run):
    code = "const response = await get(path, init); return [response.status, await response.text()];"
    return lambda path, **init: tuple(run(code, path=path, init=init))


def post(ask, path, media_type, body):
    return ask(path, method="POST", body=body, headers={"Content-Type": media_type})


def test_the_manual_s_example_compiles_and_nothing_needs_hono(tmp_path):
    artifacts = generate(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1], ["express"])
    write(artifacts, tmp_path / "gen")
    (tmp_path / "app.ts").write_text(re.search(r"```ts\n(import express .*?)```", MANUAL, re.S)[1])
    check_types(tmp_path)
    assert [path for path, text in artifacts.files.items() if b"hono" in text.lower()] == []


def test_the_router_serves_below_any_prefix_and_passes_on_the_rest(ask):
    assert [ask(path) for path in ("/plain?limit=1", "/t/a/?limit=1")] == [(200, '{"query":{"limit":1}}')] * 2
    assert [ask(path) for path in ("/plain/nothing", "/plain/send")] == [(404, "passed on")] * 2
    assert [ask(path)[0] for path in ("/plain?limit=x", "/own?limit=x", "/t/a/admin")] == [422, 418, 401]
    assert ask("/t/a/admin", headers={"X-Key": "k", "X-User": "Ada"}) == (200, '{"caller":"Ada"}')


def test_no_spelling_of_a_path_gets_round_its_middleware(ask):
    headers = {"X-Key": "k", "X-User": "Ada"}
    paths = ("/plain/admin", "/plain/%61dmin", "/plain//admin")
    assert [ask(path, headers=headers)[0] for path in paths] == [403, 404, 404]


def test_a_handler_has_req_and_res_and_sets_headers(run):
    assert run("""
        replies.push((req, res) => {
          res.cookie("a", req.params.tenant);
          return { status: 204, headers: { "Set-Cookie": ["b=2"], "X-Count": 2 } };
        });
        const { status, headers } = await get("/t/acme");
        return [status, headers.getSetCookie(), headers.get("X-Count")];
    """) == [204, ["a=acme; Path=/", "b=2"], "2"]


def test_an_exception_goes_to_the_error_middleware(run, ask):
    run("replies.push(async () => { throw new Error('Broken.'); })")
    assert ask("/plain") == (500, "Broken.")


def test_an_error_middleware_cannot_make_a_failed_stream_look_whole(run):
    assert run("""
        async function* body() { yield new Uint8Array(1); throw new Error("Cut."); }
        replies.push(() => ({ status: 200, body: body() }));
        const read = get("/plain/file").then((response) => response.bytes());
        return [await read.then(() => "whole", () => "cut"), errors.at(-1)];
    """) == ["cut", "Cut."]


@pytest.mark.parametrize("prefix", ["parsed", "extended", "kept", "raw", "text"])
def test_a_body_that_a_parser_has_read_gives_the_same_answer(ask, prefix):
    bodies = [
        (JSON, '{"name":"é","id":9007199254740991,"size":1e30}', 200),
        (JSON, '{"name":1}', 422),
        (JSON, "", 422),
        (FORM, "count=1&tags=a%26b,c&tags=%C3%A9+&words=one&deep[ids][0]=1&deep[ids][1]=2", 200),
        (FORM, "count=1&count=2", 422),
        ("text/plain", "é\n", 200),
        *([(JSON, '"12"', 200)] if prefix not in ("extended", "kept") else []),
    ]
    for media_type, body, status in bodies:
        expected = post(ask, "/plain/send", media_type, body)
        assert (post(ask, f"/{prefix}/send", media_type, body), expected[0]) == (expected, status)
    assert post(ask, f"/{prefix}/json", FORM, "a=1")[0] == 415


@pytest.mark.parametrize(
    ("media_type", "body", "read"),
    [(JSON, '{"id":9007199254740993}', '"9007199254740993n"'), (FORM, "words=a%2Cb,c", '["a,b","c"]')],
)
def test_what_a_parser_has_lost_is_never_guessed(ask, media_type, body, read):
    for prefix in ("parsed", "drained"):
        status, text = post(ask, f"/{prefix}/send", media_type, body)
        assert (status, "keepBody" in text) == (500, True)
    assert read in post(ask, "/kept/send", media_type, body)[1]


def test_a_number_that_a_parser_made_infinite_does_not_become_null(ask):
    assert post(ask, "/parsed/send", JSON, '{"size":1e999}')[0] == 400


def test_a_body_of_unknown_length_is_bounded(run):
    code = """
        const body = new Blob(["x".repeat(1_000_000)]).stream();
        const init = { method: "POST", body, duplex: "half", headers: { "Content-Type": "text/plain" } };
        return [(await get("/plain/send", init)).status, (await get("/plain")).status];"""
    assert run(code) == [413, 200]

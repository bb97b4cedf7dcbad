"""The generated server over real HTTP, called by the generated client and by plain `fetch`."""

import pytest

from retinue.codegen.document.model.settings import Names
from tests.support.generated import api, generate, record, ref, write
from tests.support.node_console import node_console

TEXT, WHOLE, FILE = {"type": "string"}, {"type": "integer"}, {"type": "string", "format": "binary"}
FORM, JSON = "application/x-www-form-urlencoded", "application/json"
PRELUDE = """
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import * as api from "./fetch/index.js";
import * as hono from "./hono/index.js";

const scope = { api, hono, got: [], replies: [], attempts: [] };
const handler = (operation) => (request, c) => {
  scope.got.push({ operation, ...request });
  return (scope.replies.shift() ?? (() => ({ status: 204 })))(c);
};
const generated = hono.createApp({
  services: { default: new Proxy({}, { get: (_, name) => handler(name) }) },
  authenticate(attempt) {
    scope.attempts.push(attempt);
    return JSON.stringify(attempt.credentials).includes("good") && { name: "Ada" };
  },
  bodyLimit: 100_000,
});
const app = new Hono()
  .use(async (c, next) => {
    if (c.req.header("X-Peek")) await c.req.text();
    await next();
  })
  .route("/t/:tenant", generated)
  .get("/t/:tenant/health", (c) => c.text("fine"));
const options = { fetch: app.fetch, hostname: "127.0.0.1", port: 0 };
const { port } = await new Promise((resolve) => serve(options, resolve));
const baseUrl = `http://127.0.0.1:${port}/t/acme`;
api.configure({ baseUrl });
scope.raw = async (path, init) => {
  const response = await fetch(baseUrl + path, init);
  const [text, headers] = [await response.text(), Object.fromEntries(response.headers)];
  return { status: response.status, text, headers, got: scope.got.pop() };
};
"""


def content(schema, *types):
    return {"content": {one: {"schema": schema} for one in types or [JSON]}}


def parameter(name, schema, place="query", **more):
    return {"name": name, "in": place, "schema": schema, **more}


def operation(name, *parameters, **more):
    return {"operationId": name, "parameters": list(parameters), "responses": {"204": {}}, **more}


def array(items):
    return {"type": "array", "items": items}


def document():
    search = operation(
        "search",
        parameter("limit", WHOLE | {"maximum": 10}),
        parameter("id", WHOLE | {"format": "int64"}),
        parameter("words", array(TEXT), explode=False),
        parameter("numbers", array(WHOLE), explode=False),
        parameter("tags", array(TEXT)),
        parameter("either", {"oneOf": [TEXT, WHOLE]}),
        parameter("deep", record(ids=array(WHOLE)), style="deepObject"),
        parameter("X-Ids", array(WHOLE), "header"),
        parameter("theme", TEXT, "cookie"),
    )
    fields = record(count=WHOLE, tags=array(TEXT), pet=ref("Pet"))
    bodies = content(ref("Pet"), JSON, "text/plain", "image/*")["content"]
    bodies["text/plain"] = {"schema": TEXT}
    bodies[FORM] = {"schema": fields | {"additionalProperties": {"type": "boolean"}}}
    upload = record(photos=array(FILE), **fields["properties"])
    answers = {
        "200": content(ref("Pet"), JSON, "text/csv", "image/*"),
        "201": content(fields, FORM),
        "202": content(upload, "multipart/form-data"),
        "4XX": content(record(title=TEXT), "application/problem+json"),
    }
    security = [{"key": [], "cookie": []}, {"oauth": ["read"]}, {"basic": []}]
    rest = parameter("rest", {"type": "object", "additionalProperties": TEXT})
    paths = {
        "/": {"get": operation("root")},
        "/files/{name}": {"get": operation("file"), "head": operation("peek")},
        "/files/{name}.{extension}": {"get": operation("typed")},
        "/files/{name}:copy": {"get": operation("copy")},
        "/files/latest": {"get": operation("latest")},
        "/files/{other}": {"get": operation("hidden")},
        "/é *:x/": {"get": operation("odd")},
        "/search": {"get": search},
        "/send": {"post": operation("send", requestBody={"required": True, "content": bodies})},
        "/upload": {"post": operation("upload", requestBody=content(upload, "multipart/form-data"))},
        "/answer": {"get": operation("answer", responses=answers)},
        "/secret": {"post": operation("secret", security=security, requestBody=content(ref("Pet")))},
        "/open": {"get": operation("open", rest, security=[{}, {"query": []}])},
    }
    schemes = {
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "query": {"type": "apiKey", "in": "query", "name": "key"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
        "oauth": {"type": "oauth2", "flows": {}},
        "basic": {"type": "http", "scheme": "basic"},
    }
    pet = record(name=TEXT, mother=ref("Pet"), chip=WHOLE | {"format": "int64"}) | {"required": ["name"]}
    return api({"Pet": pet}, paths, securitySchemes=schemes)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hono")
    write(generate(document(), ["fetch", "hono"], names=Names(untagged="default")), folder)
    with node_console(folder, PRELUDE) as run:
        yield run


@pytest.fixture
def run(console):
    console("got.length = replies.length = attempts.length = 0")
    return console


@pytest.fixture
def raw(run):
    return lambda path, **init: run("return raw(path, init)", path=path, init=init)


def post(raw, path, media_type, body, **headers):
    return raw(path, method="POST", body=body, headers={"Content-Type": media_type, **headers})


@pytest.mark.parametrize(
    ("path", "name", "values"),
    [
        ("", "root", None),
        ("/", "root", None),
        ("/files/latest", "latest", None),
        ("/files/l%61test", "latest", None),
        ("/files/a%2Fb%2525%0A+", "file", {"name": "a/b%25\n+"}),
        ("/files/a.tar.gz", "typed", {"name": "a.tar", "extension": "gz"}),
        ("/files/.profile", "file", {"name": ".profile"}),
        ("/files/a:copy", "copy", {"name": "a"}),
        ("/files/a%3Acopy", "file", {"name": "a:copy"}),
        ("/%c3%a9%20*:x/", "odd", None),
    ],
)
def test_a_mounted_app_finds_the_most_literal_route(raw, path, name, values):
    got = raw(path)["got"]
    assert (got["operation"], got.get("path")) == (name, values)


def test_other_paths_are_left_to_the_outer_app(raw):
    assert raw("/health")["text"] == "fine"
    assert [raw(path)["status"] for path in ("/nothing", "/files/a/b", "/nothing/")] == [404] * 3


def test_head_has_its_own_handler_or_that_of_get(raw):
    assert [raw(path, method="HEAD")["got"]["operation"] for path in ("/files/a", "/search")] == [
        "peek",
        "search",
    ]


def test_of_two_operations_at_one_address_the_second_is_not_supported():
    results = generate(document(), ["hono"]).manifest.results["hono"]
    assert {name: one for name, one in results.items() if one != "success"} == {
        "GET /files/{other}": "not_supported"
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", {}),
        ("limit=3&unknown=1", {"limit": 3}),
        pytest.param("&" * 10_005 + "limit=3&", {"limit": 3}, id="empty fields"),
        ("words=a%2Cb,c+d,100%", {"words": ["a,b", "c d", "100%"]}),
        ("numbers=1%2C2,3", {"numbers": [1, 2, 3]}),
        ("tags[]=a&tags[]=b", {"tags": ["a", "b"]}),
        ("either=7", {"either": 7}),
        ("either=07", {"either": "07"}),
        ("deep[ids][]=1&deep[ids][]=2", {"deep": {"ids": [1, 2]}}),
        ("deep[ids][99999999999]=1&deep[ids][2]=2", {"deep": {"ids": [2, 1]}}),
    ],
)
def test_a_query_is_read_as_other_clients_write_it(raw, query, expected):
    assert raw(f"/search?{query}")["got"]["query"] == expected


def test_headers_and_cookies_are_read_beside_those_of_others(raw):
    got = raw("/search", headers={"x-ids": "1, 2", "Cookie": '%ff=%ff; flag; theme="a%20b+"'})["got"]
    assert (got["headers"], got["cookies"]) == ({"X-Ids": [1, 2]}, {"theme": "a b+"})


@pytest.mark.parametrize(
    "query",
    ["limit=11", "limit=", "limit=0x1", "limit=1&limit=2", "id=9007199254740993", "numbers=1,x", "deep=1"],
)
def test_a_parameter_that_does_not_fit_is_named(run, query):
    code = "const one = await raw(path); return [one.status, JSON.parse(one.text).issues, one.got];"
    status, issues, got = run(code, path=f"/search?{query}")
    assert (status, [one["path"][:2] for one in issues], got) == (422, [["query", query.split("=")[0]]], None)


@pytest.mark.parametrize("path", ["/search?tags=%ff", "/files/%ff", "/search?deep" + "[a]" * 33 + "=1"])
def test_parameters_that_cannot_be_read_are_refused(raw, path):
    assert raw(path)["status"] == 400


def test_no_name_reaches_a_prototype(run):
    assert run("""
        const query = await raw("/search?deep[__proto__][bad]=1&deep[constructor][prototype][bad]=1");
        const body = new URLSearchParams("__proto__=true&toString=true");
        const form = await raw("/send", { method: "POST", body });
        return [query.got.query.deep, form.got.body, "bad" in query.got.query.deep, "bad" in {}];
    """) == [{"constructor": {"prototype": {"bad": "1"}}}, {"toString": True}, False, False]


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        (JSON, {"name": "Rex", "more": [None]}),
        (FORM, {"count": 1, "tags": ["a&b"], "pet": {"name": "é"}, "further": True}),
        ("text/plain", "é\n"),
        ("text/plain", ""),
    ],
)
def test_a_body_arrives_as_it_was_sent(run, media_type, body):
    given = {"contentType": media_type, "body": body}
    assert run("await api.send(given); return got[0];", given=given) == {"operation": "send", **given}


def test_bytes_and_files_arrive_as_they_were_sent(run):
    assert run("""
        const bytes = new Uint8Array([0, 255, 13, 10]);
        const read = async (blob) => [blob.name, blob.type, [...(await blob.bytes())]];
        await api.send({ contentType: "image/png", body: bytes });
        const photos = [new File([bytes], "é.png", { type: "image/png" })];
        await api.upload({ body: { photos, count: 2, tags: ["a\\nb", "%41"], pet: { name: "R" } } });
        return [await read(got[0].body), { ...got[1].body, photos: await read(got[1].body.photos[0]) }];
    """) == [
        [None, "image/png", [0, 255, 13, 10]],
        {
            "photos": ["é.png", "image/png", [0, 255, 13, 10]],
            "count": 2,
            "tags": ["a\nb", "%41"],
            "pet": {"name": "R"},
        },
    ]


def test_a_browser_s_json_part_is_read_though_it_is_a_file(run):
    assert run("""
        const body = new FormData();
        body.append("pet", new Blob(['{"name":"R"}'], { type: "application/json" }));
        return (await raw("/upload", { method: "POST", body })).got.body;
    """) == {"pet": {"name": "R"}}


@pytest.mark.parametrize(
    ("path", "media_type", "body", "status"),
    [
        ("/send", "Application/JSON; charset=utf-8", '\ufeff{"name":"R"}', 204),
        ("/send", "text/html", "<p>", 415),
        ("/send", JSON, "{", 400),
        ("/send", JSON, "", 422),
        ("/send", JSON, '{"name":1}', 422),
        ("/send", JSON, '{"name":"R","chip":9007199254740991}', 204),
        ("/send", JSON, '{"name":"R","chip":9007199254740993}', 400),
        ("/send", FORM, "count=x", 422),
        pytest.param("/send", FORM, "tags=a&" * 10_001, 400, id="many fields"),
        pytest.param("/send", "text/plain", "x" * 100_001, 413, id="large"),
        ("/upload", "multipart/form-data; boundary=x", "broken", 400),
    ],
)
def test_a_bad_body_has_its_status(raw, path, media_type, body, status):
    assert post(raw, path, media_type, body)["status"] == status


def test_a_body_of_unknown_length_is_bounded_too(run):
    assert (
        run("""
        const body = new Blob(["x".repeat(100_001)]).stream();
        const init = { method: "POST", body, duplex: "half", headers: { "Content-Type": "text/plain" } };
        return (await raw("/send", init)).text;
    """)
        == '{"message":"The body is larger than 100000 bytes.","issues":[]}'
    )


def test_a_body_that_a_middleware_has_read_still_arrives(raw):
    assert post(raw, "/send", JSON, '{"name":"R"}', **{"X-Peek": "1"})["got"]["body"] == {"name": "R"}


@pytest.mark.parametrize(
    ("reply", "media_type"),
    [
        ({"status": 200, "body": {"name": "é"}}, JSON),
        ({"status": 200, "contentType": "text/csv", "body": "é,b"}, "text/csv; charset=utf-8"),
        ({"status": 201, "body": {"count": 1, "tags": ["a"], "pet": {"name": "R"}}}, FORM),
        ({"status": 202, "body": {"count": 1, "pet": {"name": "R"}}}, "multipart/form-data; boundary="),
        ({"status": 409, "body": {"title": "No"}}, "application/problem+json"),
    ],
)
def test_a_handler_answers_with_any_declared_status_and_media_type(run, reply, media_type):
    status, sent_as, body = run(
        """
        replies.push(() => reply);
        const { data, error, response } = await api.answer().settled();
        return [response.status, response.headers.get("Content-Type"), data ?? error.body];""",
        reply=reply,
    )
    assert (status, sent_as[: len(media_type)], body) == (reply["status"], media_type, reply["body"])


def test_a_handler_has_the_context_and_sets_headers(run):
    assert run("""
        replies.push((c) => {
          c.header("X-Tenant", c.req.param("tenant"));
          const headers = { "Set-Cookie": ["a=1", "b=2"], "X-Count": 2, "X-None": undefined };
          return { status: 200, contentType: "image/png", body: new Uint8Array([255]), headers };
        });
        const { data, response: { headers } } = await api.answer().settled();
        const named = ["X-Tenant", "X-Count", "X-None"].map((name) => headers.get(name));
        return [data.type, [...(await data.bytes())], headers.getSetCookie(), named];
    """) == ["image/png", [255], ["a=1", "b=2"], ["acme", "2", None]]


def test_a_handler_may_return_a_response_of_its_own(run):
    assert run("replies.push((c) => c.text('tea', 418)); return (await raw('/answer')).text;") == "tea"


def test_each_whole_alternative_is_checked_until_one_passes(run):
    attempts, caller = run("""
        const headers = { "X-Key": "bad", Cookie: "session=s", Authorization: "bearer good" };
        return [attempts, (await raw("/secret", { method: "POST", headers })).got.caller];""")
    assert attempts == [
        {
            "operation": "secret",
            "credentials": {"key": "bad", "cookie": "s"},
            "scopes": {"key": [], "cookie": []},
        },
        {"operation": "secret", "credentials": {"oauth": "good"}, "scopes": {"oauth": ["read"]}},
    ]
    assert caller == {"name": "Ada"}


@pytest.mark.parametrize(
    "auth", [{"key": "good", "cookie": "a; b"}, {"basic": {"username": "é", "password": "good:1"}}]
)
def test_the_client_s_credentials_reach_the_check(run, auth):
    assert run("await api.secret({}, { auth }); return attempts[0].credentials;", auth=auth) == auth


@pytest.mark.parametrize(
    "headers", [{}, {"X-Key": "good"}, {"Authorization": "Bearer bad"}, {"Authorization": "Basic good!"}]
)
def test_a_caller_is_refused_before_the_body_is_looked_at(raw, headers):
    answer = post(raw, "/secret", "text/html", "{", **headers)
    assert (answer["status"], answer.get("got")) == (401, None)
    assert answer["headers"]["www-authenticate"].startswith("Bearer, Basic")


def test_optional_security_lets_anybody_in_and_keeps_its_key_from_the_parameters(raw):
    assert raw("/open")["got"] == {"operation": "open", "query": {}}
    assert raw("/open?a=1&key=good")["got"] == {
        "operation": "open",
        "query": {"rest": {"a": "1"}},
        "caller": {"name": "Ada"},
    }


def test_an_app_with_security_cannot_be_built_without_its_check(run):
    message = run("try { hono.createApp({ services: {} }); } catch (error) { return error.message; }")
    assert message.startswith("`authenticate` is missing")


def test_a_refusal_can_be_reworded_and_a_missing_handler_is_501(run):
    assert run("""
        const onRefusal = (refusal, c) => c.text(refusal.issues[0].path.join("."), 400);
        const app = hono.createApp({ services: {}, authenticate() {}, onRefusal });
        return [await (await app.request("/search?limit=x")).text(), (await app.request("/search")).status];
    """) == ["query.limit", 501]


def test_a_body_that_would_overflow_the_validator_is_refused(run):
    status = run("""
        const body = '{"name":"R","mother":'.repeat(50_000) + '{"name":"R"}' + "}".repeat(50_000);
        const init = { method: "POST", body, headers: { "Content-Type": "application/json" } };
        return (await hono.createApp({ services: {}, authenticate() {} }).request("/send", init)).status;""")
    assert status == 400

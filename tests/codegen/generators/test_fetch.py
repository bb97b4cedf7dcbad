"""The generated client, against a server that only records what arrives."""

import base64
import re
from pathlib import Path

import pytest

from tests.support.generated import api, generate, record, ref, write
from tests.support.node_console import node_console

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
PLACES = {"simple": "path", "label": "path", "matrix": "path"}
WIRE = (Path(__file__).parents[3] / "docs/reference/wire.md").read_text()
TABLE = [
    (style, explode, array, mapping)
    for styles, explodes, array, mapping in re.findall(
        r"\| (`.*`) \| (no|yes|either) \| `(.*)` \| `(.*)` \|", WIRE
    )
    for style in re.findall(r"\w+", styles)
    for explode in {"no": [False], "yes": [True], "either": [False, True]}[explodes]
]
PRELUDE = """
import { createServer } from "node:http";
import * as api from "./plain/fetch/index.js";
import * as checked from "./checked/fetch/index.js";

const scope = { api, checked, seen: [], answers: [] };
async function listen() {
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await Array.fromAsync(request)).toString();
    scope.seen.push({ method: request.method, url: request.url, headers: request.headers, body });
    const { status = 200, type = "application/json", text = '{"name":"Rex"}', ...rest } =
      scope.answers.shift() ?? {};
    if (rest.drop) return request.socket.destroy();
    response.writeHead(status, { "Content-Type": type, ...rest.headers });
    if (rest.stall) response.write("{");
    else response.end(Buffer.from(text, rest.encoding));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `http://127.0.0.1:${server.address().port}`;
}
[scope.home, scope.elsewhere] = [await listen(), await listen()];
scope.failure = async (call) => {
  const { error } = await call.settled();
  return error && { kind: error.kind, status: error.status, body: error.body, message: error.message };
};
"""


def content(schema, *types):
    return {"content": {one: {"schema": schema} for one in types or ["application/json"]}}


def parameter(name, place, schema=None, **more):
    return {"name": name, "in": place, "schema": schema or {}, **more}


def operation(name, *parameters, **more):
    return {
        "operationId": name,
        "parameters": list(parameters),
        "responses": {"200": content(ref("Pet"))},
        **more,
    }


def document():
    errors = {"404": content(record(missing=TEXT)), "5XX": content(TEXT, "text/plain")}
    pet = {"200": content(ref("Pet"), "application/xml", "application/json", "image/png"), "204": {}} | errors
    form = record(tags={"type": "array", "items": TEXT}, pet=ref("Pet"), note=TEXT)
    bodies = content(form, "application/x-www-form-urlencoded", "application/json", "text/csv", "image/*")
    upload = record(photo={"type": "string", "format": "binary"}, pet=ref("Pet"), note=TEXT)
    server = {
        "url": "http://127.0.0.1:{port}/{v}",
        "variables": {"port": {"default": ""}, "v": {"default": "v1"}},
    }
    security = [{}, {"key": [], "query": [], "cookie": []}, {"oauth": ["read"]}, {"basic": []}]
    paths = {
        "/pets/{id}": {"get": operation("getPet", parameter("id", "path"), responses=pet)},
        "/pets": {
            "get": operation("listPets", parameter("limit", "query", WHOLE)),
            "post": operation("addPet", requestBody={"required": True, **content(ref("Pet"))}),
        },
        "/mixed?fixed=1#part": {
            "get": operation(
                "mixed",
                parameter("raw", "query", allowReserved=True),
                {"name": "filter", "in": "query", **content({})},
                parameter("X-Tags", "header"),
                parameter("theme", "cookie"),
            )
        },
        "/send": {"post": operation("send", requestBody=bodies)},
        "/upload": {"post": operation("upload", requestBody=content(upload, "multipart/form-data"))},
        "/secret": {"post": operation("secret", security=security, requestBody=content({}))},
        "/own": {"get": operation("own", servers=[server])},
    }
    for style, explode, *_ in TABLE:
        place, name = PLACES.get(style, "query"), f"{style}{explode}"
        color = parameter("color", place, style=style, explode=explode)
        paths[f"/{name}/" + "{color}" * (place == "path")] = {"get": operation(name, color)}
    schemes = {
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "query": {"type": "apiKey", "in": "query", "name": "key"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
        "oauth": {"type": "oauth2", "flows": {}},
        "basic": {"type": "http", "scheme": "basic"},
    }
    return api({"Pet": record(name=TEXT) | {"required": ["name"]}}, paths, securitySchemes=schemes)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fetch")
    write(generate(document(), ["fetch"]), folder / "plain")
    write(generate(document(), ["fetch"], options={"fetch": {"strict": True}}), folder / "checked")
    with node_console(folder, PRELUDE) as run:
        yield run


@pytest.fixture
def run(console):
    console("""
        seen.length = answers.length = 0;
        const options = { baseUrl: home, auth: {}, headers: {}, maxRetries: 0 };
        for (const one of [api, checked]) one.configure(options);""")
    return console


def sent(run, call, **values):
    return run(f"await {call}; return seen.at(-1);", **values)


def test_the_table_of_styles_is_read_whole():
    assert len(TABLE) == 14


@pytest.mark.parametrize(("style", "explode", "array", "mapping"), TABLE)
def test_each_style_is_written_as_the_table_says(run, style, explode, array, mapping):
    name, place = f"{style}{explode}", PLACES.get(style, "query")
    for color, expected in ((["blue", "black"], array), ({"R": 1, "G": 2}, mapping)):
        request = sent(run, f"api.{name}({{ {place}: {{ color }} }})", color=color)
        escaped = expected.replace("[", "%5B").replace("]", "%5D")
        assert request["url"] == f"/{name}/{'?' * (place == 'query')}{escaped}"


def test_all_but_unreserved_characters_are_escaped(run):
    assert sent(run, "api.getPet({ path: { id } })", id="a/b?c#%é !*~")["url"] == (
        "/pets/a%2Fb%3Fc%23%25%C3%A9%20%21%2A~"
    )
    assert sent(run, "api.labelTrue({ path: { color: [1.5, true] } })")["url"] == "/labelTrue/.1%2E5.true"


def test_reserved_characters_json_headers_and_cookies_go_where_they_belong(run):
    given = {
        "query": {"raw": "a/b:c&d+", "filter": {"a": [1]}},
        "headers": {"X-Tags": ["a b", "c%"]},
        "cookies": {"theme": ["x;y", "z"]},
    }
    request = sent(run, "api.mixed(given, { headers: { Cookie: 'own=1' } })", given=given)
    assert request["url"] == "/mixed?fixed=1&raw=a/b:c%26d%2B&filter=%7B%22a%22%3A%5B1%5D%7D"
    assert (request["headers"]["x-tags"], request["headers"]["cookie"]) == (
        "a b,c%",
        "own=1; theme=x%3By; theme=z",
    )


@pytest.mark.parametrize("color", [None, [], {}])
def test_what_is_empty_is_left_out(run, color):
    assert sent(run, "api.formFalse({ query: { color } })", color=color)["url"] == "/formFalse/"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("getPet({ path: { id: '..' } })", "another path"),
        ("labelTrue({ path: { color: '.' } })", "another path"),
        ("getPet({ path: { id: '' } })", "`id` is missing or empty"),
        ("getPet()", "`id` is missing or empty"),
        ("getPet({ path: { id: NaN } })", "no JSON number"),
        ("pipeDelimitedFalse({ query: { color: ['a|b'] } })", 'delimiter "|"'),
        ("spaceDelimitedFalse({ query: { color: ['a b'] } })", 'delimiter " "'),
        ("deepObjectTrue({ query: { color: { 'a]': 1 } } })", "bracket"),
        ("mixed({ headers: { 'X-Tags': ['a,b'] } })", 'delimiter ","'),
        ("mixed({ headers: { 'X-Tags': 'a\\r\\nb: c' } })", "printable ASCII"),
        ("send({ body: { note: new Blob() } })", "multipart"),
        ("send({ body: '', contentType: 'text/html' })", "must be one of"),
        ("secret({}, { auth: { basic: { username: 'a:b', password: '' } } })", "colon"),
    ],
)
def test_what_would_arrive_as_something_else_is_not_sent(run, call, cause):
    error, seen = run(f"return [await failure(api.{call}), seen];")
    assert (error["kind"], error["status"], seen) == ("request", 0, [])
    assert cause in error["message"]


@pytest.mark.parametrize(
    ("given", "media_type", "body"),
    [
        ("body: { note: 'é' }", "application/json", '{"note":"é"}'),
        (
            "contentType: type, body: { tags: ['a b', 'c'], pet: { name: 'R' } }",
            "application/x-www-form-urlencoded",
            "tags=a%20b&tags=c&pet=%7B%22name%22%3A%22R%22%7D",
        ),
        ("contentType: type, body: 'a,b'", "text/csv", "a,b"),
        ("contentType: type, body: new Uint8Array([80, 78])", "image/png", "PN"),
        ("contentType: 'image/*', body: new Blob(['G'], { type })", "image/gif", "G"),
        ("", None, ""),
    ],
)
def test_a_body_is_sent_in_the_chosen_media_type(run, given, media_type, body):
    request = sent(run, f"api.send({{ {given} }})", type=media_type)
    assert (request["headers"].get("content-type"), request["body"]) == (media_type, body)


def test_a_multipart_body_keeps_line_ends_and_labels_its_parts(run):
    photo = "new File(['P'], 'a\"b.png', { type: 'image/png' })"
    request = sent(run, f"api.upload({{ body: {{ photo: {photo}, pet: {{ name: 'R' }}, note: 'a\\nb' }} }})")
    boundary = request["headers"]["content-type"].removeprefix("multipart/form-data; boundary=")
    start = "\r\nContent-Disposition: form-data; name="
    assert request["body"].split(f"--{boundary}") == [
        "",
        f'{start}"photo"; filename="a%22b.png"\r\nContent-Type: image/png\r\n\r\nP\r\n',
        f'{start}"pet"\r\nContent-Type: application/json\r\n\r\n{{"name":"R"}}\r\n',
        f'{start}"note"\r\n\r\na\nb\r\n',
        "--\r\n",
    ]


def test_a_response_is_read_by_its_content_type(run):
    assert run("""
        const get = (options) => api.getPet({ path: { id: 1 } }, options);
        answers.push({}, { type: "application/xml; charset=latin1", text: "<é/>", encoding: "latin1" });
        answers.push({ type: "image/png", text: "PNG" }, { status: 204, text: "" });
        const [json, xml] = [await get(), await get({ accept: "application/xml" })];
        const [blob, nothing] = [await get({ accept: "image/png" }), await get()];
        const accepted = seen.map((one) => one.headers.accept);
        return [json, xml, blob.type, await blob.text(), typeof nothing, accepted];
    """) == [
        {"name": "Rex"},
        "<é/>",
        "image/png",
        "PNG",
        "undefined",
        ["application/json", "application/xml", "image/png", "application/json"],
    ]


def test_a_settled_call_has_the_status_and_headers(run):
    assert run("""
        answers.push({ status: 201, headers: { ETag: "v1" } });
        const { ok, data, response } = await api.listPets().settled();
        return [ok, data, response.status, response.headers.get("ETag")];
    """) == [True, {"name": "Rex"}, 201, "v1"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"status": 404, "text": '{"missing":"1"}'}, ("status", 404, {"missing": "1"})),
        ({"status": 404, "text": "{oops"}, ("status", 404, "{oops")),
        ({"status": 503, "type": "text/plain", "text": "later"}, ("status", 503, "later")),
        ({"status": 418, "type": "text/html", "text": "<p>"}, ("status", 418, "<p>")),
        ({"type": "text/html", "text": "<p>Log in"}, ("response", 0, "<p>Log in")),
        ({"drop": True}, ("network", 0, None)),
    ],
)
def test_a_failure_is_an_api_error(run, answer, expected):
    error, is_api_error, count = run(
        """
        answers.push(answer);
        const call = api.getPet({ path: { id: 1 } });
        const thrown = await call.catch((error) => error);
        return [await failure(call), thrown instanceof api.ApiError, seen.length];""",
        answer=answer,
    )
    assert (error["kind"], error["status"], error.get("body"), is_api_error, count) == (*expected, True, 1)


def test_the_time_limit_covers_credentials_and_the_body(run):
    assert run("""
        answers.push({ stall: true });
        const never = { oauth: () => new Promise(() => {}) };
        const calls = [api.listPets({}, { timeout: 200 }), api.secret({}, { timeout: 20, auth: never })];
        return Promise.all(calls.map(async (call) => (await failure(call)).kind));
    """) == ["timeout", "timeout"]


def test_an_aborted_call_rejects_with_the_reason(run):
    assert run("""
        answers.push({ stall: true });
        const controller = new AbortController();
        const aborting = (url, init) => fetch(url, init).finally(() => controller.abort("enough"));
        const options = { signal: controller.signal, fetch: aborting };
        const call = () => api.listPets({}, options).catch((why) => why);
        return [await call(), await call(), seen.length];
    """) == ["enough", "enough", 1]


def test_the_address_is_the_given_one_or_the_server_with_its_variables(run):
    urls, error = run("""
        await api.listPets({}, { baseUrl: `${home}/base/` });
        api.configure({ baseUrl: undefined, variables: { port: new URL(home).port } });
        await api.own();
        await api.own({}, { variables: { v: "v2" } });
        return [seen.map((one) => one.url), await failure(api.listPets())];""")
    assert urls == ["/base/pets", "/v1/own", "/v2/own"]
    assert "configure({ baseUrl })" in error["message"]


def test_a_call_s_headers_replace_or_remove_the_defaults(run):
    run("api.configure({ headers: async () => ({ A: '1', B: '1', C: '1' }) })")
    headers = sent(run, "api.listPets({}, { headers: { b: '2', C: undefined } })")["headers"]
    assert [headers.get(name) for name in "abc"] == ["1", "2", None]


def test_the_first_alternative_that_has_all_its_credentials_is_sent(run):
    partial, whole, basic, public = run("""
        api.configure({ auth: { key: "k", oauth: async (scopes) => `for-${scopes}` } });
        await api.secret();
        await api.secret({}, { auth: { query: "q&", cookie: () => "c" } });
        await api.secret({}, { auth: { oauth: () => undefined, basic: { username: "é", password: "p:w" } } });
        await api.listPets();
        return seen.map(({ url, headers: all }) => [url, all.authorization, all["x-key"], all.cookie]);""")
    assert partial == ["/secret", "Bearer for-read", None, None]
    assert whole == ["/secret?key=q%26", None, "k", "session=c"]
    assert basic == ["/secret", f"Basic {base64.b64encode('é:p:w'.encode()).decode()}", None, None]
    assert public == ["/pets", None, None, None]


@pytest.mark.parametrize("auth", [{"key": "SECRET", "query": "q", "cookie": "SECRET"}, {"oauth": "SECRET"}])
def test_credentials_follow_a_redirect_only_within_the_origin(run, auth):
    requests = run(
        """
        answers.push({ status: 307, headers: { Location: "/moved" } });
        answers.push({ status: 303, headers: { Location: `${elsewhere}/away` } });
        await api.secret({ body: 1 }, { auth });
        const tells = (one) => JSON.stringify(one).includes("SECRET");
        return seen.slice(1).map((one) => [one.method, one.url, one.body, tells(one)]);
        """,
        auth=auth,
    )
    assert requests == [["POST", "/moved", "1", True], ["GET", "/away", "", False]]


def test_redirects_come_to_an_end(run):
    error = run("""
        answers.push(...Array(30).fill({ status: 307, headers: { Location: "/again" } }));
        return failure(api.secret({}, { auth: { key: "k", query: "q", cookie: "c" } }));""")
    assert (error["status"], run("return seen.length")) == (307, 21)


@pytest.mark.parametrize(
    ("call", "answer", "kind", "path"),
    [
        ("listPets({ query: { limit: 1.5 } })", {}, "request", ["query", "limit"]),
        ("addPet({ body: {} })", {}, "request", ["body", "name"]),
        ("listPets()", {"text": '{"name":1}'}, "response", ["body", "name"]),
        (
            "getPet({ path: { id: 1 } })",
            {"status": 404, "text": '{"missing":1}'},
            "response",
            ["body", "missing"],
        ),
    ],
)
def test_only_a_strict_client_refuses_what_does_not_fit(run, call, answer, kind, path):
    assert run(
        f"""
        answers.push(answer, answer);
        const {{ error }} = await checked.{call}.settled();
        const count = seen.length;
        const plain = await api.{call}.settled();
        return [error.kind, error.issues[0].path, count, plain.error?.issues ?? []];""",
        answer=answer,
    ) == [kind, path, int(kind == "response"), []]


def test_a_validating_client_passes_what_fits(run):
    assert run("return checked.addPet({ body: { name: 'Tom' } })") == {"name": "Rex"}

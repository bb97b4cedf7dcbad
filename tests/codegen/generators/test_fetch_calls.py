"""What the TypeScript client does besides one request: retries, tokens, streams, pages and webhooks."""

import base64
import hmac
import json
import random
import time
import uuid
from email.utils import formatdate

import pytest

from tests.codegen.generators.fetch_api import EVENTS, LINES, SERVER, document
from tests.support.generated import generate, write
from tests.support.node_console import node_console

CLIENTS = {
    "api": {},
    "checked": {"fetch": {"validate": True}},
    "strict": {"fetch": {"strict": True}},
    "exact": {"typescript": {"int64": "bigint"}, "fetch": {"strict": True}},
    "rounding": {"typescript": {"int64": "rounded"}},
}
NOW = {"retry-after-ms": "1"}
GET, POST = "api.getPet({ path: { id: 1 } }, options)", "api.addPet({ body: { id: 1 } }, options)"
BIG = 2**53 + 1


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    for name, options in CLIENTS.items():
        write(generate(document(), ["fetch"], options=options), folder / name)
    imports = "".join(f'import * as {name} from "./{name}/fetch/index.js";\n' for name in CLIENTS)
    imports += 'import * as sequences from "./api/fetch/sequences.js";'
    with node_console(
        folder, f"{imports}{SERVER}Object.assign(scope, {{ sequences, {', '.join(CLIENTS)} }});"
    ) as run:
        yield run


@pytest.fixture
def run(console):
    def run(code, *answers, **values):
        start = f"""
            seen.length = answers.length = 0;
            answers.push(...given);
            for (const one of [{", ".join(CLIENTS)}]) {{
              one.configure({{ baseUrl: home, auth: {{ token: "t" }} }});
            }}"""
        return console(start + code, given=answers, **{"options": {}, **values})

    return run


def busy(status=503, **headers):
    return {"status": status, "headers": headers or NOW}


@pytest.mark.parametrize(
    ("call", "answers", "options", "tries", "status"),
    [
        (GET, [busy(), busy(408)], {}, 3, None),
        (GET, [busy()] * 3, {}, 3, 503),
        (GET, [busy()] * 4, {"maxRetries": 4}, 5, None),
        (GET, [busy()], {"maxRetries": 0}, 1, 503),
        (GET, [busy(404)], {}, 1, 404),
        (GET, [busy(501)], {}, 1, 501),
        (GET, [{"drop": True}], {}, 2, None),
        (GET, [busy(429, **{"Retry-After": "0"})], {}, 2, None),
        (GET, [busy(429, **{"Retry-After": "61"})], {}, 1, 429),
        (GET, [busy(429, **{"Retry-After": formatdate(0, usegmt=True)})], {}, 2, None),
        (GET, [busy(429, **{"Retry-After": formatdate(2**33, usegmt=True)})], {}, 1, 429),
        (POST, [busy()], {}, 1, 503),
        (POST, [{"drop": True}], {}, 1, 0),
        (POST, [busy(429)], {}, 2, None),
        (POST, [busy(303, Location="/made"), busy(429)], {}, 2, 429),
        (POST, [busy(301, Location="/moved")], {}, 1, 301),
        (POST, [busy(302, Location="/login")], {}, 1, 302),
        (POST, [busy(303, Location="/made"), busy(302, Location="/there")], {}, 3, None),
    ],
)
def test_only_what_is_safe_is_sent_again(run, call, answers, options, tries, status):
    code = f"const {{ error }} = await {call}.settled(); return [seen.length, error?.status];"
    assert run(code, *answers, options=options) == [tries, status]


def test_only_the_try_that_was_redirected_becomes_a_get(run):
    code = """
        await api.addOrder({ body: { id: 1 } });
        return seen.map(({ method, url, headers, body }) => [method, url, headers["content-type"], body]);"""
    answers = busy(303, Location="/a"), busy(307, Location="/b"), busy(), busy(307, Location="/c")
    sent = ["application/json", '{"id":1}']
    assert run(code, *answers) == [
        ["POST", "/orders", *sent],
        ["GET", "/a", None, ""],
        ["GET", "/b", None, ""],
        ["POST", "/orders", *sent],
        ["POST", "/c", *sent],
    ]


def test_a_write_that_fetch_redirected_is_not_sent_again(run, oauth):
    code = """
        const following = (url, init) => fetch(url, { ...init, redirect: "follow" });
        await failure(api.addPrivate({}, { ...options, fetch: following }));
        await failure(api.addPet({ body: { id: 1 } }, { fetch: following }));
        return seen.map((one) => one.url);"""
    made = busy(303, Location="/made")
    answers = grant("a"), made, busy(401), made, busy(429)
    assert run(code, *answers, options=oauth) == ["/token", "/private", "/made", "/pets", "/made"]


def test_a_key_in_the_query_is_in_no_error(run):
    code = """
        const { error } = await api.byUrl({}, { auth: { token: undefined, key: "SECRET" } }).settled();
        return [seen[0].url, (await import("node:util")).inspect(error, { depth: 9 }).includes("SECRET")];"""
    assert run(code, busy(404)) == ["/address?key=SECRET", False]


def test_a_try_that_runs_out_of_time_is_repeated(run):
    code = """
        let tries = 0;
        const late = async () => (tries++ ? Response.json({ id: 7 }) : new Promise(() => {}));
        return api.getPet({ path: { id: 1 } }, { fetch: late, timeout: 50 });"""
    assert run(code) == {"id": 7}


def test_a_signal_cuts_the_pause_short(run):
    code = """
        const controller = new AbortController();
        const answer = async () => {
          setTimeout(() => controller.abort("enough"));
          return new Response("", { status: 429, headers: { "Retry-After": "59" } });
        };
        return api.listPets({}, { fetch: answer, signal: controller.signal }).catch((why) => why);"""
    assert run(code) == "enough"


@pytest.mark.parametrize("client", ["api", "checked"])
def test_each_call_has_one_idempotency_key(run, client):
    code = f"""
        await {client}.addOrder({{ body: {{ id: 1 }} }});
        await {client}.addOrder({{ body: {{ id: 1 }} }});
        await {client}.addOrder({{ body: {{ id: 1 }}, headers: {{ "Idempotency-Key": "mine" }} }});
        return seen.map((one) => one.headers["idempotency-key"]);"""
    first, retried, second, own = run(code, busy())
    assert (retried, own, uuid.UUID(first).version, str(uuid.UUID(first))) == (first, "mine", 4, first)
    assert second != first


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"json": {"error": {"message": "No\u001b[2J such\npet", "type": "x"}}}, ": No [2J such pet"),
        ({"json": {"message": "Gone", "error": "Not Found"}}, ": Gone"),
        (
            {
                "json": {
                    "detail": [{"loc": ["query", "n"], "msg": "Too big"}, {"loc": ["body", 0], "msg": "No"}]
                }
            },
            ": query.n: Too big; body.0: No",
        ),
        ({"json": {"title": "Gone", "detail": "For good"}}, ": For good"),
        ({"json": {"error": "invalid", "error_description": "Why"}}, ": Why"),
        ({"json": {"errors": [{"title": "First"}, {"title": "Second"}]}}, ": First"),
        ({"type": "text/plain", "text": "x" * 1000}, ": " + "x" * 300),
        ({"type": "text/html", "text": "\n<html>\n<p>Oops"}, ""),
        ({"json": {"code": 7}}, ""),
    ],
)
def test_an_error_has_the_server_s_words(run, answer, said):
    error = run(f"return failure({GET})", answer | {"status": 404})
    assert error["message"] == f"GET /pets/{{id}}: 404{said}"


def test_the_caller_s_headers_stay_within_the_origin(run):
    code = """
        const to = (Location) => ({ status: 302, headers: { Location } });
        answers.push(to("/moved"), to(`${elsewhere}/away`), { type: "application/zip", text: "PK" });
        const bytes = await api.getArchive({}, { headers: { "X-Secret": "s" } });
        const sent = seen.map(({ headers: all }) => [all["x-secret"], all.authorization, all["user-agent"]]);
        return [await bytes.text(), sent];"""
    own = ["s", "Bearer t", "test/1"]
    assert run(code) == ["PK", [own, own, [None, None, "test/1"]]]


def test_a_browser_follows_redirects_itself_and_keeps_its_user_agent(run):
    code = """
        const echo = async (_, { redirect = "follow", headers, auth }) =>
          Response.json([redirect, [...headers.keys()], auth]);
        globalThis.location = { href: home };
        return api.listPets({}, { fetch: echo }).finally(() => delete globalThis.location);"""
    assert run(code) == ["follow", ["accept", "authorization"], None]


def test_clients_have_settings_of_their_own(run):
    code = """
        const one = api.createClient({ baseUrl: `${home}/one`, auth: { token: "1" }, headers: { A: "a" } });
        const two = api.createClient({ baseUrl: `${home}/two` });
        await one.pets.getPet({ path: { id: 1 } }, { headers: { B: "b" } });
        await Array.fromAsync(two.pets.listPetsAll());
        return seen.map(({ url, headers }) => [url, headers.authorization, headers.a, headers.b]);"""
    assert run(code) == [["/one/pets/1", "Bearer 1", "a", "b"], ["/two/pets", None, None, None]]


def test_declared_headers_are_typed(run):
    code = "return [(await api.getLimits().settled()).headers, (await api.getLimits().settled()).headers];"
    answers = {"headers": {"x-left": "3", "x-tags": "a, b"}}, {"headers": {"x-left": str(BIG)}}
    assert run(code, *answers) == [{"X-Left": 3, "X-Tags": ["a", "b"]}, {}]


def test_only_a_strict_client_refuses_a_response_that_has_moved_on(run):
    answer = {"json": {"kind": "bird", "name": None}}
    code = """
        const passed = await checked.getLimits();
        return [passed, await failure(strict.getLimits()), await failure(checked.addPet({}))];"""
    passed, refused, unsent = run(code, answer, answer)
    assert (passed, refused["kind"], unsent["kind"]) == (answer["json"], "response", "request")


def grant(token, **more):
    return {"json": {"access_token": token, **more}}


@pytest.fixture
def oauth():
    return {"auth": {"oauth": {"clientId": f"id {uuid.uuid4()}", "clientSecret": "SECRET"}}}


CALLS = "return seen.map((one) => (one.url === '/token' ? 'token' : one.headers.authorization));"


def test_calls_share_one_token_until_it_expires(run, oauth):
    code = """
        await Promise.all([api.getPrivate({}, options), api.getPrivate({}, options)]);
        await api.getPrivate({}, options);
        await api.getPrivate({}, options);
        return [seen[0].body, seen[0].headers.authorization, (() => { %s })()];"""
    body, header, calls = run(code % CALLS, grant("a", expires_in=0), {}, {}, grant("b"), options=oauth)
    pair = oauth["auth"]["oauth"]["clientId"].replace(" ", "%20") + ":SECRET"
    assert (body, base64.b64decode(header[6:]).decode()) == ("grant_type=client_credentials&scope=read", pair)
    assert calls == ["token", "Bearer a", "Bearer a", "token", "Bearer b", "Bearer b"]


def test_a_refused_token_is_replaced_once(run, oauth):
    code = f"const error = await failure(api.getPrivate({{}}, options)); if (error.status === 401) {CALLS}"
    answers = grant("a"), {"status": 401}, grant("b"), {"status": 401}
    assert run(code, *answers, options=oauth) == ["token", "Bearer a", "token", "Bearer b"]


def test_a_secret_is_in_no_error_and_follows_no_redirect(run, oauth):
    code = """
        const shown = async () => {
          const error = await api.getPrivate({}, options).catch((error) => error);
          return [error.kind, error.message, JSON.stringify([error, error.cause]).includes("SECRET")];
        };
        return [await shown(), await shown(), seen.map((one) => [one.url, one.body.includes("SECRET")])];"""
    refusal = {"status": 401, "json": {"error": "invalid_client", "error_description": "Not SECRET"}}
    moved = {"status": 307, "headers": {"Location": "/moved"}}
    refused, redirected, requests = run(code, refusal, refusal, moved, options=oauth)
    assert refused == ["request", "GET /private: no token was granted: 401 invalid_client", False]
    assert (redirected[0], redirected[2]) == ("request", False)
    assert requests == [["/token", False], ["/token", True], ["/token", False]]


CHAT = "api.chat({ body: { stream: true } }, options)"


def events(text, **more):
    return {"type": EVENTS, "text": text, **more}


def test_the_body_chooses_between_a_stream_and_a_whole_answer(run):
    code = f"""
        const results = [await Array.fromAsync(await {CHAT}), await api.chat({{ body: {{}} }})];
        return [...results, seen.map((one) => one.headers.accept)];"""
    stream = events(': hi\n\ndata: {"text":"a"}\n\ndata: [DONE]\n\ndata: {}\n\n', open=True)
    assert run(code, stream, {"json": {"id": 1}}) == [
        [{"text": "a"}],
        {"id": 1},
        [EVENTS, "application/json"],
    ]


@pytest.mark.parametrize("call", ["chat({ body: {} })", "addPrivate({ query: { stream: true } })"])
def test_a_stream_that_is_not_declared_fails_at_once(run, call):
    code = f"const error = await failure(api.{call}); await seen[0].closed; return error.message;"
    assert "is an event stream" in run(code, events("data: {}\n\n", open=True))


@pytest.mark.parametrize(
    "leave", ["for await (const _ of stream) break;", "await stream.return();", "stop.abort();"]
)
def test_leaving_a_stream_closes_its_connection(run, leave):
    code = f"""
        const stop = new AbortController();
        const stream = await api.feed({{}}, {{ signal: stop.signal }});
        {leave}
        await seen[0].closed;
        return seen[0].response.writableEnded;"""
    assert run(code, {"type": LINES, "text": '{"id":1}\n', "open": True}) is False


def test_the_time_limit_applies_only_while_a_stream_is_awaited(run):
    code = """
        let source;
        const body = new ReadableStream({ start: (controller) => (source = controller) });
        const stream = await api.feed({}, { timeout: 30, fetch: async () => new Response(body) });
        await new Promise((resolve) => setTimeout(resolve, 60));
        source.enqueue(Buffer.from('{"id":1}\\n'));
        return [(await stream.next()).value, (await failure(stream.next())).kind];"""
    assert run(code) == [{"id": 1}, "timeout"]


@pytest.mark.parametrize(
    ("answer", "items", "kind", "said"),
    [
        (events('data: {}\n\ndata: {"error":{"message":"Too hot"}}\n\n'), [{}], "stream", "Too hot"),
        (events("event: error\ndata: Too hot\n\n"), [], "stream", "Too hot"),
        (events("data: {}\n\ndata: {oops\n\n"), [{}], "response", "cannot be read"),
        (events(f'data: {{"id":{BIG}}}\n\n'), [], "response", "would be rounded"),
        (events('data: {}\n\ndata: {"text":"a'), [{}], "response", "ends within an event"),
        (events("data: {}\n\nda"), [{}], "response", "ends within an event"),
        ({"type": "text/plain", "text": "Try later\n"}, [], "response", "is not text/event-stream"),
        ({"json": {"id": 1}}, None, "response", "no stream"),
        ({"status": 400, "json": {"message": "No model"}}, None, "status", "No model"),
    ],
)
def test_a_stream_fails_where_its_error_is(run, answer, items, kind, said):
    code = f"""
        let items;
        const read = async (stream) => {{ items = []; for await (const item of stream) items.push(item); }};
        return [await failure({CHAT}.then(read)), items, seen.length];"""
    error, received, tries = run(code, answer)
    assert (error["kind"], received, tries) == (kind, items, 1)
    assert said in error["message"]


@pytest.mark.parametrize(
    ("framing", "text", "items"),
    [
        ("lines()", '{"a":"é😀"}\r\n\n2\n"last"', [{"a": "é😀"}, 2, "last"]),
        ("records()", '\x1e{\n"a": ["}\\"é"]\n}\n\x1e2\n\x1e3\x1e[]', [{"a": ['}"é']}, 2, 3, []]),
        ("data()", 'data: {"a":\r\ndata: "é"}\r\n\r\ndata:\r\rdata:2\r\rdata: {}', [{"a": "é"}, 2, {}]),
        ("data()", "data: 1\n\ndata: [DONE]", [1]),
        ("events()", "data: a\n\ndata: b\r\n", [{"data": "a"}, {"data": "b"}]),
        ("events()", "id: 1\r\ndata\r\ndata:  é\r\n\r\n:x\n\n", [{"id": "1", "data": "\n é"}]),
    ],
)
def test_a_sequence_is_the_same_however_its_bytes_are_cut(run, framing, text, items):
    data, chance = list(f"\ufeff{text}".encode()), random.Random(1)
    cuts = [sorted(chance.choices(range(len(data)), k=count)) for count in range(60)]
    code = f"""
        return cuts.map((places) => {{
          const reader = sequences.{framing}.reader("", (text) => JSON.parse(text));
          const chunks = [0, ...places].map((start, at) => new Uint8Array(data.slice(start, places[at])));
          return [...chunks.flatMap((chunk) => [...reader.feed(chunk)]), ...reader.finish()];
        }});"""
    assert run(code, data=data, cuts=cuts) == [items] * len(cuts)


def test_an_endless_item_is_refused(run):
    code = """
        const chunk = new Uint8Array(2 ** 20).fill(32);
        const body = new ReadableStream({ pull: (controller) => controller.enqueue(chunk) });
        return failure((await api.feed({}, { fetch: async () => new Response(body) })).next());"""
    assert "An item is longer than" in run(code)["message"]


def pets(*ids):
    return [{"id": one} for one in ids]


def page(body, **headers):
    return {"json": body, "headers": headers}


@pytest.mark.parametrize(
    ("call", "answers", "urls"),
    [
        (
            "listPetsAll(Object.freeze({ query: Object.freeze({ kind: 'cat', after: '0' }) }))",
            [page({"data": pets(1, 2), "has_more": True}), page({"data": pets(3), "has_more": False})],
            ["/pets?kind=cat&after=0", "/pets?kind=cat&after=2"],
        ),
        (
            "byOffsetAll({ query: { limit: 9, offset: 5 } })",
            [page(pets(1, 2)), page(pets(3)), page([])],
            ["/offset?limit=9&offset=5", "/offset?limit=9&offset=7", "/offset?limit=9&offset=8"],
        ),
        (
            "byNumberAll()",
            [page({"items": pets(1, 2), "total_pages": 2}), page({"items": pets(3), "total_pages": 2})],
            ["/number", "/number?page=2"],
        ),
        (
            "byUrlAll({}, { auth: { token: undefined, key: 'k' } })",
            [
                page({"value": pets(1, 2), "nextLink": "?p=2"}),
                page({"nextLink": "b"}),
                page({"value": pets(3)}),
            ],
            ["/address?key=k", "/address?p=2&key=k", "/b?key=k"],
        ),
        (
            "byLinkAll()",
            [
                page(pets(1), Link='</z>; title="a, rel=next"; rel=last, </b?c=1,2>; rel="x next"'),
                page(pets(2, 3)),
            ],
            ["/link", "/b?c=1,2"],
        ),
    ],
)
def test_each_style_of_paging_gives_all_items(run, call, answers, urls):
    code = f"return [await Array.fromAsync(api.{call}), seen.map((one) => one.url)];"
    assert run(code, *answers) == [pets(1, 2, 3), urls]


def test_pages_are_fetched_only_when_they_are_reached(run):
    code = """
        const [items, counts] = [api.byOffsetAll(), [seen.length]];
        for await (const first of items.pages()) return [first, ...counts, seen.length];"""
    assert run(code, page(pets(1))) == [pets(1), 0, 1]


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        ("listPetsAll()", page({"data": pets(1), "has_more": True})),
        ("byOffsetAll()", page(pets(1))),
        ("byLinkAll()", page(pets(1), Link="</b>; rel=next")),
    ],
)
def test_a_server_that_repeats_itself_ends_the_list(run, call, answer):
    error, count = run(f"return [await failure(Array.fromAsync(api.{call})), seen.length];", *[answer] * 9)
    assert ("repeats" in error["message"], count) == (True, 2)


def test_a_list_does_not_end_quietly_while_the_server_has_more(run):
    error = run("return failure(Array.fromAsync(api.listPetsAll()))", page({"data": [{}], "has_more": True}))
    assert "has more pages" in error["message"]


def test_a_page_on_another_origin_gets_no_credentials(run):
    code = """
        const linking = (nextLink) => ({ json: { value: [], nextLink } });
        answers.push(linking(`${elsewhere}/b`), linking("/c"), {}, linking(`${elsewhere}/b`), {});
        await Array.fromAsync(api.byUrlAll({}, { headers: { Secret: "s" } }));
        await Array.fromAsync(api.byUrlAll({}, { auth: { token: undefined, key: "k" } }));
        return seen.map(({ url, headers }) => [url, headers.authorization ?? headers.secret]);"""
    assert run(code) == [
        ["/address", "Bearer t"],
        ["/b", None],
        ["/c", None],
        ["/address?key=k", None],
        ["/b", None],
    ]


def test_bytes_stay_bytes_and_a_raw_response_is_unread(run):
    code = """
        const bytes = async (blob) => [...new Uint8Array(await blob.arrayBuffer())];
        const response = await api.download().raw();
        const results = [response.bodyUsed, await bytes(response), await bytes(await api.download())];
        results.push(await bytes(await api.getContent()), await api.getContent(), await api.getContent());
        return [...results, (await failure(api.download().raw())).message];"""
    audio = {"type": "audio/mpeg", "text": "\xff\x00", "encoding": "latin1"}
    file = {"type": "application/octet-stream", "text": '"a"\n"b"'}
    answers = audio, audio, audio, file, {"json": "a"}, {"status": 404, "json": {"message": "Gone"}}
    assert run(code, *answers) == [False, *[[255, 0]] * 3, file["text"], "a", "GET /file: 404: Gone"]


def test_a_file_is_sent_again_and_a_stream_is_not(run):
    code = """
        await api.replace({ body: new Blob(["file"]) });
        const error = await failure(api.replace({ body: new Blob(["stream"]).stream() }));
        return [error.status, seen.map((one) => one.body)];"""
    assert run(code, busy(), {}, busy()) == [503, ["file", "file", "stream"]]


def test_a_browser_is_given_a_stream_as_a_file(run):
    code = """
        const echo = async (_, { body }) => Response.json(await body.text());
        globalThis.location = { href: home };
        const call = api.replace({ body: new Blob(["stream"]).stream() }, { fetch: echo });
        return call.finally(() => delete globalThis.location);"""
    assert run(code) == "stream"


def test_an_integer_is_exact_or_an_error(run):
    answer = {"text": f'{{"id": {BIG}, "friends": [1, -{BIG}], "weight": 2, "name": "\\"{BIG}"}}'}
    code = """
        const { id, friends, weight, name } = await exact.getLimits();
        const refusals = [await failure(api.getLimits()), await failure(checked.getLimits())];
        const read = [[id, ...friends, weight].map((one) => `${typeof one} ${one}`), name];
        const rounded = await rounding.getLimits();
        return [refusals.map(({ kind, message }) => [kind, message]), read, rounded.id];"""
    refusals, read, rounded = run(code, *[answer] * 4)
    message = "GET /limits: unreadable body: `id` would be rounded. See options.typescript.int64."
    assert refusals == [["response", message]] * 2
    assert read == [[f"bigint {BIG}", "bigint 1", f"bigint -{BIG}", "number 2"], f'"{BIG}']
    assert rounded == BIG - 1


def test_large_numbers_that_are_no_declared_integers_pass(run):
    body = {"id": 2**53 - 1, "weight": 2**60, "added": 2**60}
    assert run("return (await api.getLimits()).id", {"json": body}) == 2**53 - 1


def test_requests_and_stream_items_have_exact_integers(run):
    code = f"""
        const id = {BIG};
        const refusals = [api.getPet({{ path: {{ id }} }}), api.addPet({{ body: {{ friends: [id] }} }})];
        const kinds = await Promise.all(refusals.map(async (one) => (await failure(one)).kind));
        await exact.getPet({{ path: {{ id: {BIG}n }} }});
        await exact.addPet({{ body: {{ id: {BIG}n, name: "1n" }} }});
        const [item] = await Array.fromAsync(await exact.feed());
        return [kinds, seen[0].url, seen[1].body, `${{item.id}}`];"""
    answers = page({"id": 1}), page({"id": 1}), {"type": LINES, "text": f'{{"id":{BIG}}}'}
    assert run(code, *answers) == [["request"] * 2, f"/pets/{BIG}", f'{{"id":{BIG},"name":"1n"}}', str(BIG)]


SECRET, BIRTH = b"0123456789abcdef", json.dumps({"type": "born", "name": "é"}, ensure_ascii=False)


def signed(age=0, key=SECRET):
    timestamp = int(time.time()) - age
    signature = base64.b64encode(hmac.digest(key, f"m1.{timestamp}.{BIRTH}".encode(), "sha256")).decode()
    return {
        "Webhook-Id": "m1",
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,!! v1,{signature}",
    }


@pytest.mark.parametrize(
    ("body", "headers", "change", "is_accepted"),
    [
        ("text", "headers", {}, True),
        ("Buffer.from(text)", "new Headers(headers)", {}, True),
        ("text + ' '", "headers", {}, False),
        ("text", "{ ...headers, 'Webhook-Id': 'm2' }", {}, False),
        ("text", "{}", {}, False),
        ("text", "headers", {"key": b"other"}, False),
        ("text", "headers", {"age": 400}, False),
        ("text", "headers", {"age": -400}, False),
    ],
)
def test_a_webhook_is_parsed_only_with_a_fresh_signature(run, body, headers, change, is_accepted):
    code = f"""
        const refused = (error) => error instanceof api.WebhookVerificationError && "refused";
        return api.verifyWebhook({body}, {headers}, secret).catch(refused);"""
    result = run(
        code, text=BIRTH, headers=signed(**change), secret=f"whsec_{base64.b64encode(SECRET).decode()}"
    )
    assert result == (json.loads(BIRTH) if is_accepted else "refused")


def test_an_empty_secret_verifies_nothing(run):
    error = run("return failure(api.verifyWebhook(text, headers, ''))", text=BIRTH, headers=signed(key=b""))
    assert "secret is empty" in error["message"]

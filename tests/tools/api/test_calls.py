import gzip
import json
import socket
from base64 import b64encode
from urllib.parse import quote

import pytest

from tests.support import agents
from tests.support.api import SECRET, bind_secret, declare, document, fast_forward, operation, serve_api
from tests.support.model_server import call, say
from tests.support.model_steps import turn
from tests.support.waiting import wait_until

OPEN = ("--allow", "network", "--allow", "external")


def ask(project, *calls, flags=OPEN, code=0):
    """The results of the calls, which the model makes in one turn."""
    project.server.script = [turn(calls=[each.calls[0] for each in calls]), say("Done.")]
    run = project.json("ask", "coder", "Go.", "--api", "notes", *flags, code=code)
    return run if code else project.results


def api_call(name, /, select=None, **arguments):
    return call("api_call", operation=name, arguments=arguments, **({"select": select} if select else {}))


def sent(api):
    return [f"{request.method} {request.target}" for request in api.received]


def stored(project):
    files = [path for path in project.state.rglob("*") if path.is_file() and path.name != "config.toml"]
    return b"".join([*map(type(project.state).read_bytes, files), *(r.raw for r in project.server.requests)])


def test_a_small_api_is_a_tool_for_each_operation(project, api):
    declare(project, document(f"{api.url}/v1/"))
    project.write(".retinue/agents/clerk.md", "---\ntools: []\napis: [notes]\n---\nHelp.")
    project.server.script = [
        call("list_notes", tags=["a b", "c"]),
        call("get_note", id="é/?#"),
        call("create_note", body={"text": "ü"}),
        say("Done."),
    ]

    project.run("ask", "clerk", "Go.", *OPEN)

    names = {"list_notes", "create_note", "get_note", "delete_note", "read_artifact"}
    assert set(project.server.requests[0].tools) == names
    assert sent(api) == ["GET /v1/notes?tags=a%20b,c", "GET /v1/notes/%C3%A9%2F%3F%23", "POST /v1/notes"]
    assert (api.received[2].headers["Content-Type"], api.received[2].body.decode()) == (
        "application/json",
        '{"text":"ü"}',
    )
    assert project.results == ['HTTP 200 OK\n\n{"text":"hello"}'] * 3


def test_a_large_api_is_searched_described_and_called_by_either_name(project, api):
    declare(project, document(api.url, padding=300))

    found, described, by_id, by_name, unknown, wrong = ask(
        project,
        call("api_search", query="remove a note"),
        call("api_describe", operation="createNote"),
        api_call("getNote", id="1"),
        api_call("get_note", id="2"),
        api_call("fetchNote", id="3"),
        api_call("createNote", body={"text": 4}, colour="red"),
    )

    tools = [tool for tool in project.server.requests[0].body["tools"] if "api_" in tool["function"]["name"]]
    assert len(tools) == 3 and len(json.dumps(tools)) < 2000
    assert found.startswith("delete_note: DELETE /notes/{id}. Delete a note")
    assert '"required":["text"]' in described and "It changes something." in described
    assert by_id == by_name and sent(api) == ["GET /notes/1", "GET /notes/2"]
    assert "no operation `fetchNote`" in unknown and "get_note" in unknown
    assert 'body.text: 4 is not of type "string"' in wrong and "colour" in wrong


def test_no_argument_leads_to_another_path_or_method(project, api):
    free = {"name": "filter", "in": "query", "schema": {"type": "object"}}
    schema = document(api.url, padding=30)
    schema["paths"]["/find"] = {"get": operation("find", "Find", free)}
    declare(project, schema)
    hostile = ["..", ".", "", "../admin", "a/../../b", "..\\x", "%2e%2e%2f", "..;x", "a\nb", "a\0", "%0d%0a"]

    results = ask(
        project,
        *(api_call("getNote", id=each) for each in hostile),
        api_call("find", filter={"_method": "DELETE"}),
    )

    assert [result for result in results if "Not sent." not in result] == []
    assert len(results) == len(hostile) + 1 and api.received == []


def test_a_read_needs_network_and_a_write_needs_external_whatever_it_is_called(project, api):
    schema = document(api.url, padding=30)
    schema["paths"]["/wipe"] = {"post": operation("getStatus", "Only reads")}
    declare(project, schema)

    read, write = ask(
        project,
        api_call("getNote", id="1"),
        api_call("getStatus"),
        flags=("--allow", "network", "--unattended"),
    )

    assert (
        read.startswith("HTTP 200")
        and f"needs approval, and nobody is here to give it: POST {api.url}" in write
    )
    assert sent(api) == ["GET /notes/1"]


def test_rules_judge_the_real_request_and_a_schemas_name_allows_nothing(project, api):
    declare(project, document(api.url))
    allow = [f"http GET {api.url}/notes/*", "tool create_note"]
    project.configure(
        f'[policy]\nallow = {allow}\ndeny = ["http * {api.url}/notes/private", "tool list_notes"]'
    )

    results = ask(
        project,
        call("get_note", id="1"),
        call("get_note", id="PRIVATE/x"),
        call("list_notes"),
        call("create_note", body={"text": "x"}),
        call("delete_note", id="1"),
        flags=["--unattended"],
    )

    expected = ["HTTP 200", "policy denies", "policy denies", "needs approval", "needs approval"]
    assert [words in result for words, result in zip(expected, results, strict=True)] == [True] * 5
    assert sent(api) == ["GET /notes/1"]


def test_an_approval_shows_what_is_pinned_and_holds_for_the_api_as_it_was(project, api):
    pins = '[apis.notes.enrichments.tools]\ndeleteNote.hide = true\ngetNote.pin = {id = "only-this"}\n'
    pins += 'createNote = {name = "jot", pin = {body = {team = "blue-team"}}}\n'
    declare(project, document(api.url), pins)
    project.run("generate")
    project.configure('[policy]\ndeny = ["tool get_note"]')

    run = ask(project, call("get_note"), call("jot", body={"text": "Hi"}), flags=(), code=4)

    [approval] = project.json("approvals")
    assert 'Pinned: body = {"team": "blue-team"}' in approval["preview"] and '"Hi"' in approval["preview"]
    assert approval["rule"] == f"http POST {api.url}/notes" and api.received == []
    project.write("notes.json", "{")
    assert agents.approve(project, run) == 0
    assert [json.loads(each.body) for each in api.received] == [{"text": "Hi", "team": "blue-team"}]
    assert "GET " + api.url + "/notes/(pinned)" in project.results[0]
    seen = project.server.requests[-1].raw.decode()
    assert not any(words in seen for words in ("only-this", "blue-team", "delete_note"))


def test_no_free_form_argument_stands_in_for_a_pinned_one_or_for_the_method(project, api):
    slots = [
        {"name": name, "in": place, "schema": {}}
        for name, place in {"team": "query", "more": "query", "seat": "cookie", "jar": "cookie"}.items()
    ]
    record = {"schema": {"type": "object", "properties": {"scope": {}, "n": {"type": "integer"}, "rest": {}}}}
    form = {"application/x-www-form-urlencoded": record | {"encoding": {"rest": {"explode": True}}}}
    paths = {
        "/find": {"post": operation("find", "Find", *slots, body={"application/json": record})},
        "/form": {"post": operation("form", "Form", body=form)},
    }
    pins = '[apis.notes.enrichments.tools]\nfind.pin = {team = "a", seat = "a", body.scope = {own = true}}\n'
    declare(project, document(api.url, paths=paths), pins + 'form.pin.body.scope = "a"')

    *refused, _, _ = ask(
        project,
        call("find", more={"Team": "b"}, body={}),
        call("find", jar={"seat": "b"}, body={}),
        call("find", body={"SCOPE": "b"}),
        call("find", body={"scope": {"all": True}}),
        call("find", body={"_method": "DELETE"}),
        call("form", body={"scope[]": "b"}),
        call("form", body={"rest": {"scope": "b"}}),
        call("form", body={"rest": {"_method": "DELETE"}}),
        call("find", more=5.0, body={"httpMethod": "GET"}),
        call("form", body={"n": 5.0}),
    )

    assert [result for result in refused if "Not sent." not in result] == []
    assert "`Team` is not yours to set" in refused[0]
    assert [(each.target, each.body) for each in api.received] == [
        ("/find?team=a&more=5", b'{"httpMethod":"GET","scope":{"own":true}}'),
        ("/form", b"n=5&scope=a"),
    ]


def test_whatever_the_api_answers_is_an_observation(project, api):
    rows = [{"id": n, "owner": {"login": f"u{n}", "bio": "x" * 100}} for n in range(500)]
    answers = {
        "missing": lambda h: h.send({"detail": "No such note"}, 404),
        "odd": lambda h: h.send(b'{"n": 1.10, "big": 123456789012345678901234567890}'),
        "page": lambda h: h.send(
            "<h1>Caf\xe9</h1>".encode("latin-1"), 503, content_type="text/html; charset=latin-1"
        ),
        "image": lambda h: h.send(b"\x89PNG\0\0", content_type="image/png"),
        "packed": lambda h: h.send(gzip.compress(b"[1, 2]"), content_encoding="gzip"),
        "rows": lambda h: h.send(rows, link='</notes?page=2>; rel="next"', etag='"7"'),
    }
    api.respond = lambda handler, request: answers[request.target.rpartition("/")[2]](handler)
    declare(project, document(api.url))

    *plain, large, trimmed = ask(
        project,
        *(call("get_note", id=name) for name in answers),
        call("get_note", id="rows", select="id, owner.login"),
    )

    assert [result.removeprefix("Error: ") for result in plain] == [
        'HTTP 404 Not Found\n\n{"detail":"No such note"}',
        'HTTP 200 OK\n\n{"n":1.10,"big":123456789012345678901234567890}',
        "HTTP 503 Service Unavailable\ncontent-type: text/html; charset=latin-1\n"
        "[This is not JSON.]\n\n<h1>Café</h1>",
        "HTTP 200 OK\ncontent-type: image/png\n[This is not JSON.]\n\n[6 bytes that are not text.]",
        "HTTP 200 OK\n\n[1,2]",
    ]
    assert "call read_artifact" in large and 'link: </notes?page=2>; rel="next"' in large
    assert 'etag: "7"' in large
    kept = json.loads(trimmed.partition("\n\n")[2])
    assert kept == [{"id": n, "owner": {"login": f"u{n}"}} for n in range(500)]


def test_an_api_that_is_down_slow_or_endless_costs_one_call(project, api):
    def respond(handler, request):
        if request.target != "/notes/silent":
            handler.send(b"[")
        while request.target == "/notes/endless":
            handler.wfile.write(b"1," * 65536)
        if request.target == "/notes/stalled":  # more than the sockets hold, so the head has been read
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
            handler.wfile.write(b" " * 2**23)
        skip(40)
        api.closing.wait()

    api.respond, schema, skip = respond, document(api.url), fast_forward(project)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        schema["paths"]["/notes"]["servers"] = [{"url": f"http://127.0.0.1:{closed.getsockname()[1]}"}]
        declare(project, schema, "seconds = 40")

        down, silent, stalled, endless = ask(
            project,
            call("create_note", body={"text": "x"}),
            call("get_note", id="silent"),
            call("delete_note", id="stalled"),
            call("get_note", id="endless"),
        )

    assert "Not sent: cannot connect" in down and "Connection refused" in down
    assert "no answer within 40 seconds" in silent and "It changed nothing." in silent
    assert stalled.startswith("HTTP 200 OK") and "had not ended after 40 seconds" in stalled
    assert "The body is cut short" in endless and len(endless) < 40_000


@pytest.mark.parametrize("fault", ["silence", "hang-up", "kill"])
def test_a_write_with_no_answer_waits_for_a_person_and_is_never_sent_again(project, api, fault):
    api.respond = lambda *_: fault == "hang-up" or api.closing.wait()
    declare(project, document(api.url), "seconds = 40")
    skip = fast_forward(project)
    project.server.script = [call("create_note", body={"text": "x"}), say("Done.")]

    with project.start("ask", "coder", "Go.", "--api", "notes", *OPEN) as process:
        wait_until(lambda: api.received)
        if fault == "silence":
            skip(40)
        if fault != "kill":
            assert process.wait() == 4

    run = project.json("resume", "last", code=4)
    assert run["reason"] == "reconciliation" and f"POST {api.url}/notes" in run["detail"]
    assert project.json("reconcile", "last", "--happened")["state"] == "completed"
    assert sent(api) == ["POST /notes"]


def test_a_read_that_was_cut_off_needs_nobody(project, api):
    api.respond = lambda *_: api.closing.wait()
    declare(project, document(api.url))
    project.server.script = [call("list_notes"), say("Done.")]
    with project.start("ask", "coder", "Go.", "--api", "notes", *OPEN):
        wait_until(lambda: api.received)

    assert project.json("resume", "last")["state"] == "completed"


def test_a_secret_reaches_its_origin_alone_and_comes_back_nowhere(project, api):
    escaped = json.dumps(SECRET).replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d")
    with serve_api() as other:
        places = {"/notes/away": f"{other.url}/x?k={quote(SECRET, safe='')}", "/notes/moved": "/notes/echo"}
        places |= {"/notes/sly": "/admin", "/notes/round": "round"}

        def respond(handler, request):
            if request.target in places:
                return handler.send(b"", 307, location=places[request.target])
            return handler.send(
                f'{{"got":"{request.headers["Authorization"]}","key":{escaped}}}'.encode(), 401
            )

        api.respond = respond
        declare(project, document(api.url))
        bind_secret(project, api.url, f'[policy]\ndeny = ["http * {api.url}/admin"]')

        moved, away, sly, circling, write, shown = ask(
            project,
            *(call("get_note", id=name) for name in ("moved", "away", "sly", "round")),
            call("delete_note", id="moved"),
            call("exec", argv=["env"]),
            flags=(*OPEN, "--allow", "exec"),
        )

        assert '{"got":"Bearer [hidden: NOTES_TOKEN]","key":"[hidden: NOTES_TOKEN]"}' in moved
        assert all("The redirect was not followed." in each for each in (away, sly, circling, write))
        assert {each.headers["Authorization"] for each in api.received} == {f"Bearer {SECRET}"}
        assert other.received == [] and "GET /admin" not in sent(api) and "NOTES_TOKEN" not in shown
        assert sent(api).count("DELETE /notes/moved") == 1 and "DELETE /notes/echo" not in sent(api)

        declare(project, document(api.url), f'base_url = "{other.url}"')
        ask(project, call("list_notes"))
        assert [each.headers["Authorization"] for each in other.received] == [None]
    assert b"of-the-notes" not in stored(project)


@pytest.mark.parametrize(
    ("scheme", "settings", "expected"),
    [
        ({"type": "apiKey", "in": "header", "name": "X-Key"}, "", f"X-Key: {SECRET}"),
        ({"type": "apiKey", "in": "query", "name": "key"}, "", f"/notes?key={quote(SECRET, safe='')}"),
        ({"type": "apiKey", "in": "cookie", "name": "sid"}, "", f"Cookie: sid={SECRET}"),
        ({"type": "http", "scheme": "basic"}, "", f"Basic {b64encode(f'{SECRET}:'.encode()).decode()}"),
        (
            {"type": "apiKey", "in": "query", "name": "q"},
            'header = "Pass"\nprefix = "t "',
            f"Pass: t {SECRET}",
        ),
    ],
)
def test_a_secret_is_presented_as_the_user_or_else_the_schema_says(project, api, scheme, settings, expected):
    api.respond = lambda handler, request: handler.send([request.target, str(request.headers)])
    declare(project, document(api.url, components={"securitySchemes": {"s": scheme}}, security=[{"s": []}]))
    bind_secret(project, api.url, settings)

    [result] = ask(project, call("list_notes"))

    assert expected in f"{api.received[0].target} {api.received[0].headers}"
    assert result.count("[hidden: NOTES_TOKEN]") == 1 and expected.encode() not in stored(project)


def test_forms_and_files_are_sent_as_the_schema_says(project, api):
    fields = {"type": "object", "properties": {"title": {"type": "string"}}}
    upload = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
    bodies = {
        "application/x-www-form-urlencoded": fields,
        "multipart/form-data": upload,
        "image/svg": upload["properties"]["file"],
    }
    paths = {
        f"/{n}": {"post": operation(f"send{n}", "Send", body={kind: {"schema": schema}})}
        for n, (kind, schema) in enumerate(bodies.items())
    }
    declare(project, document(api.url, paths=paths, padding=30))

    ask(
        project,
        api_call("send0", body={"title": "a&b"}),
        api_call("send1", body={"file": "é"}),
        api_call("send2", body="é"),
    )

    form, multipart, raw = (each.body.decode() for each in api.received)
    assert (form, raw) == ("title=a%26b", "é")
    assert 'name="file"; filename="file"' in multipart and "\r\n\r\né\r\n" in multipart


def test_a_graphql_query_only_reads_and_a_mutation_writes(project, api):
    from graphql import build_schema, graphql_sync

    sdl = "type Note { id: ID!, text: String! } type Query { note(id: ID!): Note } type Mutation { zap: Int }"
    root = {"note": lambda _, id: {"id": id, "text": "hello" if id == "1" else None}}

    def respond(handler, request):
        given = json.loads(request.body)
        handler.send(
            graphql_sync(build_schema(sdl), given["query"], root, None, given["variables"]).formatted
        )

    api.respond = respond
    declare(project, sdl, f'base_url = "{api.url}/graphql"', source="notes.graphql")
    project.configure(f'[policy]\nallow = ["http QUERY {api.url}/graphql"]')

    found, broken, wiped = ask(
        project,
        call("note", id="1", select="text"),
        call("note", id="2"),
        call("zap"),
        flags=["--unattended"],
    )

    assert found == 'HTTP 200 OK\n\n{"text":"hello"}' and "Cannot return null" in broken
    assert "needs approval" in wiped and "(mutation zap)" in wiped and sent(api) == ["POST /graphql"] * 2


def test_two_apis_keep_their_operations_apart(project, api):
    more = (
        f'[apis.old]\nsource = "notes.json"\ngenerators = ["zod"]\noutput = "old"\nbase_url = "{api.url}/old"'
    )
    declare(project, document(api.url, padding=30), more)

    project.configure('[policy]\ndeny = ["tool deleteNote", "tool old.get_note", "tool old_get_thing0"]')

    unclear, _, *denied = ask(
        project,
        api_call("listNotes"),
        api_call("old.listNotes"),
        *(api_call(name, id="1") for name in ("notes.delete_note", "old.getNote", "old.getThing0")),
        flags=(*OPEN, "--api", "old"),
    )

    assert all("policy denies" in each for each in denied)
    assert "Say which: notes.list_notes, old.list_notes." in unclear and sent(api) == ["GET /old/notes"]


def test_what_cannot_work_is_refused_with_its_cause_before_a_run_begins(project, api):
    def refusal(name="notes"):
        return project.run("ask", "coder", "Go.", "--api", name, code=2).stderr

    declare(project, document(api.url))
    assert "Did you mean `notes`?" in refusal("note")
    project.configure('[credentials.a]\norigin = "https://x.invalid/v1"\nenv = "A"')
    assert "credentials.a.origin" in refusal()
    project.configure("")
    declare(project, document(""))
    assert "Set `base_url` in [apis.notes]" in refusal()
    declare(project, document(api.url), 'base_url = "http://me:pw@x.invalid"')
    assert "no login" in refusal()
    declare(project, document(api.url), "enrichments.tools.deleteNot.hide = true")
    assert "Did you mean `deleteNote`?" in refusal()
    declare(project, '{"openapi": ')
    assert "Line 1" in refusal()
    del project.environ["RETINUE_TRUST"]
    assert "retinue trust" in refusal()
    assert project.json("runs") == []


def test_a_secret_that_is_not_set_or_has_no_place_stops_the_call(project, api):
    scheme = {"type": "apiKey", "in": "header", "name": "API Key"}
    declare(project, document(api.url, components={"securitySchemes": {"s": scheme}}, security=[{"s": []}]))
    bind_secret(project, api.url)

    [placeless] = ask(project, call("create_note", body={"text": "x"}))
    del project.environ["NOTES_TOKEN"]
    [unset] = ask(project, call("list_notes"))

    assert "Not sent: the secret cannot go in a header called 'API Key'" in placeless
    assert "[credentials.notes] names is not set" in unset and api.received == []


def test_redirects_share_the_calls_time(project, api):
    skip = fast_forward(project)
    api.respond = lambda handler, _: skip(15) or handler.send(b"", 307, location="/notes")
    declare(project, document(api.url), "seconds = 40")

    [result] = ask(project, call("list_notes"))

    assert "no answer within 40 seconds" in result


@pytest.mark.parametrize("provider", agents.PROVIDERS)
def test_every_provider_calls_an_api_under_the_policy_and_never_holds_its_secret(project, api, provider):
    agents.install(project, provider)
    declare(project, document(api.url))
    bind_secret(project, api.url)
    name = agents.CALLBACK_TOOLS[provider].format
    environments = []

    def answer(request):
        environments.extend(each.info["environ"] for each in agents.survivors(project))
        return say(" ".join(request.results))

    project.server.script = agents.script(
        call(name("get_note"), id="1"), call(name("delete_note"), id="1"), answer
    )

    run = project.json("ask", provider, "Go.", "--api", "notes", "--allow", "network", "--unattended")

    assert "hello" in run["output"] and "needs approval" in run["output"]
    assert [(each.method, each.headers["Authorization"]) for each in api.received] == [
        ("GET", f"Bearer {SECRET}")
    ]
    inside = [each for each in environments if "RETINUE_CALLBACK" in each]
    assert inside and not any("NOTES_TOKEN" in each for each in inside)

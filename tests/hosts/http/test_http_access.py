import json
import re
import sqlite3
from contextlib import closing

import psutil
import pytest

import retinue
from retinue.hosts.http import limits
from retinue.hosts.http.app import OPERATIONS
from retinue.hosts.http.console import login
from retinue.services.access import tokens
from retinue.services.context.app import AppContext
from tests.support.model_server import call, say
from tests.support.serving import PETS, Served, events_of
from tests.support.waiting import wait_until

# What each write needs. A new one fails these tests until it is listed.
WRITES = {
    "run": """/runs /tasks /runs/1/cancel /runs/1/answer /artifacts /to-v3-json /schemas/1/versions /mcp
        /console/runs/1/cancel /console/runs/1/answer /console/apis/1/record""",
    "approve": """/runs/1/resume /runs/1/reconcile /approvals/1/approve /approvals/1/deny
        /console/runs/1/resume /console/runs/1/reconcile /console/approvals/1/approve
        /console/approvals/1/deny""",
    "read": "/console/sign-out",
}
ROUTES = [
    ("POST", "/mcp"),
    *((one.method, re.sub("{.*?}", "1", one.path)) for one in (*OPERATIONS, *login.OPERATIONS)),
]


def signed_in(served, secret):
    response = served.request("GET", f"/console/sign-in?token={secret}", token="")
    served.http.cookies.clear()
    return {"Cookie": response.headers["set-cookie"].partition(";")[0]}


def proof_of(served, cookie):
    return re.search(
        r'name="proof" value="(\w+)"', served.request("GET", "/console/runs", headers=cookie).text
    )[1]


def test_every_route_refuses_a_missing_or_wrong_token(served):
    wrong = {"token": "rt_wrong", "headers": {"Cookie": f"retinue_{served.port}=rt_wrong"}}
    for number, (method, path) in enumerate(ROUTES * 2):
        if number % limits.REFUSALS == 0 and number:
            served.kill()
            served.start()
        response = served.request(method, path, **({"token": ""} if number < len(ROUTES) else wrong))
        assert response.status_code == 401, path


def test_every_write_refuses_a_token_that_lacks_its_scope(served):
    assert {path for method, path in ROUTES if method == "POST"} == set(" ".join(WRITES.values()).split())
    for scope, other in (("run", "approve"), ("approve", "run")):
        for secret in (served.token("read"), served.token(other)):
            cookie = signed_in(served, secret)
            for path in WRITES[scope].split():
                response = served.request("POST", path, token=secret, headers=cookie)
                assert (response.status_code, f"scope `{scope}`" in response.text) == (403, True), path


def test_no_route_shows_or_touches_another_workspace(project, served):
    project.server.script = lambda _: call("write", path="private", content="")
    run = served.post("/runs", 202, agent="coder", prompt="private")["id"]
    waiting = served.settled(run, "waiting")
    served.post("/schemas/private/versions", 201, schema=PETS)
    generation = served.post("/artifacts", registered={"name": "private"}, generators=["zod"])["manifest"][
        "trace_id"
    ]
    (other := project.home / "other").mkdir()
    secret = served.token("run", "approve", flags=["--workspace", other])
    cookie, names = (
        signed_in(served, secret),
        {"run": run, "approval": waiting["approval"], "generation": generation},
    )
    proof = {"proof": proof_of(served, cookie)}
    needed = {
        "text": "x",
        "happened": True,
        "agent": "scout",
        "prompt": "x",
        "schema": PETS,
        "generators": ["zod"],
    }
    needed |= {"old": 1, "new": 1}
    for one in (*OPERATIONS, *login.OPERATIONS):
        if one.path in ("/console/changes", "/console/sign-out", "/to-v3-json"):
            continue
        shape = one.hints.get("body", one.parameters)
        given = {name: needed[name] for name in shape.__struct_fields__ if name in needed}
        if "prompt" in given:  # A run's `schema` is of another kind.
            given.pop("schema", None)
        is_aimed = "workspace" in shape.__struct_fields__ or one.path_names
        given |= {"workspace": waiting["workspace"]} if "workspace" in shape.__struct_fields__ else {}
        sent = {"params": given} if one.method == "GET" else {"json": given} if "body" in one.hints else {}
        sent = {"data": given | proof} if one.method == "POST" and one.tag == "console" else sent
        path = one.path.format(**names, name="private", version=1)
        response = served.request(one.method, path, token=secret, headers=cookie, **sent)
        assert response.status_code in ((403, 404) if is_aimed else (200,)), (path, response.text)
        assert "private" not in response.text, path
    assert served.request("POST", "/mcp", token=secret).status_code == 403
    assert served.get("/runs", token=secret)["runs"] == []
    assert served.get(f"/runs/{run}")["state"] == "waiting"


@pytest.mark.parametrize(
    "wish",
    [
        {"allow": ["exec"]},
        {"budget": {"cost": 1000}},
        {"budget": {"context": 9001}},
        {"model": "local:./none"},
    ],
)
def test_a_token_that_may_only_run_cannot_widen_its_run(project, served, wish):
    project.server.script = lambda _: say("Done.")
    project.configure("[budget]\ncontext = 9000\n")
    secret = served.token("run")
    served.post("/runs", 403, token=secret, agent="coder", prompt="go", **wish)
    served.post("/runs", 202, token=secret, agent="coder", prompt="go", budget={"cost": 1, "context": 9000})


def test_only_an_approver_asks_a_member(served, team):
    team.launch("ann")
    served.post("/runs", 403, token=served.token("run"), agent="ann", prompt="hello")
    (other := served.project.home / "other").mkdir()
    stranger = served.token("run", "approve", flags=["--workspace", other])
    refusal = served.post("/runs", 403, token=stranger, agent="ann", prompt="hello")
    assert (refusal["error"]["code"], served.get("/team", token=stranger)) == ("workspace_denied", [])
    run = served.post("/runs", 202, agent="ann", prompt="hello")["id"]
    assert served.settled(run, "completed")["output"] == "ann: hello"
    assert [member["name"] for member in served.get("/team")] == ["ann"]
    assert team.runs("ann", "retinue tokens create mine --scope approve")[0] == 2


def test_a_token_is_stored_hashed_and_revoking_it_ends_its_sessions_and_streams(project, served):
    project.server.script = lambda _: call("write", path="a", content="")
    secret = served.token()
    cookie, run = signed_in(served, secret), served.post("/runs", 202, agent="coder", prompt="go")["id"]
    stored = b"".join(file.read_bytes() for file in project.state.glob("ledger.db*"))
    assert [each for each in (secret, served.secret, cookie["Cookie"][-40:]) if each.encode() in stored] == []
    with served.stream(run, secret) as response:
        project.run("tokens", "revoke", "t0")
        served.post(f"/runs/{run}/cancel")
        assert b"cancelled" not in response.read()
    served.get("/runs", 401, token=secret)
    assert served.request("GET", "/console/runs", headers=cookie).status_code == 401


def test_other_hosts_and_origins_are_refused_unless_named(project):
    with Served(project, "--origin", "https://Retinue.example:443/") as served:
        for headers, status in [
            ({"Host": "rebound.example"}, 403),
            ({"Host": "localhost.rebound.example:80"}, 403),
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Origin": served.url}, 200),
            ({"Host": "retinue.example", "Origin": "https://retinue.example"}, 200),
        ]:
            response = served.request("GET", "/runs", headers=headers)
            assert response.status_code == status, headers
            assert "default-src 'none'" in response.headers["content-security-policy"]


def test_a_cookie_opens_no_api_and_a_form_needs_its_sessions_proof(served):
    cookie, other = signed_in(served, served.secret), signed_in(served, served.secret)
    assert served.request("GET", "/runs", token="", headers=cookie).status_code == 401
    for proof, status in (("", 403), (proof_of(served, other), 403), (proof_of(served, cookie), 303)):
        response = served.request("POST", "/console/sign-out", headers=cookie, data={"proof": proof})
        assert response.status_code == status
    assert served.request("GET", "/console/runs", headers=cookie).status_code == 401


def test_one_token_that_hurries_holds_up_no_other(project):
    with Served(project, "--rate", "1") as served:
        other = served.token()
        responses = [served.request("GET", "/workspaces") for _ in range(30)]
        assert (responses[0].status_code, 429 in [each.status_code for each in responses]) == (200, True)
        assert served.get("/workspaces", token=other)[0]["root"] == str(project.root)


def test_bad_bodies_get_a_4xx_that_names_the_cause(served):
    as_json = {"Content-Type": "application/json"}
    for content, headers, status, words in [
        (b'{"agent": "scout"', as_json, 400, "truncated"),
        (b'{"agent": "scout", "promt": "x"}', as_json, 400, "promt"),
        (b'{"agent": "scout", "prompt": "\xff"}', as_json, 400, "UTF-8"),
        (b'{"agent": "scout", "prompt": "a\\u0000"}', as_json, 400, "prompt"),
        (b'{"agent": "scout", "prompt": "x"}', as_json | {"Idempotency-Key": "k" * 256}, 400, "longer"),
        (b"agent=scout", {}, 415, "JSON"),
        (iter([b" " * limits.BODY_BYTES, b"{}"]), as_json, 413, "larger"),
    ]:
        response = served.request("POST", "/runs", content=content, headers=headers)
        assert (response.status_code, words in response.json()["error"]["message"]) == (status, True), words
    with served.connect(served.head("/artifacts", 10**12)) as connection:
        assert b" 413 " in connection.recv(100)


def test_clients_that_stall_or_leave_are_let_go_and_hold_up_nobody(project, request):
    project.override_limits(limits, STALL_SECONDS=5)
    served = request.getfixturevalue("served")
    project.server.script = lambda _: say("Done.")
    run = served.post("/runs", 202, agent="scout", prompt="go")["id"]
    served.settled(run, "completed")
    with closing(sqlite3.connect(project.state / "ledger.db")) as ledger, ledger:  # more than sockets hold
        fact = json.dumps({"type": "noted", "message": "x" * 50_000})
        (last, at), *_ = ledger.execute("SELECT seq, at FROM events ORDER BY seq DESC")
        rows = [(run, last + number, at, fact) for number in range(1, 400)]
        ledger.executemany("INSERT INTO events (run, seq, at, fact) VALUES (?, ?, ?, ?)", rows)
    with served.stream(run) as response:
        assert [event["seq"] for event in events_of(response)] == list(range(1, last + 400))
    deaf = served.connect(served.head(f"/runs/{run}/events", 0).replace(b"POST", b"GET"))
    served.connect(served.head("/runs", 100) + b"{").close()
    with served.connect(b"GET /runs HT") as silent, served.connect(served.head("/runs", 100) + b"{") as slow:
        assert served.get("/healthz", token="") == {"status": "ok"}
        assert b" 408 " in slow.recv(100)
        assert silent.recv(100) == b""
    with deaf:
        server, port = psutil.Process(served.process.pid), deaf.getsockname()[1]
        wait_until(lambda: not any(port in each.raddr for each in server.net_connections()))


def test_a_token_that_signs_in_too_often_ends_only_its_own_sessions(project, monkeypatch):
    monkeypatch.setattr("retinue.core.limits.TOKENS", 4)
    with AppContext(project.root, project.environ) as app:
        calm, busy = (tokens.issue(app, name, [], None, None)[0] for name in ("calm", "busy"))
        secrets = [tokens.open_session(app, token)[1] for token in (calm, *[busy] * 5)]
        assert [bool(tokens.verify(app, each)) for each in secrets] == [
            True,
            False,
            False,
            True,
            True,
            True,
        ]


def test_a_token_that_may_only_run_cannot_steer_what_a_person_allowed(project, served):
    project.write(".retinue/agents/asker.md", "---\ntools: [ask_user, write]\n---\nYou ask.")
    steps = {"Ask": call("ask_user", question="Which?"), "Write": call("write", path="a", content="")}
    project.server.script = lambda request: say("Done.") if request.results else steps[request.prompts[0]]
    person, secret = retinue.Retinue(project.root, environ=project.environ), served.token("run")

    lifted = person.ask("asker", "Ask", allow=["write"])
    refusal = served.post(f"/runs/{lifted.id}/answer", 403, token=secret, text="Write.")
    assert (refusal["error"]["code"], person.run(lifted)) == ("scope_missing", lifted)
    served.post(f"/runs/{lifted.id}/answer", text="Blue.")
    plain = served.post("/runs", 202, token=secret, agent="asker", prompt="Ask")["id"]
    served.settled(plain, "waiting")
    served.post(f"/runs/{plain}/answer", token=secret, text="Blue.")

    ruled = person.approve(person.ask("asker", "Write").approval, "conversation")
    served.post("/runs", 403, token=secret, agent="asker", prompt="More", continues=ruled.id)
    params = {"name": "continue", "arguments": {"run": ruled.id, "prompt": "More"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    accepted = {"Accept": "application/json, text/event-stream"}
    assert (
        "scope_missing" in served.request("POST", "/mcp", token=secret, json=message, headers=accepted).text
    )
    assert person.runs()[0] == ruled
    served.post("/runs", 202, agent="asker", prompt="More", continues=ruled.id)
    served.settled(lifted.id, "completed")  # and `--allow` does not pass to a continuation
    served.post("/runs", 202, token=secret, agent="asker", prompt="More", continues=lifted.id)

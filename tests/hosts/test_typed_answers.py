"""Every way to ask for a typed answer."""

import json
import pickle
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TypedDict

import msgspec
import pytest

import retinue
from tests.support.model_server import call, say
from tests.support.project import finish
from tests.support.waiting import wait_until

WORDS = {"type": "array", "items": {"type": "string", "description": "Un mot à dire"}}
TEXT = json.dumps(WORDS, indent=2, ensure_ascii=False)


@pytest.fixture
def typed(project):
    project.write("words.json", TEXT)
    project.server.script = lambda request: say('Well: ["*a*", "<b>"]' if request.turn else "[1]")
    return "--schema", "words.json"


ANSWER = '["*a*","<b>"]'


@pytest.fixture
def client(project):
    project.share_prices()
    return retinue.Retinue(project.root, environ=project.environ)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_schema_that_windows_saved_is_the_same_request(project, typed, encoding):
    first = project.json("ask", "scout", "Go.", *typed, "--key", "k")
    project.write("words.json", TEXT.replace("\n", "\r\n").encode(encoding))
    assert project.json("ask", "scout", "Go.", *typed, "--key", "k") == first


def test_a_key_with_another_schema_or_none_is_a_conflict(project, typed):
    project.run("ask", "scout", "Go.", *typed, "--key", "k")
    project.write("words.json", "{}")
    for flags in (typed, ()):
        assert project.json("ask", "scout", "Go.", *flags, "--key=k", code=5)["error"]["code"] == "key_taken"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", ":1: this is not JSON"),
        ('{\n"type": \u201carray\u201d}', ":2: this is not JSON"),
        (TEXT.encode("cp1252"), "not UTF-8"),
        ("[]", "not an object"),
        ('{"name": "A sample"}', "does not say what an answer must be"),
        ('{"properties": {"a": {"type": "text"}}}', "not a valid JSON Schema, at #/properties/a/type"),
        ('{"type": "string", "type": "array"}', "'type' twice"),
        ('{"const": NaN}', "not JSON"),
        ('{"$ref": "SERVER/schema.json"}', "not a pointer into the schema itself"),
        ('{"$schema": "SERVER/meta.json", "type": "array"}', "not a valid JSON Schema"),
        ('{"$ref": "#"}', "circular"),
        pytest.param(json.dumps({"const": "a" * 70_000}), "larger than 65,536", id="large"),
        pytest.param(" " * 2**21, "larger than 1,048,576", id="huge"),
        pytest.param("[" * 100_000, "cannot be read as JSON", id="deep"),
    ],
)
def test_a_bad_schema_file_is_named_before_anything_starts(project, content, cause):
    if isinstance(content, str):
        content = content.replace("SERVER", project.server.url)
    if content is not None:
        project.write("bad.json", content)
    error = project.json("ask", "scout", "Go.", "--schema", "bad.json", code=2)["error"]
    assert error["code"] == "bad_schema" and "bad.json" in error["message"] and cause in error["message"]
    assert (project.json("runs"), project.server.requests) == ([], [])


def test_a_terminal_shows_the_json_as_it_is(project, typed):
    terminal = project.terminal("ask", "scout", "Go.", *typed)
    terminal.expect_exact(ANSWER)
    assert finish(terminal) == 0


def test_several_agents_answer_in_one_object(project, typed):
    assert (
        project.run("ask", "scout,coder", "Go.", *typed).stdout == f'{{"scout":{ANSWER},"coder":{ANSWER}}}\n'
    )


def test_a_schedule_keeps_the_schema_for_the_worker(project, typed, client):
    project.run("schedule", "add", "* * * * * *", "scout", "Go.", *typed, "--timezone", "UTC")
    (project.root / "words.json").unlink()
    with project.start("worker"):
        wait_until(lambda: any(run.output == ANSWER for run in client.runs()))


def test_a_command_inside_a_run_gets_a_typed_child(project, typed, client):
    child = project.server.script
    parent = [call("exec", argv=["retinue", "ask", "scout", "Go.", *typed]), say("Done.")]
    project.server.script = lambda request: (
        parent[request.turn] if request.prompts[0] == "Lead." else child(request)
    )
    run = project.json("ask", "coder", "Lead.", "--allow", "exec", "--allow", "delegate")
    assert (run["output"], [each.output for each in client.children(run["id"])]) == ("Done.", [ANSWER])
    assert ANSWER in project.results[0]


def test_a_cluster_worker_checks_the_answer(cluster, project, typed):
    cluster.push()
    cluster.host().work()
    run = project.json("ask", "scout", "Go.", *typed, "--queue", "--wait=60")
    assert (run["output"], run["worktree"]["url"]) == (ANSWER, cluster.url)


def test_http_takes_a_schema(typed, served):
    asked = {"agent": "scout", "prompt": "Go.", "schema": WORDS}
    run = served.request("POST", "/runs", json=asked).json()
    assert served.settled(run["id"], "completed")["output"] == ANSWER
    refused = served.request("POST", "/runs", json=asked | {"schema": {"type": "text"}})
    assert refused.json()["error"]["code"] == "bad_schema"


def test_a_member_in_a_pane_is_refused(project, typed, team):
    team.launch("ann")
    assert "--schema cannot apply" in project.run("ask", "ann", "Go.", *typed, code=2).stderr


@dataclass
class Finding:
    path: Path
    since: date


class Count(msgspec.Struct):
    count: int


class Tally(TypedDict):
    count: int


@pytest.mark.parametrize(
    ("output", "wrong", "right", "value"),
    [
        (
            list[Finding],
            '[{"path": "a", "since": "May"}]',
            '[{"path": "a", "since": "2024-05-01"}]',
            [Finding(Path("a"), date(2024, 5, 1))],
        ),
        (Count, '{"count": "2"}', '{"count": 2.0}', Count(2)),
        (Tally, "{}", '{"count": 2}', {"count": 2}),
        (int | None, "1.5", "null", None),
        (WORDS, "[1]", '["a"]', ["a"]),
    ],
)
def test_python_gets_a_value_of_the_type(project, client, output, wrong, right, value):
    project.server.script = [say(wrong), say(right)]
    run = client.ask("scout", "Go.", output=output)
    assert isinstance(run, retinue.Run) and len(project.server.requests) == 2
    assert run.value == pickle.loads(pickle.dumps(run)).value == value


def test_a_queued_run_has_a_value_only_once_it_has_completed(project, typed, client):
    queued = client.enqueue("scout", "Go.", output=list[str])
    with pytest.raises(retinue.ConflictError, match="queued"):
        _ = queued.value
    project.run("worker", "--until-empty")
    assert client.run(queued, output=list[str]).value == ["*a*", "<b>"]


@pytest.mark.parametrize("output", [Exception, "words.json", {"type": "text"}, {"const": object()}])
def test_python_refuses_an_output_with_no_schema(client, output):
    with pytest.raises(retinue.UsageError) as raised:
        client.ask("scout", "Go.", output=output)
    assert (raised.value.code, client.runs()) == ("bad_schema", [])

"""Typed answers: how one is read, and how every provider is asked again."""

import json
import signal
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from retinue.drivers.answers import UnfitAnswer, fitting_json
from tests.support import agents
from tests.support.agents import PROVIDERS, install, script, shell, turns
from tests.support.model_server import hang, say
from tests.support.project import MODELS

COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
ANYTHING = jsonschema_rs.validator_for({})


@pytest.fixture
def typed(project):
    return "--schema", str(project.write(project.home / "count.json", json.dumps(COUNT)))


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ('{\n  "a": [1, 2]\n}\n', '{"a":[1,2]}'),
        ('\ufeff```json\r\n{"a": "``` } é"}\r\n```\r\n', '{"a":"``` } é"}'),
        ('Here it is: {"a": 1}. Anything else?', '{"a":1}'),
        ("The primes are [2, 3].", "[2,3]"),
        ('See [1], items[0], `x = {}` and [the docs](a.md).\n- [ ] later\n\n{"a": 1}', '{"a":1}'),
        ('I will say {"a": 1}.\n```\n{"a": 1}\n```', '{"a":1}'),
        ("[1.10, 123456789012345678901234567890]", "[1.10,123456789012345678901234567890]"),
        ('"a [1] {"', '"a [1] {"'),
        ("It is:\n```json\n42\n```", "42"),
        ("null", "null"),
    ],
)
def test_one_json_value_is_found_whatever_is_around_it(answer, found):
    assert fitting_json(answer, ANYTHING) == found


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("I could not read items[0].\n- [ ] try again", "no JSON value"),
        ('Not {"a": 1}, but:\n```json\n{"a": 2}\n```', "2 JSON values"),
        ("[1] or [2]", "2 JSON values"),
        ('{"items": [{"a": 1}, {"a": 2', "cut short"),
        ('[1, {"a": 1}', "cut short"),
        ('{"a": 1}\nOr rather:\n{"a": ', "cut short"),
        ("{items: [1]}", "no JSON value"),
        ('{"a": 1,}', "malformed"),
        ('{"a": NaN}', "malformed"),
        ("[1e999]", "malformed"),
        ('["\\ud800"]', "malformed"),
        ('{"a": 1, "a": 2}', "'a' twice"),
        pytest.param("[" * 100_000, "malformed", id="deep"),
        pytest.param("[a] " * 100_000, "too much", id="brackets"),
    ],
)
def test_ambiguous_or_broken_json_is_not_guessed_at(answer, problem):
    with pytest.raises(UnfitAnswer, match=problem):
        fitting_json(answer, ANYTHING)


@pytest.mark.parametrize("agent", ["coder", *PROVIDERS, "other"])
def test_an_agent_is_told_what_did_not_fit_and_repeats_no_work(project, typed, agent):
    install(project, agent)
    project.server.script = script(
        shell(agent, "echo once >> log"),
        say('{"count": "three"}'),
        say('Sorry.\n```json\n{"count": 3}\n```'),
        say("In plain words."),
    )

    asked = project.run("ask", agent, "Count them.", *typed, "--allow", "exec")

    assert (asked.stdout, project.read("log")) == ('{"count":3}\n', "once\n")
    said = "\n".join(turns(project)[-1].prompts)
    assert said.count("Count them.") == said.count('"required":["count"]') == 1
    assert '$.count: "three" is not of type "integer"' in said
    assert len(project.json("runs")) == 1
    assert project.json("ask", agent, "And now?", "--continue", "last")["output"] == "In plain words."


@pytest.mark.parametrize("model", MODELS.values())
def test_the_third_answer_that_does_not_fit_fails_the_run(project, typed, model):
    project.server.script = [say(""), say('{"count": 1', finish="length"), say("{}"), say('{"count": 1}')]
    run = project.json("ask", "scout", "Count.", *typed, "--model", model, code=1)
    assert (run["reason"], run["output"], len(project.server.requests)) == ("answer_invalid", None, 3)
    assert '"count" is a required property' in run["detail"]
    assert project.json("ask", "scout", "Again.", *typed, "--continue", "last")["output"] == '{"count":1}'


def test_a_retry_spends_from_the_budget(project, typed):
    project.server.script = [say("Three.")]
    assert project.json("ask", "scout", "Count.", *typed, "--max-turns", "1", code=1)["reason"] == "max_turns"


@pytest.mark.parametrize("agent", ["coder", "other"])
def test_a_crash_between_tries_repeats_nothing_and_keeps_the_count(project, typed, agent):
    install(project, agent)
    project.server.script = script(shell(agent, "echo once >> log"), say("One."), say("Two."), hang())
    with project.start("ask", agent, "Count.", *typed, "--allow", "exec") as asking:
        project.wait_for_requests(4)
        asking.send_signal(signal.SIGKILL)
    project.server.script = lambda _: say("Three.")

    run = project.json("resume", "last", code=None)
    if agent == "other":  # It had said nothing yet, so only a person knows whether it has the prompt.
        assert run["reason"] == "reconciliation"
        run = project.json("reconcile", "last", "--happened", code=1)

    assert (run["reason"], project.read("log")) == ("answer_invalid", "once\n")
    assert len(project.server.requests) == 5


def test_a_plain_command_is_told_the_schema_and_never_run_twice(project, typed):
    command = json.dumps(["sh", "-c", "cat >> heard; cat answer"])
    project.configure(
        f'[providers.plain]\nprotocol = "command"\ncommand = {command}\ncapabilities = ["write"]\n'
    )
    project.write("answer", "Three.")
    run = project.json("ask", "plain", "Count.", *typed, "--allow", "write", code=1)
    assert (run["reason"], project.read("heard").count('"required"')) == ("answer_invalid", 1)
    assert "no JSON value" in run["detail"]
    project.write("answer", '{"count": 3}')
    assert project.run("ask", "plain", "Count.", *typed, "--allow", "write").stdout == '{"count":3}\n'


def test_an_acp_agent_that_cannot_load_its_session_is_not_asked_afresh(project, typed):
    source = (
        (Path(agents.__file__).parent / "acp_agent.py")
        .read_text()
        .replace('"loadSession": True', '"loadSession": False')
    )
    command = json.dumps([sys.executable, str(project.write("forgetful.py", source))])
    project.configure(f'[providers.other]\ncommand = {command}\nprotocol = "acp"\nasks = true\n')
    project.server.script = script(say("Three."))
    run = project.json("ask", "other", "Count.", *typed, code=1)
    assert (run["reason"], len(turns(project))) == ("answer_invalid", 1)
    assert "no JSON value" in run["detail"]
